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

# With weights, an epoch ends when the first corpus runs out, so that no batch holds a pair twice.
# It still gets this many pairs, since fewer would batch poorly.
MIN_EPOCH_PAIRS = 2000
# Back-translated pairs gained four times as much at twice the real pairs as at 25 times.
MAX_BACK_TRANSLATED_WEIGHT = 2.0


class CorpusShare(NamedTuple):
    name: str  # In `data.corpora`, or "train".
    pairs: int
    share: float  # Of the target tokens that training sees.


class _Stream(NamedTuple):
    """Files of one corpus, which are read in order, in an endless cycle."""

    corpus: str
    parts: list[Path]
    pairs: int
    tokens: int

    def read_from(self, start: int) -> Iterator[IdPair]:
        endless = (
            pair for part in itertools.cycle(self.parts) for pair in records.read_id_pairs([part])
        )
        return itertools.islice(endless, start % self.pairs, None)


class Mixture:
    """Interleaves corpora by weight. An epoch depends only on its number, so training can resume.

    Corpora without a weight share a total weight of 1, in proportion to their sizes. Each is read
    from its pair number `offset`, so that short trainings can see different samples.
    """

    def __init__(
        self, parts: Sequence[Path], weights: Mapping[str, float], offset: int = 0
    ) -> None:
        self.parts, self._offset = parts, offset
        self._streams = streams = _streams(parts)
        group_of = {
            stream.corpus: stream.corpus if stream.corpus in weights else "" for stream in streams
        }
        tokens: defaultdict[str, int] = defaultdict(int)
        for stream in streams:
            tokens[group_of[stream.corpus]] += stream.tokens
        # Each corpus's relative rate of passes. Fractions keep a whole pass at exactly 1.
        rates = {
            corpus: Fraction(weights.get(group, 1)) / tokens[group]
            for corpus, group in group_of.items()
        }
        pairs_at_rates = sum(
            (rates[stream.corpus] * stream.pairs for stream in streams), Fraction()
        )
        fewest_pairs = min(MIN_EPOCH_PAIRS, sum(stream.pairs for stream in streams))
        length = max(1 / max(rates.values()), fewest_pairs / pairs_at_rates)
        self._passes = {corpus: rate * length for corpus, rate in rates.items()}  # Per epoch.
        # By each stream's first file: its position when the last epoch ended, and its open reader.
        self._open_readers: dict[Path, tuple[int, Iterator[IdPair]]] = {}

    def epoch(self, number: int) -> Iterator[IdPair]:
        """Each stream continues from the last epoch, with its pairs spread evenly over this one."""

        def spaced(stream: _Stream) -> Iterator[tuple[float, IdPair]]:
            per_epoch = self._passes[stream.corpus] * stream.pairs
            start, end = (math.floor(per_epoch * each) for each in (number, number + 1))
            # Skipping to `start` in every epoch would make a pass over a large stream quadratic.
            position, reader = self._open_readers.pop(stream.parts[0], (0, None))
            if reader is None or position != start:
                reader = stream.read_from(self._offset + start)
            for index, pair in enumerate(itertools.islice(reader, end - start)):
                yield (index + 0.5) / (end - start), pair
            if end % stream.pairs:
                self._open_readers[stream.parts[0]] = end, reader

        merged = heapq.merge(*map(spaced, self._streams), key=lambda placed: placed[0])
        return (pair for _, pair in merged)

    def shares(self) -> list[CorpusShare]:
        pairs: defaultdict[str, int] = defaultdict(int)
        seen: defaultdict[str, Fraction] = defaultdict(Fraction)
        for stream in self._streams:
            pairs[stream.corpus] += stream.pairs
            seen[stream.corpus] += self._passes[stream.corpus] * stream.tokens
        total = sum(seen.values())
        return [
            CorpusShare(name or "train", pairs[name], float(seen[name] / total)) for name in seen
        ]


def limit_back_translated(tokens: Path, weights: Mapping[str, float]) -> dict[str, float]:
    """Caps the weight of back-translated pairs if the user set none, so real pairs still count."""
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


def _streams(parts: Sequence[Path]) -> list[_Stream]:
    """One stream per file, or per several files if that would open too many at once."""
    sizes = {part: records.count_id_pairs(part) for part in parts}
    grouped: defaultdict[tuple[str, int], list[Path]] = defaultdict(list)
    for number, part in enumerate(part for part in parts if sizes[part][0]):
        grouped[records.corpus_of(part), number % records.OPEN_PARTS].append(part)
    return [
        _Stream(
            corpus, own, sum(sizes[part][0] for part in own), sum(sizes[part][1] for part in own)
        )
        for (corpus, _), own in grouped.items()
    ]
