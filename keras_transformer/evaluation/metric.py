"""What training, the gate and a sweep need of a score, whichever task it is for."""

import abc
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from keras_transformer.config.settings import DataSettings, GateSettings


class EvaluationSet(NamedTuple):
    """What outputs are scored against."""

    sources: Sequence[str]
    references: Sequence[Sequence[str]]  # One or more translations of all the sources.

    @classmethod
    def of(cls, pairs: Iterable[Sequence[Any]]) -> "EvaluationSet":
        """From rows that start with a source and its one reference."""
        sources, references, *_ = zip(*pairs, strict=True)
        return cls(sources, [references])


class MetricChoice(NamedTuple):
    """The settings that decide which metrics a task uses. Any of them may be unknown."""

    first: str | None = None  # The key of the metric that decides.
    tokenizer: str | None = None  # BLEU's.
    language: str | None = None  # The target's.

    @classmethod
    def of(cls, gate: GateSettings, data: DataSettings) -> "MetricChoice":
        return cls(gate.metric, gate.tokenizer, data.target)


class Resampled(NamedTuple):
    scores: tuple[float, float]
    margins: tuple[float, float]  # Half of each score's 95% confidence interval.
    p_value: float  # 1 for equal scores.


class Figure(NamedTuple):
    name: str
    score: float
    signature: str


class Metric(abc.ABC):
    """From 0 to 100, and higher is better."""

    name: str
    scores_sentences = True  # Whether its score of a single sentence means anything.

    @property
    def key(self) -> str:
        """Its name in configs, manifests and logs."""
        return self.name.lower()

    @property
    def identity(self) -> str:
        """Equal for two metrics only if their scores compare."""
        return self.key

    @abc.abstractmethod
    def signature(self, references: int = 1) -> str:
        """The conventions that it follows, with that many references for each source."""

    @abc.abstractmethod
    def count(self, outputs: Sequence[str], data: EvaluationSet) -> list[int]:
        """Statistics that add up across batches and workers."""

    @abc.abstractmethod
    def from_counts(self, counts: Sequence[int]) -> float: ...

    @abc.abstractmethod
    def resample(self, one: Sequence[str], other: Sequence[str], data: EvaluationSet) -> Resampled:
        """A paired bootstrap: whether the difference between two systems could be chance."""

    def score(self, outputs: Sequence[str], data: EvaluationSet) -> float:
        return self.from_counts(self.count(outputs, data))

    def report(self, outputs: Sequence[str], data: EvaluationSet) -> Iterator[Figure]:
        """The score, and the parts of it that are usually shown too."""
        yield Figure(self.name, self.score(outputs, data), self.signature(len(data.references)))
