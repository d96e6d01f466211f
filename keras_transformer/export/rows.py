"""What an export takes in one row and in one sentence, whatever its format."""

import tensorflow as tf

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import DecodeSettings, TrainSettings
from keras_transformer.text.cuts import contains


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
