"""What the gate counts of a model's output: each metric's statistics, and the faults.

A fault is an output that users notice at once, and that barely moves BLEU.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from keras_transformer.evaluation.metric import EvaluationSet, Metric

FAULTS = ("empty", "copied", "looping")
# A few words or part of one, four times in a row.
_LOOP = re.compile(r"(.{2,60}?)\1{3}")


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
    ) -> "ScoreTotals":
        counts = Counter(filter(None, (find_fault(*row[:3]) for row in rows)))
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


def find_fault(source: str, reference: str, translation: str) -> str | None:
    """What the reference does too is no fault."""
    if not translation.strip():
        return "empty"
    if _same(translation, source) and not _same(reference, source):
        return "copied"
    if _loops(translation) and not _loops(reference):
        return "looping"
    return None


def _same(one: str, other: str) -> bool:
    return re.findall(r"\w+", one.lower()) == re.findall(r"\w+", other.lower())


def _loops(text: str) -> bool:
    # With the space, the last repeat of a word is like the others.
    repeats = _LOOP.finditer(" ".join(re.findall(r"\w+", text.lower())) + " ")
    return any(any(map(str.isalpha, repeat[1])) for repeat in repeats)
