"""The `Metric` interface, which training, the gate and sweeps use for any task."""

import abc
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from keras_transformer.config.settings import DataSettings, GateSettings


class EvaluationSet(NamedTuple):
    """What outputs are scored against."""

    sources: Sequence[str]
    references: Sequence[Sequence[str]]  # One or more sets, each with a reference per source.

    @classmethod
    def of(cls, pairs: Iterable[Sequence[Any]]) -> "EvaluationSet":
        """From rows that start with a source and its one reference."""
        sources, references, *_ = zip(*pairs, strict=True)
        return cls(sources, [references])


class MetricChoice(NamedTuple):
    """The settings that select a task's metrics. Any of them may be unset."""

    first: str | None = None  # The key of the primary metric.
    tokenizer: str | None = None  # sacreBLEU's tokenizer for BLEU.
    language: str | None = None  # The target language.

    @classmethod
    def of(cls, gate: GateSettings, data: DataSettings) -> "MetricChoice":
        return cls(gate.metric, gate.tokenizer, data.target)


class BootstrapResult(NamedTuple):
    scores: tuple[float, float]
    margins: tuple[float, float]  # Half of each score's 95% confidence interval.
    p_value: float  # 1 for equal scores.


class ReportedScore(NamedTuple):
    name: str
    score: float
    signature: str


class Metric(abc.ABC):
    """From 0 to 100, and higher is better."""

    name: str
    scores_sentences = True  # Whether the score of a single sentence is meaningful.

    @property
    def key(self) -> str:
        """The metric's name in configs, manifests and logs."""
        return self.name.lower()

    @property
    def identity(self) -> str:
        """Equal for two metrics only if their scores are comparable."""
        return self.key

    @abc.abstractmethod
    def signature(self, references: int = 1) -> str:
        """A sacreBLEU-style signature, for that many references per source."""

    @abc.abstractmethod
    def count(self, outputs: Sequence[str], data: EvaluationSet) -> list[int]:
        """Sufficient statistics, which can be summed across batches and workers."""

    @abc.abstractmethod
    def from_counts(self, counts: Sequence[int]) -> float: ...

    @abc.abstractmethod
    def resample(
        self, one: Sequence[str], other: Sequence[str], data: EvaluationSet
    ) -> BootstrapResult:
        """A paired bootstrap: whether the difference between two systems could be chance."""

    def score(self, outputs: Sequence[str], data: EvaluationSet) -> float:
        return self.from_counts(self.count(outputs, data))

    def report(self, outputs: Sequence[str], data: EvaluationSet) -> Iterator[ReportedScore]:
        """The score, and any components that are usually reported with it."""
        yield ReportedScore(
            self.name, self.score(outputs, data), self.signature(len(data.references))
        )
