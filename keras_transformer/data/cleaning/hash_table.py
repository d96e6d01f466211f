"""A table from hashes to numbers, which looks up a whole array at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keras_transformer.data.cleaning.words import Floats, Hashes, Indices, buckets


class HashTable:
    """Entries are sorted by their hash. Entry 0 is always there, and has the hash 0."""

    def __init__(self, keys: Hashes, values: Floats) -> None:
        self.keys, self.values = keys, values.astype(np.float32)
        # Where each bucket's keys start, which is several times as quick as a binary search.
        self._bits = len(keys).bit_length() + 1
        starts = np.searchsorted(buckets(keys, self._bits), np.arange(2**self._bits))
        self._starts = starts.astype(np.int32)

    @classmethod
    def count(cls, hashes: Sequence[Hashes], at_least: int) -> "HashTable":
        """How often each hash occurs, of those that occur `at_least` times."""
        joined = np.concatenate([np.zeros(at_least, np.uint64), *hashes])
        joined.sort()
        repeats = joined[at_least - 1 :] == joined[: len(joined) - at_least + 1]
        keys, counts = np.unique(joined[at_least - 1 :][repeats], return_counts=True)
        return cls(keys, counts + at_least - 1.0)

    def without_rare(self, at_least: float) -> "HashTable":
        kept = (self.values >= at_least) | (self.keys == 0)
        return HashTable(self.keys[kept], self.values[kept])

    def find(self, hashes: Hashes) -> tuple[Indices, NDArray[np.int32]]:
        """Which of the hashes are in the table, and their entries."""
        entries = self._starts.take(buckets(hashes, self._bits))
        keys = self.keys.take(entries, mode="clip")
        behind = np.flatnonzero(keys < hashes)
        while len(behind := behind[entries[behind] + 1 < len(self.keys)]):
            entries[behind] += 1
            keys[behind] = self.keys[entries[behind]]
            behind = behind[keys[behind] < hashes[behind]]
        found = np.flatnonzero(keys == hashes)
        return found, entries[found]

    def get(self, hashes: Hashes) -> Floats:
        values = np.zeros(len(hashes), np.float32)
        found, entries = self.find(hashes)
        values[found] = self.values[entries]
        return values
