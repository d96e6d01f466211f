"""Cuts text into sentences, and sentences into lengths that the model has seen."""

import re
from collections.abc import Callable

import tensorflow as tf
from sacremoses.corpus import NonbreakingPrefixes

from keras_transformer.text.cuts import CUT, LINE_BREAKS, SPACES, cut
from keras_transformer.text.placeholders import PLACEHOLDERS

_KEPT_DOT = PLACEHOLDERS[0]  # Free until the placeholders are numbered.
_LETTER = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
_CLOSERS = r"""(?:["'”“’»«)\]」』）*_]|</\w+>)*"""
_SPACE = f"[{SPACES}]"
_GAP = rf"{CUT}\0{CUT}"
# Where to halve a long sentence, best first.
_SEAMS = (rf"([,;:–—]){_SPACE}+|([，、；])", rf"(){_SPACE}+()", "^()()")


class SentenceSplitter:
    """A sentence ends at a line break, and at . ! or ? unless a lowercase letter follows.

    The dot of an initial or an abbreviation ends none. The abbreviations are Moses's for
    `language`, or its English ones.
    """

    def __init__(self, language: str | None, at_punctuation: bool) -> None:
        self._at_punctuation = at_punctuation
        lines = list(NonbreakingPrefixes().words(re.split("[-_]", language or "en")[0].lower()))
        always = [re.escape(line) for line in lines if "#NUMERIC_ONLY#" not in line]
        before_number = [re.escape(line.split()[0]) for line in lines if "#NUMERIC_ONLY#" in line]
        start = r"(?:^|[^\pL\pN'’.,])"
        initials = rf"(?:{_LETTER}\.)*{_LETTER}"
        self._abbreviation = rf"({start}(?:{'|'.join([initials, *always])}))\."
        if before_number:
            self._abbreviation += rf"|({start}(?:{'|'.join(before_number)}))\.({_SPACE}+\d)"
        self._without_dot = rf"\1\2{_KEPT_DOT}\3" if before_number else rf"\1{_KEPT_DOT}"

    def __call__(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The sentences and the white space around them, in order, and the row of each."""
        replace = tf.strings.regex_replace
        if self._at_punctuation:
            text = replace(text, self._abbreviation, self._without_dot)
            end = rf"([.!?…।؟]{_CLOSERS})({_SPACE}+)([^\p{{Ll}}{SPACES}.])"
            text = replace(text, end, rf"\1{CUT}\2{CUT}\3")
            unspaced_end = (
                rf"([。！？]+{_CLOSERS})([^。！？{SPACES}])|([。！？]+{_CLOSERS})({_SPACE}+)"
            )
            text = replace(text, unspaced_end, rf"\1\3{CUT}\4{CUT}\2")
            text = replace(replace(text, CUT * 2, f"{CUT} {CUT}"), _KEPT_DOT, ".")
        edges = f"^{_SPACE}+|{_SPACE}+$|{_SPACE}*[{LINE_BREAKS}]{_SPACE}*"
        parts = cut(replace(text, edges, _GAP))
        return parts.text, parts.owner


def shorten(
    sentences: tf.Tensor, rows: tf.Tensor, is_too_long: Callable[[tf.Tensor], tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Cuts each sentence that is too long in its middle third, and again, until none is."""

    def halve(text: tf.Tensor, rows: tf.Tensor, too_long: tf.Tensor) -> tuple[tf.Tensor, ...]:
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
        return parts.text, tf.gather(rows, parts.owner), is_too_long(parts.text)

    sentences, rows, _ = tf.while_loop(
        lambda _, __, too_long: tf.reduce_any(too_long),
        halve,
        (sentences, rows, is_too_long(sentences)),
        shape_invariants=(tf.TensorShape([None]),) * 3,
    )
    return sentences, rows
