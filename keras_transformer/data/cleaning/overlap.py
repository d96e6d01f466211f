"""Hashes of sentences, to find overlap between splits or with what a model was trained on."""

import hashlib
import unicodedata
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


class _LettersOnly(dict[int, int | None]):
    """A table for `str.translate`. Marks stay, since they are the vowels of many scripts."""

    def __missing__(self, code: int) -> int | None:
        self[code] = code if unicodedata.category(chr(code))[0] in "LM" else None
        return self[code]


_LETTERS_ONLY = _LettersOnly()


def letters_of(sentence: str) -> str:
    """Its letters without case, or the whole sentence if it has none."""
    return unicodedata.normalize("NFKC", sentence).casefold().translate(_LETTERS_ONLY) or sentence


def near_copy_hash(sentence: str) -> int:
    """The same for sentences that differ only in case, spaces, punctuation and numbers."""
    return sentence_hash(letters_of(sentence))


def hash_sentences(sentences: Iterable[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(sentence_hash, sentences), np.uint64)


def write_seen(sentences: Iterable[str], path: Path, inherited: Path | None = None) -> None:
    """`inherited` is the file of the model that training started from."""
    hashes = hash_sentences(sentences)
    earlier = _read(inherited) if inherited else hashes[:0]
    np.save(path, np.union1d(hashes, earlier))


def are_seen(sentences: Iterable[str], path: Path) -> list[bool]:
    return list(np.isin(hash_sentences(sentences), _read(path)).tolist())


def _read(path: Path) -> NDArray[np.uint64]:
    try:
        return np.asarray(np.load(path), np.uint64)
    except (ValueError, EOFError):
        raise InputError(f"{path} is damaged.") from None
