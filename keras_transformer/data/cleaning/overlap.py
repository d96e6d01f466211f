"""Which sentences a model was trained on, as hashes, so that a later gate can tell."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keras_transformer.errors import InputError

SEEN_FILE = "training_sources.npy"


def sentence_hash(sentence: str) -> int:
    """64 bits. Case and white space do not count. Stored files and users' splits depend on it."""
    key = "".join(sentence.lower().split()).encode()
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), "little")


def hash_sentences(sentences: Iterable[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(sentence_hash, sentences), np.uint64)


def write_seen(sentences: Iterable[str], path: Path, inherited: Path | None = None) -> None:
    """`inherited` is the file of the model that training started from."""
    hashes = hash_sentences(sentences)
    earlier = _read(inherited) if inherited and inherited.exists() else hashes[:0]
    np.save(path, np.union1d(hashes, earlier))


def count_seen(sentences: Iterable[str], path: Path) -> int:
    return int(np.isin(hash_sentences(sentences), _read(path)).sum())


def _read(path: Path) -> NDArray[np.uint64]:
    try:
        return np.asarray(np.load(path), np.uint64)
    except (ValueError, EOFError):
        raise InputError(f"{path} is damaged.") from None
