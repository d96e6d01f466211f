"""One model's output for a set of pairs, with its scores and its faults."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from keras_transformer.data.cleaning.overlap import near_copy_hash
from keras_transformer.evaluation.faults import COPIED, MISSED_TERMS, FaultFinder, has_term
from keras_transformer.evaluation.metric import EvaluationSet, Metric

# sacreBLEU holds all 1,000 resamples in memory, at 50 kB per sentence.
MAX_RESAMPLED_SENTENCES = 10_000


class ScoredRow(NamedTuple):
    source: str
    reference: str
    translation: str  # Exactly as a user gets it.
    error: str = ""
    terms: Sequence[str] = ()  # The target terms that the model's glossary demands.
    # Whether the model failed, and returned the source. None for an export before format 3.
    is_untranslated: bool | None = False
    was_trained_on: bool = False  # Set only in a baseline's rows.

    @property
    def scored_text(self) -> str:
        """The translation, or "" if it is only the source, returned after a failure."""
        return "" if self.is_untranslated else self.translation


class ScoredSet:
    def __init__(self, rows: Sequence[ScoredRow], find_faults: FaultFinder) -> None:
        self.rows, self._find_faults = rows, find_faults
        self._scores: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def score(self, metric: Metric) -> float:
        if metric.identity not in self._scores:
            self._scores[metric.identity] = score_rows(self.rows, metric)
        return self._scores[metric.identity]

    @functools.cached_property
    def faults(self) -> list[set[str]]:
        """The faults of each row."""
        found = [set(self._find_faults(r.source, r.translation, r.reference)) for r in self.rows]
        for row, own in zip(self.rows, found, strict=True):
            if row.is_untranslated:
                own.add(COPIED)
            if not all(has_term(row.translation, term) for term in row.terms):
                own.add(MISSED_TERMS)
        return found

    @functools.cached_property
    def fault_counts(self) -> Counter[str]:
        return Counter(itertools.chain.from_iterable(self.faults))

    @property
    def untranslated(self) -> int:
        """The number of rows that are scored as empty."""
        return sum(bool(row.error or row.is_untranslated) for row in self.rows)

    @property
    def distinct_sources(self) -> int:
        return len({near_copy_hash(row.source) for row in self.rows})

    def select(self, wanted: Sequence[bool]) -> "ScoredSet":
        rows = list(itertools.compress(self.rows, wanted))
        return self if len(rows) == len(self) else ScoredSet(rows, self._find_faults)


def score_rows(rows: Sequence[ScoredRow], metric: Metric) -> float:
    return metric.score([row.scored_text for row in rows], EvaluationSet.of(rows))


def limit_for_bootstrap(rows: Sequence[ScoredRow]) -> Sequence[ScoredRow]:
    """All the rows, or evenly spaced ones if there are too many to bootstrap."""
    return rows[:: math.ceil(len(rows) / MAX_RESAMPLED_SENTENCES)]
