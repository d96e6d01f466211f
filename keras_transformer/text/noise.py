"""Characters that a reader does not see, and that a model would take for part of a word."""

import tensorflow as tf
import tensorflow_text

from keras_transformer.text.cuts import LINE_BREAKS, strip
from keras_transformer.text.spelling import GAP
from keras_transformer.text.tokenizer import PLACEHOLDERS

# SentencePiece writes a space as U+2581, and U+FFFD for bytes that are no character.
_MARKERS = r"\x{2581}\x{fffd}"
_CONTROLS = r"\x0e-\x1b\x1f\x7f-\x{84}\x{86}-\x{9f}\x{feff}"
_UNJOINED = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"  # Persian, Indic scripts and emoji need joiners.
_NEEDS_ZERO_WIDTH_SPACE = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"


def without_controls(text: tf.Tensor) -> tf.Tensor:
    """This frees the characters that placeholders and marks are made of."""
    text = tf.strings.regex_replace(text, f"[{PLACEHOLDERS}{_CONTROLS}]", "")
    return tf.strings.regex_replace(text, f"[{_MARKERS}{GAP}]", " ")


def without_noise(text: tf.Tensor, composed: bool = True) -> tf.Tensor:
    """No soft hyphen or needless zero-width character and, if `composed`, accents as in NFC."""
    text = tf.strings.regex_replace(text, r"[\x{ad}\x{2060}]", "")
    text = tf.strings.regex_replace(text, rf"(^|[^{_NEEDS_ZERO_WIDTH_SPACE}])\x{{200b}}+", r"\1")
    text = tf.strings.regex_replace(text, rf"({_UNJOINED})[\x{{200c}}\x{{200d}}]+", r"\1")
    return tensorflow_text.normalize_utf8(text, "NFC") if composed else text


def clean_output(translations: tf.Tensor) -> tf.Tensor:
    """Byte pieces can spell any control character. Only placeholders stay."""
    unwanted = rf"[\x00{_MARKERS}{_CONTROLS}{LINE_BREAKS}\x{{fffe}}\x{{ffff}}]"
    return strip(tf.strings.regex_replace(translations, unwanted, ""))
