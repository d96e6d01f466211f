"""This run's translations beside the served model's."""

import difflib
import heapq
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keras_transformer.evaluation.metric import BootstrapResult, EvaluationSet, Metric
from keras_transformer.evaluation.scored_set import ScoredRow

LENGTH_BANDS = 5
LISTED_SENTENCES = 5
MAX_MARKED_CHARACTERS = 2000  # Comparing takes up to the cube of the length.
# Scripts that have no spaces are compared by the character.
_WORD = re.compile(r"[\u0e00-\u0eff\u2e80-\u9fff]|[^\W\u0e00-\u0eff\u2e80-\u9fff]+|\s+|.")

Marked = list[tuple[str, bool]]  # Stretches of a text, and whether the other text lacks each.


class Band(NamedTuple):
    shortest: int
    longest: int
    sentences: int
    ours: float
    served: float | None


class Sentence(NamedTuple):
    row: ScoredRow
    figure: float  # The gain on the served model or, without one, the score.
    ours: Marked
    other: Marked  # The served model's output or, without one, the reference.


class Comparison:
    """`served` has the same sentences in the same order, or is None before a first release."""

    def __init__(
        self,
        ours: Sequence[ScoredRow],
        served: Sequence[ScoredRow] | None,
        metrics: Sequence[Metric],
    ) -> None:
        self.rows = ours
        self._metrics = metrics
        self.sentence_metric = next(metric for metric in metrics if metric.scores_sentences)
        self._references = [row.reference for row in ours]
        self._ours = [row.scored_text for row in ours]
        self._served = [row.scored_text for row in served] if served else None

    def scores(self) -> dict[str, BootstrapResult]:
        """The served model's first, and ours second."""
        compared = self._served or self._ours, self._ours, EvaluationSet.of(self.rows)
        return {metric.name: metric.resample(*compared) for metric in self._metrics}

    def by_length(self, lengths: Sequence[int]) -> list[Band]:
        """In bands of about equally many sentences."""
        equal_parts = np.array_split(sorted(lengths), min(LENGTH_BANDS, len(lengths)))
        band_of = np.searchsorted([part[-1] for part in equal_parts], lengths)
        bands = []
        for band in np.unique(band_of):
            chosen = np.flatnonzero(band_of == band).tolist()
            own = [lengths[index] for index in chosen]
            served = self._score(self._served, chosen) if self._served else None
            ours = self._score(self._ours, chosen)
            bands.append(Band(min(own), max(own), len(own), ours, served))
        return bands

    def gained_and_lost(self) -> tuple[list[Sentence], list[Sentence]]:
        assert self._served is not None
        gains = [
            (self._sentence_score(row.scored_text, row) - self._sentence_score(before, row), index)
            for index, (row, before) in enumerate(zip(self.rows, self._served, strict=True))
            if row.scored_text != before
        ]
        gained = heapq.nlargest(LISTED_SENTENCES, (gain for gain in gains if gain[0] > 0))
        lost = heapq.nsmallest(LISTED_SENTENCES, (gain for gain in gains if gain[0] < 0))
        return self._mark(gained, self._served), self._mark(lost, self._served)

    def weakest(self) -> list[Sentence]:
        scores = (
            (self._sentence_score(row.scored_text, row), index)
            for index, row in enumerate(self.rows)
            if row.scored_text != row.reference
        )
        return self._mark(heapq.nsmallest(LISTED_SENTENCES, scores), self._references)

    def _score(self, outputs: Sequence[str], chosen: Sequence[int]) -> float:
        data = EvaluationSet.of(self.rows[index] for index in chosen)
        return self._metrics[0].score([outputs[index] for index in chosen], data)

    def _sentence_score(self, output: str, row: ScoredRow) -> float:
        return self.sentence_metric.score([output], EvaluationSet.of([row]))

    def _mark(self, chosen: Sequence[tuple[float, int]], others: Sequence[str]) -> list[Sentence]:
        return [
            Sentence(self.rows[index], figure, *mark_differences(self._ours[index], others[index]))
            for figure, index in chosen
        ]


def mark_differences(one: str, other: str) -> tuple[Marked, Marked]:
    first, second = (_WORD.findall(text[:MAX_MARKED_CHARACTERS]) for text in (one, other))
    # A space alone is no likeness, and would cut each difference into words.
    matcher = difflib.SequenceMatcher(str.isspace, first, second, autojunk=False)
    marked: tuple[Marked, Marked] = [], []
    for tag, start, end, other_start, other_end in matcher.get_opcodes():
        stretches = first[start:end], second[other_start:other_end]
        for side, words in zip(marked, stretches, strict=True):
            side += [("".join(words), tag != "equal")] if words else []
    for side, text in zip(marked, (one, other), strict=True):
        side += [(" …", False)] if len(text) > MAX_MARKED_CHARACTERS else []
    return marked
