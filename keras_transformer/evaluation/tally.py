"""What the gate counts of a model's output. Tallies add up across batches and workers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from keras_transformer.evaluation.bleu import BleuCounts
from keras_transformer.evaluation.faults import find_fault


class Scored(NamedTuple):
    source: str
    reference: str
    translation: str
    error: str


class Tally(NamedTuple):
    bleu: BleuCounts
    # Of `sentences`, each fault, and the `untranslated`, which had an error and count as empty.
    counts: Counter[str]

    @classmethod
    def of(cls, rows: Sequence[Scored]) -> "Tally":
        counts = Counter(filter(None, (find_fault(*row[:3]) for row in rows)))
        counts.update(sentences=len(rows), untranslated=sum(bool(row.error) for row in rows))
        translations, references = (
            [row.translation for row in rows],
            [row.reference for row in rows],
        )
        return cls(BleuCounts.of(translations, references), counts)

    @classmethod
    def total(cls, parts: Iterable["Tally"]) -> "Tally":
        bleu, counts = zip(*parts, strict=True)
        return cls(BleuCounts.total(bleu), sum(counts, Counter()))
