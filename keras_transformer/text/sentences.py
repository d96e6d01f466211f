"""Splits masked rows into sentences and the gaps between them. Gaps are not translated."""

import re
from collections.abc import Callable

import regex
import tensorflow as tf
from sacremoses.corpus import NonbreakingPrefixes

from keras_transformer.config.languages import locale_of
from keras_transformer.text.masking import (
    BREAK,
    CLOSE,
    COUNT,
    LONE_TAG,
    OPEN,
    SPACER,
    TAG_MARKS,
    VERBATIM,
)
from keras_transformer.text.string_ops import (
    LINE_BREAKS,
    SEPARATOR,
    SPACES,
    Parts,
    split_around,
    split_marked,
)
from keras_transformer.text.tokenizer import PLACEHOLDERS


def _characters(properties: str) -> str:
    """For a class in RE2, which knows few of Unicode's properties."""
    everything = "".join(map(chr, range(0x20000)))
    return "".join(rf"\x{{{ord(each):x}}}" for each in regex.findall(properties, everything))


# Chinese and Japanese marks need no space after them.
_WIDE = r"(?=\p{Sentence_Break=STerm})[\p{ea=W}\p{ea=F}\p{ea=H}]"
_WIDE_TERMINALS = _characters(_WIDE)
_TERMINALS = _characters(rf"(?!{_WIDE})\p{{Sentence_Terminal}}")
# Georgian letters count as lowercase, though a sentence starts with them.
_CASELESS = _characters(r"(?=\p{Ll})\P{Sentence_Break=Lower}")
# Replaces a dot that ends no sentence. No placeholder is in use yet.
_ABBREVIATION_DOT = PLACEHOLDERS[0]
_GLUE = PLACEHOLDERS[1]  # Follows any other mark that ends no sentence.
_LETTER = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
_CLOSERS = rf"""(?:["'\p{{Pi}}\p{{Pf}}\p{{Pe}}*_{CLOSE}{LONE_TAG}]|</\w+>)*"""
_SPACE = f"[{SPACES}{SPACER}]"
_SPACE_OR_TAG = f"[{SPACES}{TAG_MARKS}]"

_LIST_MARK = (
    r"[-*+•◦▪·–—>]|#{1,6}|\d{1,3}(?:\.\d{1,3})*[.)]|\(\d{1,3}\)|\(?[a-z]\)|\([ivx]+\)|\[[ xX]\]"
)
_ITEM = rf"[{TAG_MARKS}]*(?:{_LIST_MARK}){CLOSE}*[\t\p{{Zs}}{LONE_TAG}{SPACER}]+"
# A tag with a space between it and the text joins the gap. Other tags may move with their word.
_MARGIN = rf"(?:{_SPACE_OR_TAG}*{_SPACE})?(?:{_ITEM})*"
_TRAIL = rf"{_SPACE}{_SPACE_OR_TAG}*"
_LINE_GAP = rf"(?:(?:{_TRAIL})?[{LINE_BREAKS}{BREAK}]{_MARGIN})+|{_TRAIL}$|^{_MARGIN}"
_BETWEEN = rf"{_SPACE}(?:{_SPACE_OR_TAG}*[{SPACES}{CLOSE}])?"
_START = rf"[{OPEN}{LONE_TAG}]*(?:[^\p{{Ll}}{SPACES}{TAG_MARKS}.]|[{_CASELESS}])"
# NFC turns the Greek question mark into a semicolon.
_TERMINAL = rf"(?:[{_TERMINALS}…\x{{37e}}]|\p{{Greek}}{{2}}[^\pL;]{{0,12}};)"
_SENTENCE_END = rf"({_TERMINAL}{_CLOSERS})({_BETWEEN})({_START})"
_WIDE_CLOSER = rf"""["'\p{{Pf}}\p{{Pe}}*_{CLOSE}{LONE_TAG}]"""
_STOP = rf"[{_WIDE_TERMINALS}]+{_WIDE_CLOSER}*"
_NEXT = rf"""[^{_WIDE_TERMINALS}"'\p{{Pf}}\p{{Pe}}*_、，{_GLUE}{SPACES}{CLOSE}{LONE_TAG}{SPACER}]"""
_UNSPACED_END = rf"({_STOP})({_NEXT})|({_STOP})({_SPACE}+)"
# A quotation that a particle follows is a part of its sentence, as in 「はい。」と言った。
_QUOTED_STOP = rf"([{_WIDE_TERMINALS}]\p{{Pe}})(\p{{Hiragana}})"

