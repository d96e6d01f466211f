"""Cutting strings in a graph. A pattern marks the places with NUL, which no row holds."""

from typing import NamedTuple

import tensorflow as tf

CUT = "\0"
# For RE2's character classes, whose \s is ASCII only.
LINE_BREAKS = r"\n\r\x0b\x0c\x1c-\x1e\x{85}\x{2028}\x{2029}"
SPACES = rf"\t\pZ{LINE_BREAKS}"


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


def join(text: tf.Tensor, owner: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """The parts of each of `count` strings, put together again."""
    return tf.strings.unsorted_segment_join(text, owner, count)


def contains(text: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(text, f"(?s).*(?:{pattern}).*")


def occurrences(text: tf.Tensor, character: str) -> tf.Tensor:
    """Of an ASCII character that has no meaning in a regular expression."""
    return tf.strings.length(text) - tf.strings.length(
        tf.strings.regex_replace(text, character, "")
    )


def strip(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(text, f"^[{SPACES}]+|[{SPACES}]+$", "")


def single_spaced(text: tf.Tensor) -> tf.Tensor:
    return strip(tf.strings.regex_replace(text, f"[{SPACES}]+", " "))
