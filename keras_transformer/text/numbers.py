"""Numbers: the model reads them, their value is checked, and amounts get the target's notation.

Like a term's span, the span of an amount or a count has two sides: what the model reads, and what
the translation must have in its place.
"""

import re2
import tensorflow as tf

from keras_transformer.text import cldr
from keras_transformer.text.masking import COUNT, NUMBER, REFERENCE, VERBATIM, MaskedText
from keras_transformer.text.string_ops import (
    WORD_CHAR,
    contains,
    index_among,
    join_parts,
    keyed,
    split_around,
    true_indices,
)
from keras_transformer.text.terms import term_sides, with_targets

# What the model reads for a count. It would spell out a smaller number, or give it a singular.
COUNT_STAND_INS = [str(number) for number in (*range(13, 20), *range(23, 30))]

# A good translation may change these: 8 pm to 20 Uhr, 21st to XXIe, 1990s to 90, 5万 to 50,000.
_CONVERTED = (
    r"\d[\d.,:]*(?: ?(?i:[ap]\.?m)\b|[十百千万萬億亿만억])|\d+(?:st|nd|rd|th)\b|\d+0['’]?s\b"
)
_NUMBER = r"[a-zA-Z]*\d+(?:[.,:]\d+)*[a-zA-Z\d]*"
_LONGEST_NUMBER = 16  # A longer mix of digits and letters is a code, and is copied verbatim.
_NO_BREAK_SPACE = r"[\x{a0}\x{202f}]"
_SPACE = r"[ \x{a0}\x{202f}]"
_SIGN_BEFORE, _SIGN_AFTER = rf"(?:\b[A-Z]{{1,3}})?\p{{Sc}}{_SPACE}?", rf"{_SPACE}?\p{{Sc}}\B"
_PERCENT = rf"{_SPACE}?%"
_IP_ADDRESS = r"(?:[12]?\d?\d\.){3}[12]\d\d"  # To a German, it would look like billions.
# A number in a translation, in any notation.
_WRITTEN = rf"\d{{1,3}}(?:(?:{_SPACE}|['’])\d{{3}})+\b(?:[.,]\d+)?|\d+(?:[.,]\d+)*"


class Amounts:
    """Numbers with a currency sign, or with separators that the target would read differently.

    A bare decimal is left to the model, since 2.1 may as well be a section or a version.
    """

    def __init__(self, source: str | None, target: str | None) -> None:
        self._currency_words = cldr.currency_words(source, target)
        self._source, self._target = cldr.notation(source or "en"), cldr.notation(target)

    def mask(self, masked: MaskedText) -> MaskedText:
        source = self._source or cldr.Notation(",", ".")
        group = _NO_BREAK_SPACE if source.group.isspace() else re2.escape(source.group)
        point, unit = re2.escape(source.decimal), "[a-z]{0,2}"
        run = rf"{WORD_CHAR}*\d(?:(?:[.,:]|{group})?\d)*{WORD_CHAR}*"
        parts = split_around(masked.text, f"{_SIGN_BEFORE}{run}|{run}(?:{_SIGN_AFTER}|{_PERCENT})?")

        def matches(pattern: str) -> tf.Tensor:
            return parts.is_match() & tf.strings.regex_full_match(parts.text, pattern)

        groups = rf"(?:{group}\d{{{min(source.group_digits, 3)}}}){{0,3}}{group}\d{{3}}"
        grouped = rf"[1-9]\d{{0,2}}{groups}(?:{point}\d{{1,9}})?"
        number = rf"(?:{grouped}|\d{{1,12}}(?:{point}\d{{1,9}})?){unit}"
        marks = tf.where(matches(f"{_SIGN_BEFORE}{number}|{number}{_SIGN_AFTER}"), NUMBER, "")
        if not (self._source and self._target):
            return masked.mask_parts(parts, marks)

        is_quantity = matches(rf"{grouped}{unit}(?:{_PERCENT})?|\d{{1,3}}{point}\d\d?{_PERCENT}")
        marks = tf.where(is_quantity & ~matches(_IP_ADDRESS), NUMBER, marks)
        # Three decimals look like a group, so nothing would show which the model meant.
        is_hidden = matches(
            rf"(?:{_SIGN_BEFORE})?\d+{point}\d{{3}}{unit}(?:{_SIGN_AFTER}|{_PERCENT})?"
        )
        converted = tf.where(is_hidden | (marks != ""), parts.text, "")
        steps = (group, "_"), (point, self._target.decimal), ("_", self._target.group)
        for old, new in steps:
            converted = tf.strings.regex_replace(converted, rf"(\d){old}(\d)", rf"\1{new}\2")
        text = tf.where(marks == "", parts.text, with_targets(parts.text, converted))
        parts = parts._replace(text=tf.where(is_hidden, converted, text))
        return masked.mask_parts(parts, tf.where(is_hidden, VERBATIM, marks))

    def currency_pattern(self, amounts: tf.Tensor) -> tf.Tensor:
        """A regex for each amount's currency: its sign, its code or its name. "" if it has none."""
        signs = tf.strings.regex_replace(amounts, r"\P{Sc}", "")
        words = [
            f"|(?i:{'|'.join(map(re2.escape, each))})" for each in self._currency_words.values()
        ]
        index = index_among(signs, tf.constant([*self._currency_words], tf.string))
        return tf.where(signs == "", "", "[" + signs + "]" + tf.gather(["", *words], index + 1))


