"""Cuts masked rows into sentences, and the gaps around them, which are not translated."""

import re
from collections.abc import Callable

import tensorflow as tf
from sacremoses.corpus import NonbreakingPrefixes

from keras_transformer.config.languages import locale_of
from keras_transformer.text.cuts import CUT, LINE_BREAKS, SPACES, Parts, cut, cut_around
from keras_transformer.text.masking import BREAK, CLOSE, KEPT, OPEN, POINT, SPACER, TAGS
from keras_transformer.text.tokenizer import PLACEHOLDERS

_KEPT_DOT = PLACEHOLDERS[0]  # Free until the placeholders are numbered.
_LETTER = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
_CLOSERS = rf"""(?:["'”“’»«)\]」』）*_{CLOSE}{POINT}]|</\w+>)*"""
_SPACE = f"[{SPACES}{SPACER}]"
_SPACE_OR_TAG = f"[{SPACES}{TAGS}]"

_LIST_MARK = (
    r"[-*+•◦▪·–—>]|#{1,6}|\d{1,3}(?:\.\d{1,3})*[.)]|\(\d{1,3}\)|\(?[a-z]\)|\([ivx]+\)|\[[ xX]\]"
)
_ITEM = rf"[{TAGS}]*(?:{_LIST_MARK}){CLOSE}*[\t\p{{Zs}}{POINT}{SPACER}]+"
# A tag that a space parts from the text is in the gap. Any other may have to move with its word.
_MARGIN = rf"(?:{_SPACE_OR_TAG}*{_SPACE})?(?:{_ITEM})*"
_TRAIL = rf"{_SPACE}{_SPACE_OR_TAG}*"
_LINE_GAP = rf"(?:(?:{_TRAIL})?[{LINE_BREAKS}{BREAK}]{_MARGIN})+|{_TRAIL}$|^{_MARGIN}"
_BETWEEN = rf"{_SPACE}(?:{_SPACE_OR_TAG}*[{SPACES}{CLOSE}])?"
_START = rf"[{OPEN}{POINT}]*[^\p{{Ll}}{SPACES}{TAGS}.]"
_SENTENCE_END = rf"([.!?…।؟]{_CLOSERS})({_BETWEEN})({_START})"
_STOP = rf"[。！？]+{_CLOSERS}"
_UNSPACED_END = rf"({_STOP})([^。！？{SPACES}{CLOSE}{POINT}{SPACER}])|({_STOP})({_SPACE}+)"

# Moses's lists lack these.
_MORE_ABBREVIATIONS = {"en": ["approx", "ca", "dept", "est", "excl", "incl", "Ave", "Blvd"]}
_MORE_BEFORE_NUMBER = {"en": ["ch", "max", "min", "no", "para", "sec", "ver", "vol", "Fig", "Vol"]}
# Where to halve a long sentence, best first.
_SEAMS = (rf"([,;:–—]{CLOSE}*)[{SPACES}]+|([，、；])", rf"()[{SPACES}]+()", "^()()")


class SentenceSplitter:
    """A sentence ends at a line break, and at . ! or ? unless a lowercase letter follows.

    The dot of an initial or an abbreviation ends none. The abbreviations are Moses's for
    `language`, or its English ones.
    """

    def __init__(self, language: str | None, at_punctuation: bool) -> None:
        self._at_punctuation = at_punctuation
        code = locale_of(language or "en").language
        lines = [*NonbreakingPrefixes().words(code), *_MORE_ABBREVIATIONS.get(code, ())]
        always = [re.escape(line) for line in lines if "#NUMERIC_ONLY#" not in line]
        before_number = [re.escape(line.split()[0]) for line in lines if "#NUMERIC_ONLY#" in line]
        before_number += _MORE_BEFORE_NUMBER.get(code, ())
        start = r"(?:^|[^\pL\pN'’.,])"
        initials = rf"(?:{_LETTER}\.)*{_LETTER}"
        self._abbreviation = rf"({start}(?:{'|'.join([initials, *always])}))\."
        if before_number:
            self._abbreviation += rf"|({start}(?:{'|'.join(before_number)}))\.({_SPACE}+\d)"
        self._without_dot = rf"\1\2{_KEPT_DOT}\3" if before_number else rf"\1{_KEPT_DOT}"

    def __call__(self, text: tf.Tensor) -> tuple[Parts, tf.Tensor]:
        """The sentences and the gaps around them, in order, and which of them are gaps."""
        lines = cut_around(text, _LINE_GAP)
        marked = self._with_cuts(lines.text) if self._at_punctuation else lines.text
        parts = cut(tf.where(lines.is_odd(), lines.text, marked))
        is_gap = parts.is_odd() | tf.gather(lines.is_odd(), parts.owner)
        return parts._replace(owner=tf.gather(lines.owner, parts.owner)), is_gap

    def _with_cuts(self, lines: tf.Tensor) -> tf.Tensor:
        replace = tf.strings.regex_replace
        lines = replace(lines, self._abbreviation, self._without_dot)
        lines = replace(lines, _SENTENCE_END, rf"\1{CUT}\2{CUT}\3")
        lines = replace(lines, _UNSPACED_END, rf"\1\3{CUT}\4{CUT}\2")
        return replace(replace(lines, CUT * 2, f"{CUT} {CUT}"), _KEPT_DOT, ".")


def shorten(
    sentences: tf.Tensor, is_too_long: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Cuts each sentence that is too long in its middle third, and again, until none is.

    Gives the parts, and the sentence that each is from. `is_too_long` is asked with the same two.
    """

    def halve(text: tf.Tensor, owners: tf.Tensor, too_long: tf.Tensor) -> tuple[tf.Tensor, ...]:
        length = tf.strings.length(text, "UTF8_CHAR")
        third = tf.minimum(tf.maximum(length // 3, 1), length)
        head, rest = (
            tf.strings.substr(text, start, size, "UTF8_CHAR")
            for start, size in ((0 * third, third), (third, length))
        )
        marked = rest
        for seam in reversed(_SEAMS):
            tried = tf.strings.regex_replace(rest, seam, rf"\1\2{CUT} {CUT}", replace_global=False)
            before = tf.strings.regex_replace(tried, r"(?s)\x00.*", "")
            early = tf.strings.length(before, "UTF8_CHAR") <= third
            marked = tf.where((tried != rest) & early, tried, marked)
        parts = cut(tf.where(too_long, head + marked, text))
        owners = tf.gather(owners, parts.owner)
        return parts.text, owners, is_too_long(parts.text, owners)

    owners = tf.range(tf.size(sentences))
    sentences, owners, _ = tf.while_loop(
        lambda _, __, too_long: tf.reduce_any(too_long),
        halve,
        (sentences, owners, is_too_long(sentences, owners)),
        shape_invariants=(tf.TensorShape([None]),) * 3,
    )
    return sentences, owners


def cut_at_markup(sentences: tf.Tensor) -> tf.Tensor:
    """Marks cuts into parts that have no tag and at most one placeholder, so that none can move."""
    gap = rf"{_SPACE_OR_TAG}*[{TAGS}]{_SPACE_OR_TAG}*"
    pattern = rf"({KEPT}[^\pL\pN{SPACES}{TAGS}{KEPT}]*)({_SPACE_OR_TAG}*)|({gap})"
    return tf.strings.regex_replace(sentences, pattern, rf"\1{CUT}\2\3{CUT}")
