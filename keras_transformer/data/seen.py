"""Which sentences a model was trained on, as hashes, so that a later gate can tell."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keras_transformer.errors import InputError

SEEN_FILE = "training_sources.npy"


def hash_sentences(sentences: Iterable[str]) -> NDArray[np.uint64]:
    """Case and white space do not count."""
    keys = ("".join(sentence.lower().split()).encode() for sentence in sentences)
    digests = (hashlib.blake2b(key, digest_size=8).digest() for key in keys)
    return np.fromiter((int.from_bytes(digest, "little") for digest in digests), np.uint64)


def write_seen(sentences: Iterable[str], path: Path) -> None:
    np.save(path, np.unique(hash_sentences(sentences)))


def count_seen(sentences: Iterable[str], path: Path) -> int:
    try:
        seen = np.load(path)
    except (ValueError, EOFError):
        raise InputError(f"{path} is damaged.") from None
    return int(np.isin(hash_sentences(sentences), seen).sum())
