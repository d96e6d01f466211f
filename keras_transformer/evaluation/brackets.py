"""Labelled bracket precision, recall and F1, by the conventions of EVALB's COLLINS.prm."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from keras_transformer.data.reading.treebank import ROOT, TOKEN
from keras_transformer.evaluation.metric import (
    BootstrapResult,
    EvaluationSet,
    Metric,
    ReportedScore,
)

PUNCTUATION_TAGS = {",", ":", "``", "''", "."}
EQUIVALENT_LABELS = {"PRT": "ADVP"}
RESAMPLES = 1000

_Span = tuple[str, int, int]  # A label, its first word, and the word after its last.


class BracketF1(Metric):
    """Tags, the root and punctuation are ignored, and a repeated bracket counts each time.

    The reference's tags decide what is punctuation. EVALB also reads the output's, and skips a
    sentence where they differ. Here none is skipped, and an output that is no tree matches nothing.
    """

    name = "F1"

    def signature(self, references: int = 1) -> str:
        return "evalb:collins|labelled:yes|punctuation:reference|length:all"

    def count(self, outputs: Sequence[str], data: EvaluationSet) -> list[int]:
        (references,) = data.references
        return list(_counts_by_sentence(outputs, references).sum(axis=0).tolist())

    def from_counts(self, counts: Sequence[int]) -> float:
        return float(_f1(np.asarray(counts)))

    def resample(
        self, one: Sequence[str], other: Sequence[str], data: EvaluationSet
    ) -> BootstrapResult:
        """A paired bootstrap, like sacreBLEU's for BLEU."""
        (references,) = data.references
        counts = np.stack([_counts_by_sentence(side, references) for side in (one, other)])
        size = len(references)
        draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
        scores, drawn = _f1(counts.sum(axis=1)), _f1(draws @ counts)
        observed, gaps = np.ptp(scores), np.ptp(drawn, axis=0)
        p_value = (np.sum(gaps - gaps.mean() > observed) + 1) / (RESAMPLES + 1)
        margins = np.ptp(np.percentile(drawn, [2.5, 97.5], axis=1), axis=0) / 2
        return BootstrapResult(
            tuple(scores.tolist()), tuple(margins.tolist()), float(p_value) if observed else 1.0
        )

    def report(self, outputs: Sequence[str], data: EvaluationSet) -> Iterator[ReportedScore]:
        yield from super().report(outputs, data)
        matched, found, wanted = self.count(outputs, data)
        for name, total in (("precision", found), ("recall", wanted)):
            yield ReportedScore(name, 100 * matched / max(total, 1), self.signature())


def _f1(counts: NDArray[np.int_]) -> NDArray[np.float64]:
    matched, found, wanted = np.moveaxis(counts, -1, 0)
    return np.asarray(200 * matched / np.maximum(found + wanted, 1))


def _counts_by_sentence(outputs: Sequence[str], references: Sequence[str]) -> NDArray[np.int_]:
    """[sentences, 3]: the counts of matching brackets, output brackets and reference brackets."""
    rows = []
    for output, reference in zip(outputs, references, strict=True):
        (spans, tags), (true_spans, true_tags) = _parse_tree(output), _parse_tree(reference)
        # The number of words before each position, not counting punctuation.
        before = np.cumsum([0, *(tag not in PUNCTUATION_TAGS for tag in true_tags)]).tolist()
        found, wanted = (
            Counter(
                (EQUIVALENT_LABELS.get(label, label), before[start], before[end])
                for label, start, end in side
                if label != ROOT and before[start] < before[end]
            )
            for side in (spans if len(tags) == len(true_tags) else [], true_spans)
        )
        rows.append([(found & wanted).total(), found.total(), wanted.total()])
    return np.array(rows)


def _parse_tree(tree: str) -> tuple[list[_Span], list[str]]:
    """The constituents, and each word's tag."""
    spans: list[_Span] = []
    tags: list[str] = []
    opened: list[tuple[str, int]] = []
    after_word = False
    for token in TOKEN.findall(tree):
        if token.startswith("("):
            opened.append((token[1:], len(tags)))
        elif not opened:
            return [], []
        elif token != ")":
            tags.append(opened[-1][0])
        elif after_word:
            opened.pop()
        else:
            spans.append((*opened.pop(), len(tags)))
        after_word = token[0] not in "()"
    return spans, tags
