"""Between the rows of a request and the sentences that a model takes: limits, errors, cuts."""

import abc
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import DecodeSettings, TrainSettings
from keras_transformer.text.cuts import contains

# From one sentence's ids and its translation's to where the model looks, [target, source].
Attention = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
# From sentences, and the row of each, to outputs and scores, [sentences, n].
Decode = Callable[[tf.Tensor, tf.Tensor], Sequence[tf.Tensor]]


class Answers(NamedTuple):
    """Under the names of a signature's outputs."""

    translation: tf.Tensor  # [rows, n]
    score: tf.Tensor  # [rows, n]
    warnings: tf.Tensor  # [rows], of each row's best translation


class Segmenter(abc.ABC):
    """`text` and `terms` have a string for each row, of valid UTF-8 without NUL."""

    @abc.abstractmethod
    def check(self, text: tf.Tensor, terms: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        """Adds an error for each row that it cannot take. A row that has one may hold anything."""

    @abc.abstractmethod
    def translate(
        self, text: tf.Tensor, terms: tf.Tensor, counts: tf.Tensor, decode: Decode
    ) -> Answers:
        """`counts` says how many outputs each row wants, and n is the most, and at least 1."""


class TokenLimits:
    """The most tokens of a sentence and of its translation, the end token included."""

    def __init__(self, model: Architecture, settings: DecodeSettings) -> None:
        sentence = settings.max_sentence_tokens or TrainSettings().max_length
        self.output = model.position_limit or sentence + settings.max_extra_tokens
        self.input = min(sentence, self.output)


def text_errors(text: tf.Tensor, settings: DecodeSettings, name: str = "text") -> tf.Tensor:
    """Why each row of the input `name` cannot be read. Empty if it can."""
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
    """A row keeps its first error."""
    return tf.where(failed & (errors == ""), message, errors)


def list_warnings(applies: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """For each row, the names that apply to it, between commas."""
    names = [tf.where(rows, f"{name},", "") for name, rows in applies.items()]
    return tf.strings.regex_replace(tf.strings.join(names), ",$", "")


def without_failed(text: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
    """A blank row costs no decoding."""
    return tf.where(errors == "", text, "")


def widen(output: tf.Tensor, result: tf.Tensor) -> tf.Tensor:
    """Pads each row of `output` to the shape of a row of `result`."""
    missing = tf.shape(result) - tf.shape(output)
    padding = [[0, missing[axis] if axis else 0] for axis in range(result.shape.rank)]
    return tf.pad(output, padding, constant_values=tf.zeros([], output.dtype))
