"""Cutting strings in a graph. A pattern marks the places with NUL, which no row holds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

CUT = "\0"
STRINGS, INTEGERS, BOOLEANS = (
    tf.TensorSpec([None], each) for each in (tf.string, tf.int32, tf.bool)
)
# For RE2's character classes, whose \s is ASCII only.
LINE_BREAKS = r"\n\r\x0b\x0c\x1c-\x1e\x{85}\x{2028}\x{2029}"
SPACES = rf"\t\pZ{LINE_BREAKS}"
# Scripts that put no space around a word, and a character of a word in any other.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\x{30fc}"
WORD = rf"(?:[^\PL{UNSPACED}]|[\pN\pM])"


class Parts(NamedTuple):
    """What the strings of a vector were cut into, in order."""

    text: tf.Tensor  # [parts]
    owner: tf.Tensor  # [parts], the string that each came from
    place: tf.Tensor  # [parts], its number within that string

    def is_odd(self) -> tf.Tensor:
        """With a cut before and after each match, these are the matches."""
        return self.place % 2 == 1


def cut(marked: tf.Tensor) -> Parts:
    parts = tf.raw_ops.StringSplitV2(input=marked, sep=CUT)
    owner, place = tf.unstack(tf.cast(parts.indices, tf.int32), 2, axis=1)
    return Parts(parts.values, owner, place)


def cut_around(text: tf.Tensor, pattern: str) -> Parts:
    """The odd parts are the matches."""
    return cut(tf.strings.regex_replace(text, pattern, rf"{CUT}\0{CUT}"))


def words_and_signs(text: tf.Tensor) -> Parts:
    """The odd parts are words, and any other characters but spaces, one by one."""
    return cut_around(text, rf"{WORD}+|[^\t\p{{Zs}}]")


def join(text: tf.Tensor, owner: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """The parts of each of `count` strings, put together again."""
    return tf.strings.unsorted_segment_join(text, owner, count)


def contains(text: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(text, f"(?s).*(?:{pattern}).*")


def occurrences(text: tf.Tensor, characters: str) -> tf.Tensor:
    """Of any of these ASCII characters."""
    return tf.strings.length(tf.strings.regex_replace(text, f"[^{characters}]+", ""))


def positions(mask: tf.Tensor) -> tf.Tensor:
    """Where a boolean vector is true."""
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def any_of(mask: tf.Tensor, owner: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """For each of `count` owners, whether `mask` is true for one of its entries."""
    return tf.math.unsorted_segment_sum(tf.cast(mask, tf.int32), owner, count) > 0


def repeats(counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each index as often as its count, and the number of each repeat."""
    ends = tf.cumsum(counts)
    places = tf.range(tf.reduce_sum(counts))
    index = tf.searchsorted(ends, places, side="right")
    return index, places - tf.gather(ends - counts, index)


def strip(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(text, f"^[{SPACES}]+|[{SPACES}]+$", "")


def single_spaced(text: tf.Tensor) -> tf.Tensor:
    return strip(tf.strings.regex_replace(text, f"[{SPACES}]+", " "))


def without_double_spaces(text: tf.Tensor) -> tf.Tensor:
    """As `single_spaced`, but a space of another kind stays, such as a no-break space."""
    text = tf.strings.regex_replace(text, rf"[{SPACES}]*([^\P{{Zs}} ])[{SPACES}]*", r"\1")
    return strip(tf.strings.regex_replace(text, rf"[ \t{LINE_BREAKS}]+", " "))


def subgraph(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """Traced once, however many signatures call it."""
    traced: Callable[..., Any] = tf.function(function, input_signature=specs, autograph=False)
    return traced
