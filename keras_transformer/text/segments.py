"""The `Segmenter` interface, from a request's rows to sentences, with token limits and errors."""

import abc
import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import DecodeSettings, TrainSettings
from keras_transformer.text.string_ops import contains

# From a sentence's ids and its translation's ids to attention weights, [target, source].
AttentionFn = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class Decoded(NamedTuple):
    text: tf.Tensor  # [sentences, n]
    scores: tf.Tensor  # [sentences, n]
    is_cut_short: tf.Tensor  # [sentences, n]: whether the search stopped at its length limit


# From sentences, and the row of each.
DecodeFn = Callable[[tf.Tensor, tf.Tensor], Decoded]


class RowOutputs(NamedTuple):
    """The fields are named after a signature's outputs."""

    translation: tf.Tensor  # [rows, n]
    score: tf.Tensor  # [rows, n]
    warnings: tf.Tensor  # [rows], of each row's best translation


class Segmenter(abc.ABC):
    """Splits rows into what the model takes, and assembles its outputs.

    `text` and `terms` have one string for each row, in valid UTF-8 without NUL.
    """

    @abc.abstractmethod
    def check(self, text: tf.Tensor, terms: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        """Adds an error for each unsupported row. Rows that already have one may hold any bytes."""

    @abc.abstractmethod
    def translate(
        self, text: tf.Tensor, terms: tf.Tensor, counts: tf.Tensor, decode: DecodeFn
    ) -> RowOutputs:
        """`counts` is how many outputs each row asks for. n is their maximum, and at least 1."""

    def as_model_pair(
        self, source: tf.Tensor, translation: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """A given pair for each row, as the model would have read and written it."""
        return source, translation


class TokenLimits:
    """The most tokens of a sentence and of its translation, the end token included."""

    def __init__(self, model: Architecture, settings: DecodeSettings) -> None:
        sentence = settings.max_sentence_tokens or TrainSettings().max_length
        self.output = model.position_limit or sentence + settings.max_extra_tokens
        self.input = min(sentence, self.output)


def text_errors(text: tf.Tensor, settings: DecodeSettings, name: str = "text") -> tf.Tensor:
    """An error message for each unreadable row of the input `name`, and "" for the others."""
    too_long = tf.strings.length(text) > settings.max_input_bytes
    text = tf.where(too_long, "", text)
    not_utf8 = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8") != text
    errors = tf.where(too_long, f"the {name} is longer than {settings.max_input_bytes:,} bytes", "")
    errors = add_error(errors, not_utf8, f"the {name} is not valid UTF-8")
    return add_error(errors, contains(text, r"\x00"), f"the {name} has a NUL, as UTF-16 would")


def terms_errors(terms: tf.Tensor, settings: DecodeSettings) -> tf.Tensor:
    return text_errors(terms, settings, "list of terms")


def first_errors(*errors: tf.Tensor) -> tf.Tensor:
    return functools.reduce(lambda one, other: tf.where(one == "", other, one), errors)


def add_error(errors: tf.Tensor, failed: tf.Tensor, message: str | tf.Tensor) -> tf.Tensor:
    """Sets `message` where `failed` is true, unless the row already has an error."""
    return tf.where(failed & (errors == ""), message, errors)


def list_warnings(applies: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """For each row, the names of the warnings that apply to it, separated by commas."""
    names = [tf.where(rows, f"{name},", "") for name, rows in applies.items()]
    return tf.strings.regex_replace(tf.strings.join(names), ",$", "")


def blank_failed_rows(text: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
    """Blanks the rows that have an error, so that they cost no decoding."""
    return tf.where(errors == "", text, "")


def pad_to_match(output: tf.Tensor, result: tf.Tensor) -> tf.Tensor:
    """Pads each row of `output` to the shape of a row of `result`."""
    missing = tf.shape(result) - tf.shape(output)
    padding = [[0, missing[axis] if axis else 0] for axis in range(result.shape.rank)]
    return tf.pad(output, padding, constant_values=tf.zeros([], output.dtype))
