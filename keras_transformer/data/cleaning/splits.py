"""Keeps the splits apart, and the validation split large enough, by comparing sources' hashes.

Sources that differ only in case, spaces, punctuation and numbers are near copies, and form a group.
Each function gets whole groups, in the corpus's order, and changes their destinations in place.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keras_transformer.data.cleaning.rules import DESTINATIONS, SPLITS

# A structured array with a record for each row. `scan.py` lists its columns.
Scan: TypeAlias = NDArray[Any]

HASH_BUCKETS = 64  # Beam distributes rows by the remainder of a hash.
# If the validation split cannot be filled, an empty one still gets one group in so many.
_FALLBACK_ONE_IN = 10
_CANDIDATES_BUCKET = 0
_TRAIN, _VALIDATION, _OVERLAP = map(DESTINATIONS.index, ("train", "validation", "overlap"))


def is_kept(scan: Scan) -> NDArray[np.bool_]:
    return scan["destination"] < len(SPLITS)


def keep_groups_together(scan: Scan) -> None:
    """Where the splits are cut from the training pairs, a group goes to its first row's split."""
    rows = np.flatnonzero(is_kept(scan) & scan["gives_splits"])
    _, first, group = np.unique(scan["source_group"][rows], return_index=True, return_inverse=True)
    scan["destination"][rows] = scan["destination"][rows[first]][group]


def held_out_groups(scan: Scan) -> NDArray[np.uint64]:
    return np.asarray(scan["source_group"][is_kept(scan) & (scan["destination"] != _TRAIN)])


def drop_overlap(scan: Scan, groups: NDArray[np.uint64]) -> None:
    is_training = scan["destination"] == _TRAIN
    scan["destination"][is_training & np.isin(scan["source_group"], groups)] = _OVERLAP


def choose_fill_candidates(scan: Scan, min_sentences: int) -> None:
    """Sets `fill_bucket` so that one bucket gets all that `fill_validation` needs of these rows."""
    sources = scan["source_group"]
    needed = [sources[scan["destination"] == _VALIDATION], _spare_groups(scan)[: 2 * min_sentences]]
    others = 1 + sources % np.uint64(HASH_BUCKETS - 1)
    scan["fill_bucket"] = np.where(
        np.isin(sources, np.concatenate(needed)), _CANDIDATES_BUCKET, others
    )


def fill_validation(scan: Scan, min_sentences: int) -> None:
    """Moves groups from training until validation has that many, if training keeps as many."""
    candidates = scan[scan["fill_bucket"] == _CANDIDATES_BUCKET]
    held_out = np.unique(candidates["source_group"][candidates["destination"] == _VALIDATION])
    missing, spare = min_sentences - len(held_out), _spare_groups(candidates)
    if missing > len(spare) // 2:
        missing = 0 if len(held_out) else len(spare) // _FALLBACK_ONE_IN
    chosen = np.isin(scan["source_group"], spare[: max(missing, 0)]) & scan["gives_splits"]
    scan["destination"][chosen & (scan["destination"] == _TRAIN)] = _VALIDATION


def _spare_groups(scan: Scan) -> NDArray[np.uint64]:
    """The groups that training could give up: the smallest first, and then by their hash."""
    is_training = scan["destination"] == _TRAIN
    groups, sizes = np.unique(
        scan["source_group"][is_training & scan["gives_splits"]], return_counts=True
    )
    groups = groups[np.argsort(sizes, kind="stable")]
    return np.asarray(groups[~np.isin(groups, held_out_groups(scan))])
