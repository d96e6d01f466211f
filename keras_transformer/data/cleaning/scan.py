"""The first pass over a corpus, and the comparisons of its rows with each other.

Duplicates and overlap concern the whole corpus. So the first pass keeps hashes of each row, from
which the assignments follow, and the second reads the text again. A comparison needs only the rows
that share a hash, so Beam can deal them out by it.
"""

import functools
import hashlib
import heapq
import random
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from keras_transformer.config.settings import CleanSettings
from keras_transformer.data.cleaning.filters import (
    FILTER_REASONS,
    SAMPLE_PAIRS,
    Filters,
    near_duplicate_key,
)
from keras_transformer.data.cleaning.overlap import sentence_hash
from keras_transformer.data.cleaning.rules import DESTINATIONS, SPLITS, destination_by_rules
from keras_transformer.data.reading.corpus_files import CorpusFiles, Input
from keras_transformer.data.reading.rows import Row

_BATCH_ROWS = 5000  # The filters are quickest on thousands at once.
_RUN_ROWS = 8  # The filters learn from neighbours what a pair that is off by a line looks like.
_INDEX = {destination: index for index, destination in enumerate(DESTINATIONS)}
_NEVER_A_DUPLICATE = 0  # In place of a hash.
_PLACE = [("range", np.uint32), ("row", np.uint32), ("destination", np.uint8)]

# A record for each row: the number of its range or input, its own number in that, an index into
# DESTINATIONS, and the hashes `source`, `pair` and, if they are asked for, `near_pair` and
# `near_pair_in_corpus`.
Scan: TypeAlias = NDArray[Any]
# A hash, and what sets the destinations of rows that are alike in it, given in the corpus's order.
Comparison: TypeAlias = tuple[str, Callable[[Scan], None]]


@dataclass(frozen=True)
class Cleaner:
    """All that a worker needs to know to clean a part of a corpus."""

    settings: CleanSettings
    cut: tuple[str, ...]
    filters: Filters

    @classmethod
    def of(cls, files: CorpusFiles, settings: CleanSettings) -> "Cleaner":
        """If `clean.drop` names a filter, this reads the training inputs to learn it."""
        filters = Filters()
        if set(settings.drop) & set(FILTER_REASONS):
            data, sample = files.inputs[0].settings, _sample(files, settings)
            filters = Filters.learn(sample, data.source, data.target, settings.drop)
        return cls(settings, files.cut, filters)

    def scan(self, number: int, text: Input) -> Scan:
        """Judges each row alone. `number` is the place of `text` among all that are scanned."""
        scan = np.concatenate(
            [self._blank(0)]
            + [self._scan_batch(rows, text) for rows in chunked(text.rows(), _BATCH_ROWS)]
        )
        scan["range"], scan["row"] = number, np.arange(len(scan))
        return scan

    def comparisons(self) -> list[Comparison]:
        """To be made in this order. Equal pairs have equal sources, so those two share a step."""
        drop = self.settings.drop
        exact: Comparison = "source", functools.partial(_mark_duplicates_and_overlap, drop=drop)
        near: Comparison = "near_pair", functools.partial(_mark_near_duplicates, drop=drop)
        return [exact, near] if "near_duplicate" in drop else [exact]

    def _blank(self, rows: int) -> Scan:
        hashes = ["source", "pair"]
        if "near_duplicate" in self.settings.drop:
            hashes += ["near_pair", "near_pair_in_corpus"]
        return np.zeros(rows, _PLACE + [(name, np.uint64) for name in hashes])

    def _scan_batch(self, rows: Sequence[Row], text: Input) -> Scan:
        scan = self._blank(len(rows))
        scan["source"] = sources = [sentence_hash(row.source) for row in rows]
        scan["destination"] = [
            _INDEX[destination_by_rules(row, source, text, self.cut, self.settings)]
            for row, source in zip(rows, sources, strict=True)
        ]
        if "near_duplicate" in self.settings.drop:
            keys = [near_duplicate_key(row.source, row.target) for row in rows]
            scan["near_pair"] = [_hash("", key) for key in keys]
            if text.split == "train":
                scan["near_pair_in_corpus"] = scan["near_pair"] ^ np.uint64(_hash(text.corpus, ""))
        if text.split != "train":
            return scan
        scan["pair"] = [_hash(text.corpus, f"{source}\n{target}") for source, target, _ in rows]
        if set(self.settings.drop) & set(FILTER_REASONS):
            kept = np.flatnonzero(_is_kept(scan)).tolist()
            reasons = self.filters.reasons([rows[index][:2] for index in kept])
            for index, reason in zip(kept, reasons, strict=True):
                if reason:
                    scan["destination"][index] = _INDEX[reason]
        return scan


def without_hashes(scan: Scan) -> Scan:
    return np.array(scan[[name for name, _ in _PLACE]], _PLACE)


def in_corpus_order(scans: Iterable[Scan]) -> Scan:
    scan = np.concatenate(list(scans))
    return np.asarray(scan[np.lexsort((scan["row"], scan["range"]))])


def _mark_duplicates_and_overlap(scan: Scan, drop: Collection[str]) -> None:
    destinations = scan["destination"]
    if "duplicate" in drop:
        destinations[_is_repeat(scan["pair"], among=_is_kept(scan))] = _INDEX["duplicate"]
    if "overlap" in drop:
        _mark_overlap(scan, "source")


def _mark_near_duplicates(scan: Scan, drop: Collection[str]) -> None:
    """A pair that overlaps counts as the first of its kind, so that its variants go too."""
    destinations, is_kept = scan["destination"], _is_kept(scan)
    among = is_kept | (destinations == _INDEX["overlap"])
    is_repeat = _is_repeat(scan["near_pair_in_corpus"], among)
    destinations[is_kept & is_repeat] = _INDEX["near_duplicate"]
    if "overlap" in drop:
        _mark_overlap(scan, "near_pair")


def _mark_overlap(scan: Scan, by: str) -> None:
    is_training = scan["destination"] == _INDEX["train"]
    held_out = scan[by][_is_kept(scan) & ~is_training]
    scan["destination"][is_training & np.isin(scan[by], held_out)] = _INDEX["overlap"]


def _is_kept(scan: Scan) -> NDArray[np.bool_]:
    return scan["destination"] < len(SPLITS)


def _is_repeat(hashes: NDArray[np.uint64], among: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Of equal hashes among some rows, all but the first."""
    is_repeat = among & (hashes != _NEVER_A_DUPLICATE)
    rows = np.flatnonzero(is_repeat)
    _, firsts = np.unique(hashes[rows], return_index=True)
    is_repeat[rows[firsts]] = False
    return np.asarray(is_repeat)


def _hash(corpus: str, key: str) -> int:
    """A pair is a duplicate only within its corpus, which may be a weighted part of another."""
    digest = hashlib.blake2b(f"{corpus}\n{key}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def _sample(files: CorpusFiles, settings: CleanSettings) -> list[tuple[str, str]]:
    """Random runs of the pairs that the rules leave for training, in the corpus's order."""
    draw = random.Random(0).random
    runs = (
        (text, rows)
        for text in files.inputs
        if text.split == "train"
        for rows in chunked(text.rows(), _RUN_ROWS)
    )
    drawn = heapq.nlargest(SAMPLE_PAIRS // _RUN_ROWS, enumerate(runs), key=lambda _: draw())
    return [
        (row.source, row.target)
        for _, (text, rows) in sorted(drawn)
        for row in rows
        if destination_by_rules(row, sentence_hash(row.source), text, files.cut, settings)
        == "train"
    ]
