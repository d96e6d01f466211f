"""Finds the sentences on which a score would judge the user's glossary, and not the model."""

from collections.abc import Mapping, Sequence

from keras_transformer.evaluation.tally import Scored
from keras_transformer.text.spans import Spans


class MandatedTerms:
    """`served` is the served model's glossary, or the candidate's again if none is served."""

    def __init__(self, candidate: Mapping[str, str], served: Mapping[str, str]) -> None:
        self._spans = [Spans(protect=False, glossary=each) for each in (candidate, served)]

    def is_fair(self, rows: Sequence[Scored]) -> list[bool]:
        """Whether both models must write the same terms, and the reference has them too."""
        ours, theirs = (spans.find([row.source for row in rows]) for spans in self._spans)
        return [
            terms == others and all(term.casefold() in row.reference.casefold() for term in terms)
            for row, terms, others in zip(rows, ours, theirs, strict=True)
        ]
