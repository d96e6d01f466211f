"""Section 5.1: batches of sentences of about the same length, counted in tokens. NumPy only."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from keras_transformer.special_ids import PAD, START

Ids: TypeAlias = NDArray[np.int32]
IdPair: TypeAlias = tuple[Ids, Ids]  # Source and target, each closed by the end token.
Batch: TypeAlias = tuple[tuple[Ids, Ids], Ids]  # ((source, shifted target), labels)

# Pairs that are sorted together. It bounds memory, and leaves little padding.
POOL_SIZE = 200_000


def token_batches(
    pairs: Iterable[IdPair], batch_tokens: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Yields each pair once, in batches of at most `batch_tokens` a side, padding included.

    A pair that is longer than that is a batch of its own.
    """
    for pool in chunked(pairs, POOL_SIZE):
        buckets = _buckets(pool, batch_tokens, rng)
        for number in rng.permutation(len(buckets)):
            yield _pad_batch([pool[index] for index in buckets[number]])


def _buckets(pool: list[IdPair], batch_tokens: int, rng: np.random.Generator) -> list[list[int]]:
    source, target = np.array([(len(source), len(target)) for source, target in pool]).T
    longer = np.maximum(source, target)
    buckets: list[list[int]] = [[]]
    for index in np.lexsort((rng.random(len(pool)), target - source, longer)):
        if buckets[-1] and (len(buckets[-1]) + 1) * longer[index] > batch_tokens:
            buckets.append([])
        buckets[-1].append(index)
    return buckets


def _pad_batch(pairs: Sequence[IdPair]) -> Batch:
    sources, targets = zip(*pairs, strict=True)
    labels = _pad(targets)
    shifted = np.roll(labels, 1, axis=1)
    shifted[:, 0] = START
    shifted[labels == PAD] = PAD
    return (_pad(sources), shifted), labels


def _pad(rows: Sequence[Ids]) -> Ids:
    padded = np.full((len(rows), max(map(len, rows))), PAD, np.int32)
    for number, row in enumerate(rows):
        padded[number, : len(row)] = row
    return padded
