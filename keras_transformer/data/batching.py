"""Section 5.1: batches of sentences of about the same length, counted in tokens. NumPy only."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from keras_transformer.config.architecture import SpecialIds

Ids: TypeAlias = NDArray[np.int32]
IdPair: TypeAlias = tuple[Ids, Ids]  # Source and target, each closed by the end token.
Batch: TypeAlias = tuple[tuple[Ids, Ids], Ids]  # ((source, shifted target), labels)

# The number of pairs that are sorted together: enough for little padding, in bounded memory.
POOL_SIZE = 200_000


def token_batches(
    pairs: Iterable[IdPair],
    special_ids: SpecialIds,
    batch_tokens: int,
    rng: np.random.Generator,
    few_shapes: bool = False,
) -> Iterator[Batch]:
    """Yields each pair once, in batches of at most `batch_tokens` per side, padding included.

    A longer pair is a batch by itself. `few_shapes` is for XLA, which compiles each shape: lengths
    are rounded up, and each length has a fixed number of rows.
    """
    for pool in chunked(pairs, POOL_SIZE):
        buckets = _buckets(pool, batch_tokens, rng, few_shapes)
        for number in rng.permutation(len(buckets)):
            length, members = buckets[number]
            shape = (max(batch_tokens // length, 1), length) if few_shapes else None
            yield _pad_batch([pool[index] for index in members], shape, special_ids)


def _round_up(length: int) -> int:
    """To 4, 8, ... 32, 40, ... 64, 80, ...: twenty lengths up to 256."""
    step = max(4, 2 ** (length.bit_length() - 3))
    return int(-(-length // step) * step)


def _buckets(
    pool: list[IdPair], batch_tokens: int, rng: np.random.Generator, few_shapes: bool
) -> list[tuple[int, list[int]]]:
    """Each batch's length, and the indices of its pairs in the pool."""
    source, target = np.array([(len(source), len(target)) for source, target in pool]).T
    lengths = np.maximum(source, target).tolist()
    if few_shapes:
        lengths = list(map(_round_up, lengths))
    order = np.lexsort((rng.random(len(pool)), target - source, lengths)).tolist()
    if few_shapes:  # From the longest down, so that shorter pairs fill up each length's last batch.
        filled = []
        while order:
            length = lengths[order[-1]]
            filled.append((length, order[-max(batch_tokens // length, 1) :]))
            del order[-len(filled[-1][1]) :]
        return filled
    buckets: list[list[int]] = [[]]
    for index in order:
        if buckets[-1] and (len(buckets[-1]) + 1) * lengths[index] > batch_tokens:
            buckets.append([])
        buckets[-1].append(index)
    return [(lengths[bucket[-1]], bucket) for bucket in buckets]


def with_equal_shares(batch: Batch, replicas: int, pad_id: int) -> Batch:
    """Adds empty rows, so that all replicas get one shape, and XLA compiles no further ones."""
    (source, shifted), labels = batch
    missing = (0, -len(labels) % replicas), (0, 0)
    source, shifted, labels = (
        np.pad(each, missing, constant_values=pad_id) for each in (source, shifted, labels)
    )
    return (source, shifted), labels


def _pad_batch(pairs: Sequence[IdPair], shape: tuple[int, int] | None, ids: SpecialIds) -> Batch:
    sources, targets = zip(*pairs, strict=True)
    labels = _pad(targets, shape, ids.pad)
    shifted = np.roll(labels, 1, axis=1)
    shifted[:, 0] = ids.start
    shifted[labels == ids.pad] = ids.pad
    return (_pad(sources, shape, ids.pad), shifted), labels


def _pad(rows: Sequence[Ids], shape: tuple[int, int] | None, pad_id: int) -> Ids:
    padded = np.full(shape or (len(rows), max(map(len, rows))), pad_id, np.int32)
    for number, row in enumerate(rows):
        padded[number, : len(row)] = row
    return padded


class BatchStream:
    """Endless training batches that can start at any step.

    Batch N depends only on the data, the seed and N, so a resumed run sees the same batches. `read`
    gives the pairs of an epoch, by its number. `epoch_starts` lists the first step of each epoch so
    far, so that resuming replays at most one epoch.
    """

    def __init__(
        self,
        read: Callable[[int, np.random.Generator], Iterable[IdPair]],
        special_ids: SpecialIds,
        batch_tokens: int,
        seed: int,
        epoch_starts: Iterable[int] = (0,),
        few_shapes: bool = False,
    ) -> None:
        self._read = read
        self._special_ids = special_ids
        self._batch_tokens = batch_tokens
        self._seed = seed
        self._few_shapes = few_shapes
        self.epoch_starts = list(epoch_starts)

    def from_step(self, first_step: int) -> Iterator[Batch]:
        first_epoch = bisect.bisect_right(self.epoch_starts, first_step) - 1
        step = self.epoch_starts[first_epoch]
        for epoch in itertools.count(first_epoch):
            rng = np.random.default_rng([self._seed, epoch])
            batches = token_batches(
                self._read(epoch, rng), self._special_ids, self._batch_tokens, rng, self._few_shapes
            )
            for batch in batches:
                if step >= first_step:
                    yield batch
                step += 1
            if step == self.epoch_starts[epoch]:
                return  # No data at all.
            self.epoch_starts[epoch + 1 : epoch + 2] = [step]
