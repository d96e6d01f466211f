"""Between the rows of a request and the sentences that a model takes: limits, errors, cuts."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import DecodeSettings, TrainSettings
from keras_transformer.text.cuts import contains


class Segments(NamedTuple):
    """Rows, cut up. A segment that is not wanted, such as white space, passes through."""

    text: tf.Tensor  # [segments], with each span hidden
    row: tf.Tensor  # [segments]
    spans: tf.Tensor  # [spans]
    wanted: tf.Tensor  # [sentences], the segments to decode
    sentences: tf.Tensor  # [sentences], those as the model reads them


class Segmenter(abc.ABC):
    def check(self, text: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        """Adds an error for each row that it cannot take."""
        return errors

    @abc.abstractmethod
    def split(self, text: tf.Tensor) -> Segments:
        """`text` is valid UTF-8 without NUL."""

    @abc.abstractmethod
    def join(
        self, segments: Segments, found: Sequence[tf.Tensor], counts: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """From outputs and scores [sentences, n] to those of the rows, [rows, n].

        `counts` says how many outputs each row wants. What lies beyond them may be left empty.
        """


class TokenLimits:
    """The most tokens of a sentence and of its translation, the end token included."""

    def __init__(self, model: Architecture, settings: DecodeSettings) -> None:
        sentence = settings.max_sentence_tokens or TrainSettings().max_length
        self.output = model.position_limit or sentence + settings.max_extra_tokens
        self.input = min(sentence, self.output)


def text_errors(text: tf.Tensor, settings: DecodeSettings) -> tf.Tensor:
    """Why each row cannot be read. Empty if it can."""
    too_long = tf.strings.length(text) > settings.max_input_bytes
    text = tf.where(too_long, "", text)
    not_utf8 = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8") != text
    errors = tf.where(too_long, f"the text is longer than {settings.max_input_bytes:,} bytes", "")
    errors = add_error(errors, not_utf8, "the text is not valid UTF-8")
    return add_error(errors, contains(text, r"\x00"), "the text has a NUL, as UTF-16 would")


def add_error(errors: tf.Tensor, failed: tf.Tensor, message: str | tf.Tensor) -> tf.Tensor:
    """A row keeps its first error."""
    return tf.where(failed & (errors == ""), message, errors)


def without_failed(text: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
    """A blank row costs no decoding."""
    return tf.where(errors == "", text, "")
