"""Removes characters that a reader does not see, but that a model would take as part of a word."""

import tensorflow as tf
import tensorflow_text

from keras_transformer.text.spelling import GAP
from keras_transformer.text.string_ops import LINE_BREAKS, join_parts, split_around, strip
from keras_transformer.text.tokenizer import PLACEHOLDERS

# SentencePiece writes a space as U+2581, and U+FFFD for bytes that are no character.
_MARKERS = r"\x{2581}\x{fffd}"
_CONTROLS = r"\x0e-\x1b\x1f\x7f-\x{84}\x{86}-\x{9f}\x{feff}"
# Persian, Indic scripts and emoji need joiners.
_NEEDS_NO_JOINER = r"""[\p{Latin}\p{Cyrillic}\p{Greek} .,;:"()]"""
_NEEDS_ZERO_WIDTH_SPACE = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Format characters, such as marks of direction, but not joiners, visible ones or a flag's tags.
_FORMAT = (
    r"[^\P{Cf}\x{200b}-\x{200d}\x{600}-\x{605}\x{6dd}\x{70f}\x{8e2}\x{180e}\x{e0020}-\x{e007f}]"
)
_JOINER_OR_VARIANT = r"[\x{200c}\x{200d}\x{34f}\x{fe00}-\x{fe0f}]"
# Ligatures and other shapes of letters, as text from a PDF has them.
_PRESENTATION_FORMS = r"[\x{fb00}-\x{fb17}\x{fb50}-\x{fdef}\x{fe70}-\x{fefc}]+"


def remove_control_characters(text: tf.Tensor) -> tf.Tensor:
    """Removes the control characters used as placeholders and marks, so input cannot fake them."""
    text = tf.strings.regex_replace(text, f"[{PLACEHOLDERS}{_CONTROLS}]", "")
    return tf.strings.regex_replace(text, f"[{_MARKERS}{GAP}]", " ")


def remove_invisible_characters(text: tf.Tensor, composed: bool = True) -> tf.Tensor:
    """Removes needless invisible characters, and undoes ligatures. `composed` also applies NFC."""
    text = tf.strings.regex_replace(text, _FORMAT, "")
    text = tf.strings.regex_replace(text, rf"(^|[^{_NEEDS_ZERO_WIDTH_SPACE}])\x{{200b}}+", r"\1")
    text = tf.strings.regex_replace(text, rf"(^|{_NEEDS_NO_JOINER}){_JOINER_OR_VARIANT}+", r"\1")
    parts = split_around(text, _PRESENTATION_FORMS)
    letters = tensorflow_text.normalize_utf8(tf.where(parts.is_match(), parts.text, ""), "NFKC")
    text = join_parts(
        tf.where(parts.is_match(), letters, parts.text), parts.text_index, tf.size(text)
    )
    return tensorflow_text.normalize_utf8(text, "NFC") if composed else text


def clean_output(translations: tf.Tensor) -> tf.Tensor:
    """Removes control characters other than placeholders. Byte pieces can produce any of them."""
    unwanted = rf"[\x00{_MARKERS}{_CONTROLS}{LINE_BREAKS}\x{{fffe}}\x{{ffff}}]"
    return strip(tf.strings.regex_replace(translations, unwanted, ""))
