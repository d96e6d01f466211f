"""What training, the gate and a sweep need of a score, whichever task it is for."""

import abc
from collections.abc import Iterator, Sequence
from typing import NamedTuple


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
    sentence_score_name: str

    @property
    def key(self) -> str:
        """Its name in configs, manifests and logs."""
        return self.name.lower()

    @abc.abstractmethod
    def signature(self) -> str:
        """The conventions that it follows."""

    @abc.abstractmethod
    def count(self, outputs: Sequence[str], references: Sequence[str]) -> list[int]:
        """Statistics that add up across batches and workers."""

    @abc.abstractmethod
    def from_counts(self, counts: Sequence[int]) -> float: ...

    @abc.abstractmethod
    def resample(
        self, one: Sequence[str], other: Sequence[str], references: Sequence[str]
    ) -> Resampled:
        """A paired bootstrap: whether the difference between two systems could be chance."""

    def score(self, outputs: Sequence[str], references: Sequence[str]) -> float:
        return self.from_counts(self.count(outputs, references))

    def sentence_score(self, output: str, reference: str) -> float:
        return self.score([output], [reference])

    def compare(
        self, one: Sequence[str], other: Sequence[str], references: Sequence[str]
    ) -> dict[str, Resampled]:
        """`resample`, also for the scores that stand beside this one."""
        return {self.name: self.resample(one, other, references)}

    def report(self, outputs: Sequence[str], references: Sequence[str]) -> Iterator[Figure]:
        """The score, and those that usually stand beside it."""
        yield Figure(self.name, self.score(outputs, references), self.signature())

    def find_fault(self, source: str, reference: str, output: str) -> str | None:
        """One of `faults.FAULTS`."""
        return None if output.strip() else "empty"
