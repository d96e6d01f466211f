"""String ops for TensorFlow graphs, on vectors of strings.

TensorFlow has no split by regex. So a regex inserts NUL, which no input row contains, at each split
point, and the string is then split at NUL.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

SEPARATOR = "\0"
STRINGS_SPEC = tf.TensorSpec([None], tf.string)
# For RE2's character classes, whose \s is ASCII only.
LINE_BREAKS = r"\n\r\x0b\x0c\x1c-\x1e\x{85}\x{2028}\x{2029}"
SPACES = rf"\t\pZ{LINE_BREAKS}"
# Scripts that put no spaces between words, and one character of a word in any other script.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\x{30fc}"
WORD_CHAR = rf"(?:[^\PL{UNSPACED}]|[\pN\pM])"


class Parts(NamedTuple):
    """The substrings that a vector of strings was split into, flattened in order."""

    text: tf.Tensor  # [parts]
    text_index: tf.Tensor  # [parts], the index of the string that each part came from
    part_index: tf.Tensor  # [parts], the index of each part within that string

    def is_match(self) -> tf.Tensor:
        """Splitting before and after each match puts the matches at the odd indices."""
        return self.part_index % 2 == 1


def split_marked(marked: tf.Tensor) -> Parts:
    parts = tf.raw_ops.StringSplitV2(input=marked, sep=SEPARATOR)
    text_index, part_index = tf.unstack(tf.cast(parts.indices, tf.int32), 2, axis=1)
    return Parts(parts.values, text_index, part_index)


def split_around(text: tf.Tensor, pattern: str) -> Parts:
    """Splits before and after each match of `pattern`, and keeps the matches as parts."""
    return split_marked(tf.strings.regex_replace(text, pattern, rf"{SEPARATOR}\0{SEPARATOR}"))


def split_words(text: tf.Tensor) -> Parts:
    """Each word is a match, and so is each other character except spaces."""
    return split_around(text, rf"{WORD_CHAR}+|[^\t\p{{Zs}}]")


def join_parts(text: tf.Tensor, text_index: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Concatenates the parts back into `count` strings."""
    return tf.strings.unsorted_segment_join(text, text_index, count)


def contains(text: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(text, f"(?s).*(?:{pattern}).*")


def count_characters(text: tf.Tensor, characters: str) -> tf.Tensor:
    """How many of these ASCII characters each string has."""
    return tf.strings.length(tf.strings.regex_replace(text, f"[^{characters}]+", ""))


def true_indices(mask: tf.Tensor) -> tf.Tensor:
    """The indices at which a boolean vector is true."""
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def segment_any(mask: tf.Tensor, segment_ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """For each of `count` segments, whether `mask` is true for any of its entries."""
    return tf.math.unsorted_segment_sum(tf.cast(mask, tf.int32), segment_ids, count) > 0


def keyed(indices: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
    """Keys that are equal only for the same text at the same index."""
    return tf.strings.as_string(indices) + " " + texts


def index_among(texts: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """Where each text first is in `others`, or -1. A `tf.lookup` table needs an initializer."""
    kinds, count = tf.unique(tf.concat([others, texts], 0)), tf.size(others)
    first = tf.math.unsorted_segment_min(tf.range(tf.size(kinds.idx)), kinds.idx, tf.size(kinds.y))
    found = tf.gather(first, kinds.idx[count:])
    return tf.where(found < count, found, -1)


def occurrence_numbers(texts: tf.Tensor) -> tf.Tensor:
    """For each text, how many earlier ones equal it."""
    _, kinds, counts = tf.unique_with_counts(texts)
    order = tf.argsort(kinds, stable=True)
    return tf.gather(repeat_indices(counts)[1], tf.math.invert_permutation(order))


def repeat_indices(counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """From counts [2, 1], gives the indices [0, 0, 1] and the repeat numbers [0, 1, 0]."""
    ends = tf.cumsum(counts)
    places = tf.range(tf.reduce_sum(counts))
    index = tf.searchsorted(ends, places, side="right")
    return index, places - tf.gather(ends - counts, index)


def strip(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(text, f"^[{SPACES}]+|[{SPACES}]+$", "")


def collapse_whitespace(text: tf.Tensor) -> tf.Tensor:
    return strip(tf.strings.regex_replace(text, f"[{SPACES}]+", " "))


def collapse_plain_spaces(text: tf.Tensor) -> tf.Tensor:
    """Like `collapse_whitespace`, but keeps special spaces, such as the no-break space."""
    text = tf.strings.regex_replace(text, rf"[{SPACES}]*([^\P{{Zs}} ])[{SPACES}]*", r"\1")
    return strip(tf.strings.regex_replace(text, rf"[ \t{LINE_BREAKS}]+", " "))


def trace_once(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """Wraps `function` so that the graph holds one copy, however many signatures call it."""
    traced: Callable[..., Any] = tf.function(function, input_signature=specs, autograph=False)
    return traced
