"""What the gate counts of a model's output: each metric's statistics, and the faults."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from keras_transformer.evaluation.faults import has_term
from keras_transformer.evaluation.metric import EvaluationSet, Metric


class ScoredRow(NamedTuple):
    source: str
    reference: str
    translation: str
    error: str


class ScoreTotals(NamedTuple):
    statistics: dict[str, list[int]]  # Each metric's, by its key.
    # Of `sentences`, each fault, and the `untranslated`, which had an error and count as empty.
    counts: Counter[str]

    @classmethod
    def of(
        cls,
        rows: Sequence[ScoredRow],
        metrics: Sequence[Metric],
        find_fault: Callable[[str, str, str], str | None],
        terms: Sequence[Sequence[str]] = (),
    ) -> "ScoreTotals":
        """`terms` has, for each row, the target terms that a glossary demands."""
        counts = Counter(filter(None, (find_fault(*row[:3]) for row in rows)))
        counts["missed terms"] = sum(
            not all(has_term(row.translation, term) for term in own)
            for row, own in zip(rows, terms, strict=False)
        )
        counts.update(sentences=len(rows), untranslated=sum(bool(row.error) for row in rows))
        outputs, data = [row.translation for row in rows], EvaluationSet.of(rows)
        return cls({metric.key: metric.count(outputs, data) for metric in metrics}, counts)

    @classmethod
    def total(cls, parts: Iterable["ScoreTotals"]) -> "ScoreTotals":
        statistics, counts = zip(*parts, strict=True)
        sums = {
            key: list(map(sum, zip(*(each[key] for each in statistics), strict=True)))
            for key in statistics[0]
        }
        return cls(sums, sum(counts, Counter()))

    def score(self, metric: Metric) -> float:
        return metric.from_counts(self.statistics[metric.key])