def mark_numbers(masked: MaskedText) -> MaskedText:
    """Marks short numbers. The model sees those, and may write them in the target's notation."""
    parts = split_around(masked.text, f"{_CONVERTED}|{_NUMBER}")
    checked = parts.is_match() & ~tf.strings.regex_full_match(parts.text, _CONVERTED)
    marks = tf.where(tf.strings.length(parts.text) > _LONGEST_NUMBER, VERBATIM, NUMBER)
    return masked.mask_parts(parts, tf.where(checked, marks, ""))


def mark_counts(sentences: MaskedText, is_count: tf.Tensor) -> MaskedText:
    """Gives each placeholder for a number a stand-in that is not otherwise in its sentence."""
    (marks, sentence), size = sentences.marks(), tf.size(sentences.text)
    digits = split_around(sentences.fill(" " + sentences.spans + " "), rf"{REFERENCE}|\d+")
    is_stand_in = tf.cast(digits.text[:, None] == COUNT_STAND_INS, tf.int32)
    is_free = tf.math.unsorted_segment_sum(is_stand_in, digits.text_index, size) == 0
    counts = tf.cast(is_count & (marks == VERBATIM), tf.int32)
    earlier = tf.cumsum(tf.math.unsorted_segment_sum(counts, sentence, size), exclusive=True)
    rank = tf.cumsum(counts) - tf.gather(earlier, sentence)
    free_so_far = tf.gather(tf.cumsum(tf.cast(is_free, tf.int32), axis=1), sentence)
    choice = tf.reduce_sum(tf.cast(free_so_far < rank[:, None], tf.int32), axis=1)
    is_shown = (counts > 0) & (choice < len(COUNT_STAND_INS))
    shown = with_targets(tf.gather([*COUNT_STAND_INS, ""], choice), sentences.spans)
    return MaskedText(
        sentences.fill(tf.where(is_shown, COUNT, marks)), tf.where(is_shown, shown, sentences.spans)
    )


def number_pattern(numbers: tf.Tensor) -> tf.Tensor:
    """A regex for each number: the same digits with any separators, or a form such as 500万."""
    replace = tf.strings.regex_replace
    digits = replace(replace(numbers, r"^\D+|\D+$|[^\w:](\d{3})\b", r"\1"), r"\D+", ".")
    for _ in range(4):  # Each pass allows one more group.
        digits = replace(digits, r"^(\d+)(\d{3})", r"\1_\2")
    digits = replace(replace(digits, r"\.", r"\\D"), "_", r"\\D?")
    return r"(?:^|\D)" + digits + r"(?:\b|\D)|\d[万萬億亿兆만억조]"


def rewrite_numbers(
    outputs: tf.Tensor, sentences: tf.Tensor, read: MaskedText, is_shown: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Replaces each amount and count that the model has read with the other side of its span.

    `sentences` has each output's index in `read`. Also returns how often each span was found.
    """
    (marks, owners), (written, targets) = read.marks(), term_sides(read.spans)
    is_count = marks == COUNT
    chosen = true_indices(is_shown & (is_count | (marks == NUMBER)) & (written != targets))
    targets = tf.where(is_count, targets, _bare(targets))
    parts = split_around(outputs, f"{REFERENCE}|{_WRITTEN}")
    at = true_indices(parts.is_match() & contains(parts.text, r"^\d"))
    found = tf.gather(parts.text, at)
    index = index_among(
        keyed(tf.gather(sentences, tf.gather(parts.text_index, at)), _value(found)),
        tf.gather(keyed(owners, _value(_bare(written))), chosen),
    )
    span = tf.gather(tf.concat([[-1], chosen], 0), index + 1)
    # Bare digits are right in any notation, and may be a year that only looks like the amount.
    is_replaced = (span >= 0) & (
        contains(found, r"\D") | tf.gather(tf.pad(is_count, [[1, 0]]), span + 1)
    )
    new = tf.where(is_replaced, tf.gather(tf.concat([[""], targets], 0), span + 1), found)
    text = tf.tensor_scatter_nd_update(parts.text, at[:, None], new)
    times = tf.math.unsorted_segment_sum(tf.ones_like(span), span, tf.size(marks))
    return join_parts(text, parts.text_index, tf.size(outputs)), times


def _bare(amounts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(amounts, r"^\D+|\D+$", "")


def _value(numbers: tf.Tensor) -> tf.Tensor:
    """The same for a number in any notation: its digits, with a point before any decimals."""
    ungrouped = tf.strings.regex_replace(numbers, r"\D(\d{3})\b", r"\1")
    return tf.strings.regex_replace(ungrouped, r"\D(\d+)$|\D", r".\1")
