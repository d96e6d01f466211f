"""Sentences in any script as arrays of hashed words, for the models that judge pairs.

All is done on the code points of a whole batch, so no Python runs for each word.
"""

import functools
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Hashes: TypeAlias = NDArray[np.uint64]
Indices: TypeAlias = NDArray[np.intp]
Floats: TypeAlias = NDArray[np.floating[Any]]

BATCH_SENTENCES = 256  # Few enough for their arrays to stay in the cache.

# A word is a run of characters of one kind. From SYMBOL on, each character starts a word.
SPACE, LETTER, DIGIT, HANGUL, KATAKANA, SYMBOL, HIRAGANA, HAN, UNSPACED = range(9)
_KINDS_BY_NAME = {
    "HANGUL": HANGUL,
    "KATAKANA": KATAKANA,
    "HIRAGANA": HIRAGANA,
    "CJK": HAN,
    **dict.fromkeys(("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"), UNSPACED),
}
# How many characters make the stem, for each kind.
_STEM_LENGTHS = np.array([0, 5, 5, 2, 3, 1, 1, 1, 3])
_CODE_POINTS = 0x20000  # Later ones are rare ideographs, and count as one symbol.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Words(NamedTuple):
    """Each array except `counts` has an element for each word."""

    counts: Indices  # Of the words in each sentence.
    sentences: Indices  # The number of the word's sentence.
    kinds: NDArray[np.uint8]
    stems: Hashes  # Of its first characters, without case and accents.
    endings: Hashes  # Of its last two.
    capitalized: NDArray[np.bool_]
    spaced: NDArray[np.bool_]  # Whether a space comes before it.


def split_words(sentences: Sequence[str]) -> Words:
    padding = " " * int(_STEM_LENGTHS.max())
    text = f" {' '.join(sentences)}{padding}".encode("utf-32-le", "surrogatepass")
    codes = np.minimum(np.frombuffer(text, np.uint32), _CODE_POINTS - 1)
    kind_of, folded, is_upper = _character_tables()
    kinds = kind_of.take(codes)
    edges = 1 + np.flatnonzero((kinds[1:] != kinds[:-1]) | (kinds[1:] >= SYMBOL))
    is_word = kinds[edges[:-1]] != SPACE
    starts, ends = edges[:-1][is_word], edges[1:][is_word]
    word_kinds = kinds[starts]

    stems, in_stem = np.zeros(len(starts), np.uint64), np.ones(len(starts), bool)
    stem_lengths = _STEM_LENGTHS[word_kinds]
    for offset in range(len(padding)):
        in_stem &= (offset < stem_lengths) & (kinds[starts + offset] == word_kinds)
        stems = stems * _MIXER + folded[codes[starts + offset]] * in_stem
    stems = combine(stems, stems)
    endings = combine(folded[codes[ends - 1]], folded[codes[ends - 2]] * (ends - starts > 1))

    sentence_ends = np.cumsum([len(sentence) + 1 for sentence in sentences])
    counts = np.diff(np.searchsorted(starts, sentence_ends), prepend=0)
    numbers = np.repeat(np.arange(len(sentences)), counts)
    spaced = kinds[starts - 1] == SPACE
    return Words(counts, numbers, word_kinds, stems, endings, is_upper[codes[starts]], spaced)


def combine(first: Hashes, second: Hashes) -> Hashes:
    """A hash of two, whose high bits are well mixed."""
    mixed = (first * _MIXER + second + np.uint64(1)) * _MIXER
    return np.asarray((mixed ^ (mixed >> np.uint64(32))) * _MIXER)


def buckets(hashes: Hashes, bits: int) -> Indices:
    """The top bits of each hash, as an index."""
    return (hashes >> np.uint64(64 - bits)).view(np.intp)


@functools.cache
def _character_tables() -> tuple[NDArray[np.uint8], Hashes, NDArray[np.bool_]]:
    """By code point: its kind, its form without case and accent, and whether it is a capital."""
    characters = list(map(chr, range(_CODE_POINTS)))
    return (
        np.array(list(map(_kind, characters)), np.uint8),
        np.array(list(map(_fold, characters)), np.uint64),
        np.array(list(map(str.isupper, characters))),
    )


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] in "LM":
        name = unicodedata.name(character, "").removeprefix("HALFWIDTH ")
        return _KINDS_BY_NAME.get(name.partition(" ")[0].partition("-")[0], LETTER)
    if category == "Nd":
        return DIGIT
    return SPACE if category[0] == "Z" or category in ("Cc", "Cf") else SYMBOL


def _fold(character: str) -> int:
    if character.isdecimal():
        return ord("0") + int(character)
    if character.lower() != character.upper():
        return ord(unicodedata.normalize("NFKD", character)[0].lower()[0])
    return ord(unicodedata.normalize("NFKC", character)[0])
