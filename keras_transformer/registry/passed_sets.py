"""The gate's memory: samples of the sets that versions passed on, with what they wrote for them."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from pydantic import BaseModel

from keras_transformer.data.cleaning.overlap import sentence_hash
from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.registry.withdrawals import Identity
from keras_transformer.storage.checksums import fingerprint

# Together they bound what the gate translates of earlier sets.
SAMPLE_PAIRS = 500
MAX_SETS = 8


class Result(BaseModel):
    """What one model wrote for a set. Outputs, unlike a score, suit any metric and glossary."""

    identity: Identity
    version: int | None = None  # None until it is served: a canary sets no floor.
    is_inherited: bool = False  # Whether that is a version of another work folder.
    rows: list[ScoredRow]

    @property
    def author(self) -> str:
        return f"version {self.version}{' of an earlier work folder' * self.is_inherited}"


class PassedSet(BaseModel):
    name: str
    origin: str  # A fingerprint of the files and settings that it was first taken from.
    results: list[Result]

    @classmethod
    def sample(
        cls, split: str, rows: Sequence[ScoredRow], origin: str, identity: Identity
    ) -> "PassedSet":
        """By a hash of the source, so that the samples of a growing corpus mostly coincide."""
        chosen = heapq.nsmallest(SAMPLE_PAIRS, rows, lambda r: (sentence_hash(r.source), r[:2]))
        name = f"{split}-{fingerprint([row[:2] for row in chosen])[:8]}"
        return cls(name=name, origin=origin, results=[Result(identity=identity, rows=chosen)])

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [(row.source, row.reference) for row in self.results[0].rows]


def with_results(sets: Iterable[PassedSet], keep: Callable[[Result], object]) -> list[PassedSet]:
    """Each with only the results to `keep`. A set that has none left is left out."""
    kept = (each.model_copy(update={"results": list(filter(keep, each.results))}) for each in sets)
    return [each for each in kept if each.results]


def merge_sets(sets: Iterable[PassedSet]) -> list[PassedSet]:
    """One of each name, with one result for each model."""
    merged: dict[str, PassedSet] = {}
    for each in sets:
        results = merged.setdefault(each.name, each.model_copy(update={"results": []})).results
        known = [result.identity for result in results]
        results += [result for result in each.results if result.identity not in known]
    return list(merged.values())


def limit_set_count(sets: Sequence[PassedSet], retired: Collection[str]) -> list[PassedSet]:
    """Forgets the sets that the others repeat most, and of equal ones the oldest.

    The first stays, since losses would otherwise add up, and so does the newest.
    """
    active = {each.name: set(each.pairs) for each in sets if each.name not in retired}
    while len(active) > MAX_SETS:
        counts = Counter(pair for pairs in active.values() for pair in pairs)
        repeated = {
            name: sum(counts[pair] > 1 for pair in pairs) / len(pairs)
            for name, pairs in list(active.items())[1:-1]
        }
        del active[max(repeated, key=repeated.__getitem__)]
    return [each for each in sets if each.name in active or each.name in retired]
