"""What the gate counts of a model's output. Tallies add up across batches and workers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from keras_transformer.evaluation.metric import Metric


class Scored(NamedTuple):
    source: str
    reference: str
    translation: str
    error: str


class Tally(NamedTuple):
    statistics: list[int]  # The metric's.
    # Of `sentences`, each fault, and the `untranslated`, which had an error and count as empty.
    counts: Counter[str]

    @classmethod
    def of(cls, rows: Sequence[Scored], metric: Metric) -> "Tally":
        counts = Counter(filter(None, (metric.find_fault(*row[:3]) for row in rows)))
        counts.update(sentences=len(rows), untranslated=sum(bool(row.error) for row in rows))
        _, references, outputs, _ = zip(*rows, strict=True)
        return cls(metric.count(outputs, references), counts)

    @classmethod
    def total(cls, parts: Iterable["Tally"]) -> "Tally":
        statistics, counts = zip(*parts, strict=True)
        return cls(list(map(sum, zip(*statistics, strict=True))), sum(counts, Counter()))

    def score(self, metric: Metric) -> float:
        return metric.from_counts(self.statistics)
