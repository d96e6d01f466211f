"""Recognizes outputs that are no translation: nothing, rambling, or the source again."""

import string

import tensorflow as tf

from keras_transformer.text.casing import lower
from keras_transformer.text.spelling import GAP
from keras_transformer.text.string_ops import contains, keyed, segment_any, split_around
from keras_transformer.text.tokenizer import PLACEHOLDERS

# A model trained on sentences tends to ramble after a source of a word or two. If it does so on a
# source up to this size, the source is copied instead.
SHORT_SOURCE_BYTES = 12
# What a translation may add to twice such a source. FAQ is "Foire aux questions fréquentes".
_SPARE_CHARACTERS = 32


def is_degenerate(outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """Whether an output is empty, or rambles on after a source of a word or two."""
    is_empty = tf.strings.regex_full_match(outputs, rf"[\pZ{GAP}{PLACEHOLDERS}]*")
    size = tf.strings.length(sources)
    is_long = tf.strings.length(outputs, "UTF8_CHAR") > 2 * size + _SPARE_CHARACTERS
    rambles = is_long | (_repeats_itself(outputs) & ~_repeats_itself(sources))
    return is_empty | (rambles & (size <= SHORT_SOURCE_BYTES))


def is_echo(outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """Whether prose came back as it was. A name or a word or two may well be the same."""
    return (outputs == sources) & contains(sources, r"(?: \p{Ll}{2,}\b.*){3}")


def _repeats_itself(text: tf.Tensor) -> tf.Tensor:
    """Whether a word occurs twice, or a letter four times in a row. RE2 has no backreferences."""
    words = split_around(lower(text), r"\pL{3,}")
    _, kind, times = tf.unique_with_counts(keyed(words.text_index, words.text))
    is_repeated = words.is_match() & (tf.gather(times, kind) > 1)
    letters = "(?i)" + "|".join(letter * 4 for letter in string.ascii_lowercase)
    return segment_any(is_repeated, words.text_index, tf.size(text)) | contains(text, letters)
