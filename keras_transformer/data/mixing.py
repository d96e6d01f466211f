"""Draws training pairs from several corpora by weight, evenly through every epoch."""

import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from keras_transformer.data import records
from keras_transformer.data.batching import IdPair

# With weights, an epoch ends when the first corpus does, so that no batch holds a pair twice.
# One that is shorter than this would make poor batches.
MIN_EPOCH_PAIRS = 2000
# At 25 times the real pairs, back-translated ones gained a quarter of what they gain at twice.
MAX_BACK_TRANSLATED_WEIGHT = 2.0


class CorpusShare(NamedTuple):
    name: str  # In `data.corpora`, or "train".
    pairs: int
    share: float  # Of the target tokens that training sees.


class _Lane(NamedTuple):
    """Parts of one corpus that are read one after the other, and then again."""

    corpus: str
    parts: list[Path]
    pairs: int
    tokens: int

    def read_from(self, start: int) -> Iterator[IdPair]:
        again_and_again = (
            pair for part in itertools.cycle(self.parts) for pair in records.read_id_pairs([part])
        )
        return itertools.islice(again_and_again, start % self.pairs, None)


class Mixture:
    """The pairs of each epoch follow from its number alone, so a training can resume in any.

    Corpora without a weight have a weight of 1 together, and share it by their sizes.
    """

    def __init__(self, parts: Sequence[Path], weights: Mapping[str, float]) -> None:
        self.parts = parts
        self._lanes = lanes = _lanes(parts)
        group_of = {lane.corpus: lane.corpus if lane.corpus in weights else "" for lane in lanes}
        tokens: defaultdict[str, int] = defaultdict(int)
        for lane in lanes:
            tokens[group_of[lane.corpus]] += lane.tokens
        # How fast each corpus is gone through. In fractions, so that a whole pass is exactly one.
        rates = {
            corpus: Fraction(weights.get(group, 1)) / tokens[group]
            for corpus, group in group_of.items()
        }
        pairs_at_rates = sum((rates[lane.corpus] * lane.pairs for lane in lanes), Fraction())
        fewest_pairs = min(MIN_EPOCH_PAIRS, sum(lane.pairs for lane in lanes))
        length = max(1 / max(rates.values()), fewest_pairs / pairs_at_rates)
        self._passes = {corpus: rate * length for corpus, rate in rates.items()}  # In an epoch.
        # By a lane's first part: where an epoch ended within it, and the reader that stands there.
        self._paused: dict[Path, tuple[int, Iterator[IdPair]]] = {}

    def epoch(self, number: int) -> Iterator[IdPair]:
        """Each lane goes on where the last epoch left it, with its pairs evenly spaced."""

        def spaced(lane: _Lane) -> Iterator[tuple[float, IdPair]]:
            per_epoch = self._passes[lane.corpus] * lane.pairs
            start, end = (math.floor(per_epoch * each) for each in (number, number + 1))
            # Skipping to `start` in every epoch would make a pass over a large lane quadratic.
            position, reader = self._paused.pop(lane.parts[0], (0, None))
            if reader is None or position != start:
                reader = lane.read_from(start)
            for index, pair in enumerate(itertools.islice(reader, end - start)):
                yield (index + 0.5) / (end - start), pair
            if end % lane.pairs:
                self._paused[lane.parts[0]] = end, reader

        merged = heapq.merge(*map(spaced, self._lanes), key=lambda placed: placed[0])
        return (pair for _, pair in merged)

    def shares(self) -> list[CorpusShare]:
        pairs: defaultdict[str, int] = defaultdict(int)
        seen: defaultdict[str, Fraction] = defaultdict(Fraction)
        for lane in self._lanes:
            pairs[lane.corpus] += lane.pairs
            seen[lane.corpus] += self._passes[lane.corpus] * lane.tokens
        total = sum(seen.values())
        return [
            CorpusShare(name or "train", pairs[name], float(seen[name] / total)) for name in seen
        ]


def limit_back_translated(tokens: Path, weights: Mapping[str, float]) -> dict[str, float]:
    """Without a weight, that corpus counts by its size, but must not drown the real pairs."""
    name = "back_translation"
    if name in weights:
        return dict(weights)
    unweighted: Counter[str] = Counter()
    for part in records.parts(tokens, "train"):
        if (corpus := records.corpus_of(part)) not in weights:
            unweighted[corpus] += records.count_id_pairs(part)[1]
    own = unweighted.pop(name, 0)
    is_too_large = own > MAX_BACK_TRANSLATED_WEIGHT * unweighted.total() > 0
    return {**weights, name: MAX_BACK_TRANSLATED_WEIGHT} if is_too_large else dict(weights)


def _lanes(parts: Sequence[Path]) -> list[_Lane]:
    """A lane for each part, unless that would open too many files at once."""
    sizes = {part: records.count_id_pairs(part) for part in parts}
    grouped: defaultdict[tuple[str, int], list[Path]] = defaultdict(list)
    for number, part in enumerate(part for part in parts if sizes[part][0]):
        grouped[records.corpus_of(part), number % records.OPEN_PARTS].append(part)
    return [
        _Lane(corpus, own, sum(sizes[part][0] for part in own), sum(sizes[part][1] for part in own))
        for (corpus, _), own in grouped.items()
    ]
