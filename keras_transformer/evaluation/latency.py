"""Measures the latency of several models on single sentences, under equal conditions."""

import random
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

TIMED_SENTENCES = 100
WARM_UP_SENTENCES = 5


class Latency(NamedTuple):
    median_ms: float
    p95_ms: float


class Reservoir:
    """A uniform sample of a stream of unknown length. The same stream gives the same sample."""

    def __init__(self, size: int = TIMED_SENTENCES) -> None:
        self.sample: list[bytes] = []
        self._size, self._seen = size, 0
        self._random = random.Random(0)

    def add(self, text: bytes) -> None:
        self._seen += 1
        if len(self.sample) < self._size:
            self.sample.append(text)
        elif (place := self._random.randrange(self._seen)) < self._size:
            self.sample[place] = text


def measure_latency(
    models: Sequence[Callable[[list[bytes]], object]],
    texts: Sequence[bytes],
    clock: Callable[[], float] = time.perf_counter,
) -> list[Latency]:
    """Each model's latency over the same texts, with one text per call.

    The models alternate on each text, and take turns to go first. So changing load on the machine,
    or a cache that the first call fills, affects all of them equally.
    """
    for text in texts[:WARM_UP_SENTENCES]:
        for model in models:
            model([text])
    milliseconds = np.zeros((len(models), len(texts)))
    for column, text in enumerate(texts):
        for turn in range(len(models)):
            row = (column + turn) % len(models)
            began = clock()
            models[row]([text])
            milliseconds[row, column] = 1000 * (clock() - began)
    return [Latency(*np.percentile(row, [50, 95]).tolist()) for row in milliseconds]
