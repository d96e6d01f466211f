"""How two models' outputs differ on sources that have no references."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from keras_transformer.evaluation.faults import FAULTS, MISSED_TERMS, FaultFinder
from keras_transformer.evaluation.latency import Reservoir
from keras_transformer.evaluation.metric import EvaluationSet
from keras_transformer.evaluation.translation_metrics import Chrf

UNTRANSLATED = "untranslated"  # The row had an error.
# These checks need the glossary or the language, which a server does not expose, or a reference.
_UNCHECKABLE_FAULTS = MISSED_TERMS, "wrong language", "wrong length", "wrong ending"
COMPARED_FAULTS = (UNTRANSLATED, *(fault for fault in FAULTS if fault not in _UNCHECKABLE_FAULTS))
MAX_EXAMPLE_LINES = 5


class Answer(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def error(self) -> str: ...


class Output(NamedTuple):
    text: str
    faults: Sequence[str]


class Change(NamedTuple):
    """Sorts in the order of the report: lowest chrF first, and then by line."""

    chrf: float
    line: int
    source: str
    outputs: tuple[Output, Output]


class Comparison:
    """Running totals for two models, A and B. Memory does not grow with the input.

    Args:
        find_faults: The task's fault finder.
        listed: How many of the most changed sentences to keep.
    """

    def __init__(self, find_faults: FaultFinder, listed: int) -> None:
        self.sentences = 0
        self.changed = 0
        self.faults: tuple[Counter[str], Counter[str]] = Counter(), Counter()
        # For each fault, the first lines on which B has it and A does not.
        self.new_faults: defaultdict[str, list[int]] = defaultdict(list)
        self.most_changed: list[Change] = []
        self.latency_texts = Reservoir()
        self._find_faults, self._listed = find_faults, listed
        self._metric = Chrf()
        self._statistics: list[int] = []

    @property
    def chrf(self) -> float:
        """The corpus chrF of B's outputs, with A's as the references."""
        return self._metric.from_counts(self._statistics) if self.changed else 100.0

    def add(self, line: int, text: bytes, answers: Sequence[Answer]) -> None:
        """Counts one source, with A's answer and B's."""
        source = text.decode(errors="replace")
        a, b = (Output(answer.text, self._faults(source, answer)) for answer in answers)
        self.sentences += 1
        for counts, output in zip(self.faults, (a, b), strict=True):
            counts.update(output.faults)
        for fault in b.faults:
            if fault not in a.faults and len(self.new_faults[fault]) < MAX_EXAMPLE_LINES:
                self.new_faults[fault].append(line)
        # Errors return fast, and would skew latency.
        if UNTRANSLATED not in (*a.faults, *b.faults):
            self.latency_texts.add(text)

        own = self._metric.count([b.text], EvaluationSet([source], [[a.text]]))
        so_far = self._statistics or [0] * len(own)
        self._statistics = list(map(sum, zip(so_far, own, strict=True)))
        if a != b:
            self.changed += 1
            self._rank(Change(self._metric.from_counts(own), line, source, (a, b)))

    def _faults(self, source: str, answer: Answer) -> list[str]:
        return [UNTRANSLATED] if answer.error else self._find_faults(source, answer.text)

    def _rank(self, change: Change) -> None:
        # Real traffic has duplicates, and one sentence must not fill the list.
        if all(change.source != other.source for other in self.most_changed):
            self.most_changed = heapq.nsmallest(self._listed, [*self.most_changed, change])
