"""The first pass over a corpus, and the comparisons of its rows with each other.

Duplicates and overlap concern the whole corpus. So the first pass keeps hashes of each row, from
which the assignments follow, and the second reads the text again. A comparison needs only the rows
that share a hash, so Beam can distribute them by it.
"""

import hashlib
import heapq
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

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
from keras_transformer.data.cleaning.overlap import near_copy_hash
from keras_transformer.data.cleaning.rules import DESTINATIONS, destination_by_rules
from keras_transformer.data.cleaning.splits import (
    Scan,
    choose_fill_candidates,
    drop_overlap,
    fill_validation,
    held_out_groups,
    is_kept,
    keep_groups_together,
)
from keras_transformer.data.reading.corpus_files import CorpusFiles, Input
from keras_transformer.data.reading.rows import Row

_BATCH_ROWS = 5000  # The filters are quickest on thousands at once.
_RUN_ROWS = 8  # Consecutive rows are sampled, so that the filters can learn line offsets.
_INDEX = {destination: index for index, destination in enumerate(DESTINATIONS)}
_NEVER_A_DUPLICATE = 0  # In place of a hash.
# The columns of a `Scan`. It also has hashes: `source_group`, `pair` and, if needed, `near_pair`
# and `source`. With the last comes `span`, in which a row that is in none counts as the oldest.
_RESULT_COLUMNS = [
    ("range", np.uint32),  # The number of the row's range or input.
    ("row", np.uint32),  # The row's number within that.
    ("destination", np.uint8),  # An index into DESTINATIONS.
]
_SPLIT_COLUMNS = [
    ("gives_splits", np.bool_),  # Whether the row may be held out.
    ("fill_bucket", np.uint8),  # See `choose_fill_candidates`.
]
# A column to group rows by, and a function that sets the destinations within whole groups.
Comparison: TypeAlias = tuple[str, Callable[[Scan], None]]


@dataclass(frozen=True)
class Cleaner:
    """All that a worker needs to know to clean a part of a corpus."""

    settings: CleanSettings
    cut: tuple[str, ...]  # The splits that have no files, and are cut from the training pairs.
    filters: Filters
    judged: NDArray[np.uint64]  # The `near_copy_hash` of each source in the gate's test sets.
    min_sentences: int
    has_spans: bool

    @classmethod
    def of(
        cls,
        files: CorpusFiles,
        settings: CleanSettings,
        judged: Iterable[tuple[str, str]],
        min_sentences: int,
    ) -> "Cleaner":
        """If `clean.drop` names a filter, this reads the training inputs to learn it.

        `judged` are the pairs that the gate judges by beside the validation split, which is filled
        up to `min_sentences`.
        """
        filters = Filters()
        if set(settings.drop) & set(FILTER_REASONS):
            data, sample = files.inputs[0].settings, _sample(files, settings)
            filters = Filters.learn(sample, data.source, data.target, settings.drop)
        hashes = np.fromiter((near_copy_hash(source) for source, _ in judged), np.uint64)
        has_spans = any(text.span is not None for text in files.inputs)
        return cls(settings, files.cut, filters, hashes, min_sentences, has_spans)

    def scan(self, number: int, text: Input) -> Scan:
        """Judges each row alone. `number` is the place of `text` among all that are scanned."""
        scan = np.concatenate(
            [self._empty_scan(0)]
            + [self._scan_batch(rows, text) for rows in chunked(text.rows(), _BATCH_ROWS)]
        )
        scan["range"], scan["row"] = number, np.arange(len(scan))
        return scan

    def comparisons(self) -> list[Comparison]:
        """To be made in this order. Pairs that are alike have sources that are alike."""
        return [("source_group", self._compare_near_copies), ("fill_bucket", self._finish_splits)]

    def _compare_near_copies(self, scan: Scan) -> None:
        if self.has_spans:
            scan["destination"][_is_corrected_later(scan)] = _INDEX["replaced"]
        for reason, column in (("duplicate", "pair"), ("near_duplicate", "near_pair")):
            if reason in self.settings.drop:
                scan["destination"][_is_repeat(scan[column], is_kept(scan))] = _INDEX[reason]
        keep_groups_together(scan)
        choose_fill_candidates(scan, self.min_sentences)

    def _finish_splits(self, scan: Scan) -> None:
        fill_validation(scan, self.min_sentences)
        drop_overlap(scan, self.judged)
        if "overlap" in self.settings.drop:
            drop_overlap(scan, held_out_groups(scan))

    def _empty_scan(self, rows: int) -> Scan:
        hashes = ["source_group", "pair", *(["source", "span"] if self.has_spans else [])]
        if "near_duplicate" in self.settings.drop:
            hashes.append("near_pair")
        return np.zeros(
            rows, _RESULT_COLUMNS + _SPLIT_COLUMNS + [(name, np.uint64) for name in hashes]
        )

    def _scan_batch(self, rows: Sequence[Row], text: Input) -> Scan:
        scan = self._empty_scan(len(rows))
        scan["source_group"] = [near_copy_hash(row.source) for row in rows]
        scan["destination"] = [
            _INDEX[destination_by_rules(row, text, self.cut, self.settings)] for row in rows
        ]
        if text.split != "train":
            return scan
        scan["gives_splits"] = text.gives_splits
        if self.has_spans:
            scan["source"] = [_hash("", row.source) for row in rows]
            scan["span"] = 0 if text.span is None else text.span + 1
        if "near_duplicate" in self.settings.drop:
            keys = (near_duplicate_key(row.source, row.target) for row in rows)
            scan["near_pair"] = [_hash(text.corpus, key) for key in keys]
        scan["pair"] = [_hash(text.corpus, f"{source}\n{target}") for source, target, _ in rows]
        if set(self.settings.drop) & set(FILTER_REASONS):
            kept = np.flatnonzero(is_kept(scan)).tolist()
            reasons = self.filters.reasons([rows[index][:2] for index in kept])
            for index, reason in zip(kept, reasons, strict=True):
                if reason:
                    scan["destination"][index] = _INDEX[reason]
        return scan


def without_hashes(scan: Scan) -> Scan:
    return np.array(scan[[name for name, _ in _RESULT_COLUMNS]], _RESULT_COLUMNS)


def in_corpus_order(scans: Iterable[Scan]) -> Scan:
    scan = np.concatenate(list(scans))
    return np.asarray(scan[np.lexsort((scan["row"], scan["range"]))])


def _is_repeat(hashes: NDArray[np.uint64], among: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Of equal hashes among some rows, all but the first."""
    is_repeat = among & (hashes != _NEVER_A_DUPLICATE)
    rows = np.flatnonzero(is_repeat)
    _, firsts = np.unique(hashes[rows], return_index=True)
    is_repeat[rows[firsts]] = False
    return np.asarray(is_repeat)


def _is_corrected_later(scan: Scan) -> NDArray[np.bool_]:
    """The rows whose source comes again later, in a span. Validation files' rows have no hash."""
    _, source = np.unique(scan["source"], return_inverse=True)
    order = np.argsort(scan["span"], kind="stable").argsort() + 1
    latest = np.zeros(len(scan), order.dtype)
    np.maximum.at(latest, source, order * (is_kept(scan) & (scan["span"] > 0)))
    return np.asarray(is_kept(scan) & (order < latest[source]))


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
        if destination_by_rules(row, text, files.cut, settings) == "train"
    ]