# Moses's lists lack these.
_MORE_ABBREVIATIONS = {"en": ["approx", "ca", "dept", "est", "excl", "incl", "Ave", "Blvd"]}
_MORE_BEFORE_NUMBER = {"en": ["ch", "max", "min", "no", "para", "sec", "ver", "vol", "Fig", "Vol"]}
# Where to split a long sentence, best first: at punctuation, at a space, or anywhere.
_SPLIT_POINTS = (rf"([,;:–—]{CLOSE}*)[{SPACES}]+|([，、；])", rf"()[{SPACES}]+()", "^()()")


class SentenceSplitter:
    """A sentence ends at a line break, and at a terminal mark unless a lowercase letter follows.

    The dot of an initial or an abbreviation does not end one. The abbreviations are Moses's for
    `language`, or else its English ones.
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
        self._without_dot = (
            rf"\1\2{_ABBREVIATION_DOT}\3" if before_number else rf"\1{_ABBREVIATION_DOT}"
        )

    def __call__(self, text: tf.Tensor) -> tuple[Parts, tf.Tensor]:
        """The sentences and the gaps around them, in order, and which of them are gaps."""
        lines = split_around(text, _LINE_GAP)
        marked = self._insert_separators(lines.text) if self._at_punctuation else lines.text
        parts = split_marked(tf.where(lines.is_match(), lines.text, marked))
        is_gap = parts.is_match() | tf.gather(lines.is_match(), parts.text_index)
        return parts._replace(text_index=tf.gather(lines.text_index, parts.text_index)), is_gap

    def _insert_separators(self, lines: tf.Tensor) -> tf.Tensor:
        replace = tf.strings.regex_replace
        lines = replace(lines, self._abbreviation, self._without_dot)
        lines = replace(lines, _SENTENCE_END, rf"\1{SEPARATOR}\2{SEPARATOR}\3")
        lines = replace(lines, _QUOTED_STOP, rf"\1{_GLUE}\2")
        lines = replace(lines, _UNSPACED_END, rf"\1\3{SEPARATOR}\4{SEPARATOR}\2")
        lines = replace(lines, _GLUE, "")
        return replace(
            replace(lines, SEPARATOR * 2, f"{SEPARATOR} {SEPARATOR}"), _ABBREVIATION_DOT, "."
        )


def split_long_sentences(
    sentences: tf.Tensor, is_too_long: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Splits each overlong sentence in its middle third, repeatedly, until all parts fit.

    Returns the parts, and the index of each one's sentence. `is_too_long` takes the same two.
    """

    def halve(
        text: tf.Tensor, text_indices: tf.Tensor, too_long: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        length = tf.strings.length(text, "UTF8_CHAR")
        third = tf.minimum(tf.maximum(length // 3, 1), length)
        head, rest = (
            tf.strings.substr(text, start, size, "UTF8_CHAR")
            for start, size in ((0 * third, third), (third, length))
        )
        marked = rest
        for split_point in reversed(_SPLIT_POINTS):
            tried = tf.strings.regex_replace(
                rest, split_point, rf"\1\2{SEPARATOR} {SEPARATOR}", replace_global=False
            )
            before = tf.strings.regex_replace(tried, r"(?s)\x00.*", "")
            early = tf.strings.length(before, "UTF8_CHAR") <= third
            marked = tf.where((tried != rest) & early, tried, marked)
        parts = split_marked(tf.where(too_long, head + marked, text))
        text_indices = tf.gather(text_indices, parts.text_index)
        return parts.text, text_indices, is_too_long(parts.text, text_indices)

    text_indices = tf.range(tf.size(sentences))
    sentences, text_indices, _ = tf.while_loop(
        lambda _, __, too_long: tf.reduce_any(too_long),
        halve,
        (sentences, text_indices, is_too_long(sentences, text_indices)),
        shape_invariants=(tf.TensorShape([None]),) * 3,
    )
    return sentences, text_indices


def separate_at_markup(sentences: tf.Tensor) -> tf.Tensor:
    """Inserts separators so that each part has no tag, and at most one placeholder."""
    gap = rf"{_SPACE_OR_TAG}*[{TAG_MARKS}]{_SPACE_OR_TAG}*"
    word = VERBATIM + COUNT
    pattern = rf"([{word}][^\pL\pN{SPACES}{TAG_MARKS}{word}]*)({_SPACE_OR_TAG}*)|({gap})"
    return tf.strings.regex_replace(sentences, pattern, rf"\1{SEPARATOR}\2\3{SEPARATOR}")
