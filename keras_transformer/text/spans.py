"""Finds what a model cannot be trusted with in plain text: addresses, numbers, unknown letters."""

import re

import tensorflow as tf

from keras_transformer.text.cuts import (
    CUT,
    SPACES,
    UNSPACED,
    WORD,
    contains,
    cut,
    cut_around,
    join,
)
from keras_transformer.text.masking import BREAK, KEPT, MARKS, NUMBER, TAGS, MaskedText
from keras_transformer.text.tokenizer import Tokenizer

_NEVER_IN_URL = rf'{SPACES}{UNSPACED}{TAGS}{BREAK}<>"“”„«»—–。，、！？（）()\[\]'
# In an address, brackets come in pairs, and an unspaced script only as a whole part.
_GROUP = rf"\([^{_NEVER_IN_URL}]*\)|\[[^{_NEVER_IN_URL}]*\]|[/=][{UNSPACED}]+"
# Punctuation at its end belongs to the sentence.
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
_MORE_DIGITS = r"\p{Nd}(?:[.,:/' \x{a0}\x{202f}-]?\p{Nd}){4,}"
_LONG_NUMBER = "|".join(
    (
        r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})",  # A UUID.
        rf"(?:\+?\d{{1,3}} ?)?\(\d{{1,5}}\) ?{_MORE_DIGITS}",  # With an area code.
        rf"[-+−]?{WORD}*{_MORE_DIGITS}{WORD}*",
    )
)
_EMOJI = (
    r"[\x{203c}\x{2049}\x{2190}-\x{21ff}\x{2300}-\x{23ff}\x{25a0}-\x{27bf}\x{2b00}-\x{2bff}"
    r"\x{1f000}-\x{1faff}]"
)
_SYMBOLS = rf"{_EMOJI}(?:{_EMOJI}|[\x{{200d}}\x{{fe0f}}])*|{WORD}*\p{{No}}{WORD}*"
# A word with any symbols in it, less the punctuation around it. Any other character stands alone.
_INNER = rf"[^{SPACES}{UNSPACED}{MARKS}\p{{Pd}}'’。，、！？]"
_OUTER = rf"""[^{SPACES}{UNSPACED}{MARKS}\p{{Pd}}'’。，、！？.,;:!?…"“”„‘«»()\[\]]"""
_TOKEN = rf"{_OUTER}(?:{_INNER}*{_OUTER})?|[^{SPACES}{MARKS}]"
# A good translation may change these: 8 pm to 20 Uhr, 2nd to zweite, 5万 to 50,000.
_CONVERTED = r"\d[\d.,:]*(?: ?(?i:[ap]\.?m)\b|[十百千万萬億亿만억])|\d(?:st|nd|rd|th)\b"
_NUMBER = r"[a-zA-Z]*\d+(?:[.,:]\d+)*[a-zA-Z\d]*"
_LONGEST_NUMBER = 16  # Any longer mix of digits and letters is a code.


def hide_addresses(masked: MaskedText) -> MaskedText:
    return masked.hide(_ADDRESS, KEPT)


def hide_long_numbers_and_symbols(masked: MaskedText) -> MaskedText:
    return masked.hide(f"{_LONG_NUMBER}|{_SYMBOLS}", KEPT)


def mark_numbers(masked: MaskedText) -> MaskedText:
    """The short ones, which the model may write in the target's notation."""
    parts = cut_around(masked.text, f"{_CONVERTED}|{_NUMBER}")
    checked = parts.is_odd() & ~tf.strings.regex_full_match(parts.text, _CONVERTED)
    marks = tf.where(tf.strings.length(parts.text) > _LONGEST_NUMBER, KEPT, NUMBER)
    return masked.hide_parts(parts, tf.where(checked, marks, ""))


def number_pattern(numbers: tf.Tensor) -> tf.Tensor:
    """Finds the same value with any separators, or a count in ten thousands as in 500万."""
    digits = tf.strings.regex_replace(numbers, r"^\D+|\D+$|[.,](\d{3})\b", r"\1")
    digits = tf.strings.regex_replace(digits, r"\D+", r"\\D")
    digits = tf.strings.regex_replace(digits, r"^(\d)(\d{3})\b", r"\1\\D?\2")
    return r"(?:^|\D)" + digits + r"(?:\b|\D)|\d[万萬億亿兆만억조]"


def hide_unreadable(masked: MaskedText, tokenizer: Tokenizer) -> MaskedText:
    """Words with a character that the model cannot read, or that it would take for a stand-in."""
    parts = cut_around(masked.text, _TOKEN)
    unreadable = tokenizer.source.is_unreadable(tf.where(parts.is_odd(), parts.text, ""))
    if tokenizer.stand_ins:
        unreadable |= contains(parts.text, "|".join(map(re.escape, tokenizer.stand_ins)))
    marked = tf.where(unreadable, CUT + parts.text + CUT, parts.text)
    marked = join(marked, parts.owner, tf.size(masked.text))
    parts = cut(tf.strings.regex_replace(marked, CUT * 2, ""))  # Neighbours become one span.
    return masked.hide_parts(parts, tf.where(parts.is_odd(), KEPT, ""))
