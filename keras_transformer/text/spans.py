"""Masks what a model tends to corrupt in plain text: addresses, numbers and unknown letters."""

import re

import tensorflow as tf
import tensorflow_text

from keras_transformer.text.masking import BREAK, MARKS, TAG_MARKS, VERBATIM, MaskedText
from keras_transformer.text.string_ops import (
    SEPARATOR,
    SPACES,
    UNSPACED,
    WORD_CHAR,
    contains,
    join_parts,
    split_around,
    split_marked,
)
from keras_transformer.text.tokenizer import Tokenizer

_NEVER_IN_URL = rf'{SPACES}{UNSPACED}{TAG_MARKS}{BREAK}<>"“”„«»—–。，、！？（）()\[\]'
# Within an address, brackets must be paired, and an unspaced script must follow / or =.
_GROUP = rf"\([^{_NEVER_IN_URL}]*\)|\[[^{_NEVER_IN_URL}]*\]|[/=][{UNSPACED}]+"
# Punctuation at the end of an address belongs to the sentence.
_PATH = rf"(?:{_GROUP}|[^{_NEVER_IN_URL}])*(?:{_GROUP}|[^{_NEVER_IN_URL}.,;:!?…'’*])"
_AFTER_HOST = rf"(?::\d{{1,5}})?(?:[/?#]{_PATH}|/)?"
_NAME = r"[\w\x{c0}-\x{52f}-]"  # Latin, Greek and Cyrillic.
_DOMAIN = rf"(?:{_NAME}+\.){{1,10}}"
_ADDRESS = "|".join(
    (
        rf"(?i:[a-z][a-z\d+]{{1,15}}://|www\.){_PATH}",
        rf"{_NAME}(?:{_NAME}|[.+%']){{0,63}}@{_NAME}+(?:\.{_NAME}+)+",
        rf"{_DOMAIN}(?i:(?:com|org|net|edu|gov|io)(?:\.[a-z]{{2}})?)\b{_AFTER_HOST}",
        rf"(?:{_DOMAIN}[a-z]{{2,10}}|localhost)(?::\d{{2,5}}{_AFTER_HOST}|/{_PATH})",
        rf"\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d{{2,5}}{_AFTER_HOST}|/{_PATH})",
    )
)
_MANY_DIGITS = r"\p{Nd}(?:[.,:/' \x{a0}\x{202f}-]?\p{Nd}){4,}"
_LONG_NUMBER = "|".join(
    (
        r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})",  # A UUID.
        rf"(?:\+?\d{{1,3}} ?)?\(\d{{1,5}}\) ?{_MANY_DIGITS}",  # With an area code.
        rf"[-+−]?{WORD_CHAR}*{_MANY_DIGITS}{WORD_CHAR}*",
    )
)
_EMOJI = (
    r"[\x{203c}\x{2049}\x{2190}-\x{21ff}\x{2300}-\x{23ff}\x{25a0}-\x{27bf}\x{2b00}-\x{2bff}"
    r"\x{1f000}-\x{1faff}]"
)
_SYMBOLS = rf"{_EMOJI}(?:{_EMOJI}|[\x{{200d}}\x{{fe0f}}])*|{WORD_CHAR}*\p{{No}}{WORD_CHAR}*"
# A word with any symbols inside it, without the punctuation around it, or else one character.
_INNER = rf"[^{SPACES}{UNSPACED}{MARKS}\p{{Pd}}'’。，、！？]"
_OUTER = rf"""[^{SPACES}{UNSPACED}{MARKS}\p{{Pd}}'’。，、！？.,;:!?…"“”„‘«»()\[\]]"""
_TOKEN = rf"{_OUTER}(?:{_INNER}*{_OUTER})?|[^{SPACES}{MARKS}]"


def mask_addresses(masked: MaskedText) -> MaskedText:
    return masked.mask(_ADDRESS, VERBATIM)


def mask_long_numbers_and_symbols(masked: MaskedText) -> MaskedText:
    return masked.mask(f"{_LONG_NUMBER}|{_SYMBOLS}", VERBATIM)


def mask_unreadable(masked: MaskedText, tokenizer: Tokenizer) -> MaskedText:
    """Masks words with a character that the vocabulary lacks, or that look like a placeholder."""
    parts = split_around(masked.text, _TOKEN)
    unreadable = tokenizer.source.is_unreadable(tf.where(parts.is_match(), parts.text, ""))
    if tokenizer.stand_ins:
        # The tokenizer folds look-alikes, such as full-width letters, into the plain ones.
        folded = tensorflow_text.normalize_utf8(parts.text, "NFKC")
        unreadable |= contains(folded, "|".join(map(re.escape, tokenizer.stand_ins)))
    marked = tf.where(unreadable, SEPARATOR + parts.text + SEPARATOR, parts.text)
    marked = join_parts(marked, parts.text_index, tf.size(masked.text))
    parts = split_marked(
        tf.strings.regex_replace(marked, SEPARATOR * 2, "")
    )  # Neighbours become one span.
    return masked.mask_parts(parts, tf.where(parts.is_match(), VERBATIM, ""))
