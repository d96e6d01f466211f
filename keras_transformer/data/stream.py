"""Endless training batches that can start at any step."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from keras_transformer.data.batching import Batch, IdPair, token_batches


class BatchStream:
    """Batch N depends on the data, the seed and N alone, so a resumed run sees what it would have.

    `epoch_starts` lists the first step of each epoch so far. With it, resuming replays at most
    one epoch.
    """

    def __init__(
        self,
        read: Callable[[np.random.Generator], Iterable[IdPair]],
        batch_tokens: int,
        seed: int,
        epoch_starts: Iterable[int] = (0,),
        few_shapes: bool = False,
    ) -> None:
        self._read = read
        self._batch_tokens = batch_tokens
        self._seed = seed
        self._few_shapes = few_shapes
        self.epoch_starts = list(epoch_starts)

    def from_step(self, first_step: int) -> Iterator[Batch]:
        first_epoch = bisect.bisect_right(self.epoch_starts, first_step) - 1
        step = self.epoch_starts[first_epoch]
        for epoch in itertools.count(first_epoch):
            rng = np.random.default_rng([self._seed, epoch])
            for batch in token_batches(self._read(rng), self._batch_tokens, rng, self._few_shapes):
                if step >= first_step:
                    yield batch
                step += 1
            if step == self.epoch_starts[epoch]:
                return  # No data at all.
            self.epoch_starts[epoch + 1 : epoch + 2] = [step]
