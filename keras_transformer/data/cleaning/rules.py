"""Assigns each pair its destination: a split, or the reason for which it is dropped.

Duplicates and overlap concern the whole corpus, so that takes two passes. The first leaves 17 bytes
for each pair, from which the assignments follow, and the second reads the text again.
"""

import hashlib
import itertools
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keras_transformer.config.settings import CleanSettings
from keras_transformer.data.cleaning.overlap import sentence_hash
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.rows import MalformedRow, Row
from keras_transformer.errors import InputError

SPLITS = ("train", "validation", "test")
REASONS = ("empty", "too_long", "length_ratio", "copy", "duplicate", "overlap", "malformed")
DESTINATIONS = SPLITS + REASONS
_TRAIN, _DUPLICATE, _OVERLAP = map(DESTINATIONS.index, ("train", "duplicate", "overlap"))
# Added to both lengths, so that "Yes." may be "Selbstverständlich."
RATIO_SLACK_BYTES = 10

Assignments: TypeAlias = NDArray[np.uint8]  # For each row of an input, an index into DESTINATIONS.


class Scan(NamedTuple):
    """What the first pass keeps of an input's rows."""

    assignments: Assignments  # By each row alone, before duplicates and overlap are known.
    sources: NDArray[np.uint64]
    pairs: NDArray[np.uint64]  # 0 for a row that is never a duplicate.


def scan(text: Input, cut: Sequence[str], settings: CleanSettings) -> Scan:
    """The first pass. Validation and test files lose only empty pairs, so BLEU stays comparable."""
    assignments, sources, pairs = array("B"), array("Q"), array("Q")
    cleaned, band = text.split == "train", int(text.settings.held_out_share * 2**64)
    cut = cut if text.gives_splits else ()
    for row in text.rows():
        source, target, _ = row
        destination, key = text.split, sentence_hash(source)
        if not (source and target):
            destination = "malformed" if isinstance(row, MalformedRow) else "empty"
        elif cleaned:
            # By the source alone, so that its other translations go with it.
            destination = reason_to_drop(source, target, settings) or (
                cut[key // band] if key < band * len(cut) else destination
            )
        assignments.append(DESTINATIONS.index(destination))
        sources.append(key)
        pairs.append(_pair_hash(text.corpus, source, target) if cleaned else 0)
    return Scan(*map(np.asarray, (assignments, sources, pairs)))


def assign(scans: Sequence[Scan], settings: CleanSettings) -> list[Assignments]:
    """Adds the reasons that concern the whole corpus. Of equal pairs, the first stays."""
    assignments, sources, pairs = map(np.concatenate, zip(*scans, strict=True))
    if "duplicate" in settings.drop:
        kept = np.flatnonzero((assignments < len(SPLITS)) & (pairs != 0))
        _, firsts = np.unique(pairs[kept], return_index=True)
        assignments[np.delete(kept, firsts)] = _DUPLICATE
    if "overlap" in settings.drop:
        held_out = sources[(assignments != _TRAIN) & (assignments < len(SPLITS))]
        assignments[(assignments == _TRAIN) & np.isin(sources, held_out)] = _OVERLAP
    return np.split(assignments, np.cumsum([len(each.assignments) for each in scans])[:-1])


def assigned_rows(text: Input, assignments: Assignments) -> Iterator[tuple[Row, str]]:
    """The second pass: each row, with its destination."""
    for index, row in itertools.zip_longest(assignments.tobytes(), text.rows()):
        if index is None or row is None:
            raise InputError(f"{text.paths[0]} changed while it was being read. Run again.")
        yield row, DESTINATIONS[index]


def count_assignments(assignments: Sequence[Assignments]) -> Counter[str]:
    counts = np.bincount(np.concatenate(assignments), minlength=len(DESTINATIONS))
    return +Counter(dict(zip(DESTINATIONS, counts.tolist(), strict=True)))


def ratio_length(text: str) -> int:
    """In bytes, scripts of few, dense characters come out about as long as the others."""
    return len(text.encode()) + RATIO_SLACK_BYTES


def reason_to_drop(source: str, target: str, settings: CleanSettings) -> str | None:
    if max(len(source), len(target)) > settings.max_characters:
        return "too_long"
    if "length_ratio" in settings.drop:
        shorter, longer = sorted(map(ratio_length, (source, target)))
        if longer > shorter * settings.max_length_ratio:
            return "length_ratio"
    if "copy" in settings.drop and source.lower() == target.lower():
        return "copy"
    return None


def _pair_hash(corpus: str, source: str, target: str) -> int:
    """A pair is a duplicate only within its corpus, which may be a weighted part of another."""
    digest = hashlib.blake2b(f"{corpus}\n{source}\n{target}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")
