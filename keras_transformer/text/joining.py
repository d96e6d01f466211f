"""Joins the translations of segments, and the segments that are copied, into whole texts."""

from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text import casing, string_ops
from keras_transformer.text.masking import REFERENCE, MaskedText
from keras_transformer.text.terms import term_sides

_UNSPACED_END = rf"[。！？、，](?:[」』）”’]|{REFERENCE})*$"


class Segments(NamedTuple):
    """The segments of all rows. One that is not translatable, such as white space, is copied."""

    masked: MaskedText  # [segments]
    text_index: tf.Tensor  # [segments], the index of the text that each belongs to
    is_translatable: tf.Tensor  # [segments]
    is_upper: tf.Tensor  # [segments]


def join_translations(segments: Segments, translations: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """Joins the segments' translations into those of their texts, [texts, n]."""
    texts, n = tf.size(counts), tf.shape(translations)[1]
    # Each segment is repeated once for each output that its own text asks for, which may be under
    # n.
    segment, column = string_ops.repeat_indices(tf.gather(counts, segments.text_index))
    # Row 0 is empty, and serves the segments that were not translated.
    numbers = tf.where(
        segments.is_translatable, tf.cumsum(tf.cast(segments.is_translatable, tf.int32)), 0
    )
    padded = tf.concat([tf.fill([1, n], ""), translations], 0)

    def translation(numbers: tf.Tensor) -> tf.Tensor:
        return tf.gather_nd(padded, tf.stack([tf.gather(numbers, segment), column], axis=1))

    copies = segments.masked.fill(term_sides(segments.masked.spans)[1])
    outputs = tf.where(
        tf.gather(segments.is_translatable, segment),
        translation(numbers),
        tf.gather(copies, segment),
    )
    outputs = tf.where(tf.gather(segments.is_upper, segment), casing.upper(outputs), outputs)

    # Chinese and Japanese put no space between sentences.
    is_between = (
        tf.roll(segments.is_translatable, -1, 0)
        & (tf.roll(segments.text_index, -1, 0) == segments.text_index)
        & (tf.range(tf.size(numbers)) + 1 < tf.size(numbers))
    )
    previous = translation(tf.where(is_between, tf.roll(numbers, 1, 0), 0))
    is_dropped = tf.strings.regex_full_match(outputs, " +") & string_ops.contains(
        previous, _UNSPACED_END
    )
    text_index = tf.gather(segments.text_index, segment) * n + column
    return tf.reshape(
        string_ops.join_parts(tf.where(is_dropped, "", outputs), text_index, texts * n), [texts, n]
    )
