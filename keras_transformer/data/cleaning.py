"""Decides each pair's fate: its split, or why it is dropped.

Duplicates and overlap concern the whole corpus, so that takes two passes. The first leaves 17 bytes
for each pair, from which the fates follow, and the second reads the text again.
"""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keras_transformer.config.settings import CleanSettings
from keras_transformer.data.inputs import Input
from keras_transformer.data.readers.row import MalformedRow, Row
from keras_transformer.data.seen import sentence_hash
from keras_transformer.errors import InputError

SPLITS = ("train", "validation", "test")
REASONS = ("empty", "too_long", "length_ratio", "copy", "duplicate", "overlap", "malformed")
FATES = SPLITS + REASONS
_TRAIN, _DUPLICATE, _OVERLAP = map(FATES.index, ("train", "duplicate", "overlap"))
# Added to both lengths, so that "Yes." may be "Selbstverständlich."
RATIO_SLACK_BYTES = 10

Fates: TypeAlias = NDArray[np.uint8]  # For each row of an input, an index into FATES.


class Survey(NamedTuple):
    """What the first pass keeps of an input's rows."""

    fates: Fates  # As far as a row can tell by itself.
    sources: NDArray[np.uint64]
    pairs: NDArray[np.uint64]  # 0 for a row that is never a duplicate.


def survey(text: Input, cut: Sequence[str], settings: CleanSettings) -> Survey:
    """Files of validation and test pairs lose only the empty ones, so their BLEU is comparable."""
    fates, sources, pairs = array("B"), array("Q"), array("Q")
    cleaned, band = text.split == "train", int(text.settings.held_out_share * 2**64)
    for row in text.rows():
        source, target, _ = row
        fate, key = text.split, sentence_hash(source)
        if not (source and target):
            fate = "malformed" if isinstance(row, MalformedRow) else "empty"
        elif cleaned:
            # By the source alone, so that its other translations go with it.
            fate = _flaw(source, target, settings) or (
                cut[key // band] if key < band * len(cut) else fate
            )
        fates.append(FATES.index(fate))
        sources.append(key)
        pairs.append(_pair_hash(source, target) if cleaned else 0)
    return Survey(*map(np.asarray, (fates, sources, pairs)))


def decide(surveys: Sequence[Survey], settings: CleanSettings) -> list[Fates]:
    """Of equal pairs, the first stays."""
    fates, sources, pairs = map(np.concatenate, zip(*surveys, strict=True))
    if "duplicate" in settings.drop:
        kept = np.flatnonzero((fates < len(SPLITS)) & (pairs != 0))
        _, firsts = np.unique(pairs[kept], return_index=True)
        fates[np.delete(kept, firsts)] = _DUPLICATE
    if "overlap" in settings.drop:
        held_out = sources[(fates != _TRAIN) & (fates < len(SPLITS))]
        fates[(fates == _TRAIN) & np.isin(sources, held_out)] = _OVERLAP
    return np.split(fates, np.cumsum([len(each.fates) for each in surveys])[:-1])


def rows_with_fates(text: Input, fates: Fates) -> Iterator[tuple[Row, str]]:
    rows, count = text.rows(), 0
    for count, (fate, row) in enumerate(zip(fates.tobytes(), rows, strict=False), start=1):  # noqa: B007
        yield row, FATES[fate]
    if count < len(fates) or next(rows, None):
        raise InputError(f"{text.paths[0]} changed while it was being read. Run again.")


def count_fates(fates: Sequence[Fates]) -> Counter[str]:
    counts = np.bincount(np.concatenate(fates), minlength=len(FATES))
    return +Counter(dict(zip(FATES, counts.tolist(), strict=True)))


def ratio_length(text: str) -> int:
    """In bytes, scripts of few, dense characters come out about as long as the others."""
    return len(text.encode()) + RATIO_SLACK_BYTES


def _flaw(source: str, target: str, settings: CleanSettings) -> str | None:
    if max(len(source), len(target)) > settings.max_characters:
        return "too_long"
    if "length_ratio" in settings.drop:
        shorter, longer = sorted(map(ratio_length, (source, target)))
        if longer > shorter * settings.max_length_ratio:
            return "length_ratio"
    if "copy" in settings.drop and source.lower() == target.lower():
        return "copy"
    return None


def _pair_hash(source: str, target: str) -> int:
    digest = hashlib.blake2b(f"{source}\n{target}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")
