"""Translates masked sentences, and holds each translation to its source's terms, values and tags.

The model first reads a sentence as it is, since it then translates best. Only a sentence whose
translation lacks a term or a number is tried again, with less left to the model.
"""

import string
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text.cuts import (
    BOOLEANS,
    INTEGERS,
    any_of,
    contains,
    positions,
    repeats,
    subgraph,
    without_double_spaces,
)
from keras_transformer.text.masking import (
    KEPT,
    MASKED,
    NUMBER,
    TAGS,
    TERM,
    MaskedText,
    find_references,
    is_one_of,
)
from keras_transformer.text.noise import clean_output
from keras_transformer.text.placeholders import (
    UNNUMBERED,
    apart_from_words,
    fill_placeholders,
    number_placeholders,
    without_stand_ins,
)
from keras_transformer.text.segments import Attention, Decode, widen
from keras_transformer.text.spans import number_pattern
from keras_transformer.text.spelling import GAP
from keras_transformer.text.tags import TagPlacer, without_tags
from keras_transformer.text.terms import term_pattern, term_sides
from keras_transformer.text.tokenizer import PLACEHOLDERS, Tokenizer

# How the model reads a span: as the row has it, as its target term, or as a placeholder.
AS_WRITTEN, AS_TARGET, HIDDEN = range(3)
MAX_ATTEMPTS = 4  # In the last, all of a sentence's terms and numbers are hidden.
# A model that learned from sentences rambles on after a word or two. Such a source is then copied.
SHORT_SOURCE_BYTES = 12

_OPENERS, _CLOSERS = r""""“„«»(\[""", r""""”“»«)\]"""
_QUOTES = rf"{_OPENERS}{_CLOSERS}「」『』（）"
_ENCLOSED = rf"([{_OPENERS}]*)[^{_QUOTES}]*?([{_CLOSERS}]*)([.!?]?)"


class Translations(NamedTuple):
    text: tf.Tensor  # [sentences, n]
    scores: tf.Tensor  # [sentences, n]
    # [sentences]: whether a pair of tags lost its words, or placeholders the order that they need
    is_broken: tf.Tensor
    is_untranslated: tf.Tensor  # [sentences]: whether the source stands in for its best output


class FaithfulTranslator:
    def __init__(self, tokenizer: Tokenizer, max_tokens: int, attend: Attention) -> None:
        self._stand_ins, self._spell = tokenizer.stand_ins, tokenizer.spell
        self._place_tags = TagPlacer(tokenizer, max_tokens, attend)
        outputs = tf.TensorSpec([None, None], tf.string)
        self._restore = subgraph(self._restored, MASKED, INTEGERS, outputs, INTEGERS, BOOLEANS)

    def first_reading(self, sentences: MaskedText) -> tf.Tensor:
        """What the model is given at first."""
        marks, _ = sentences.marks()
        return without_tags(self._reading(sentences, marks, _first_levels(marks)))

    def __call__(
        self,
        sentences: MaskedText,
        rows: tf.Tensor,
        counts: tf.Tensor,
        is_sequential: tf.Tensor,
        decode: Decode,
    ) -> Translations:
        """Tags and kept spans are references, and `is_sequential` says which must stay in order.

        `rows` has each sentence's row, and `counts` how many translations each row wants.
        """
        found, scores, levels = self._decode(sentences, rows, counts, decode)
        text, is_broken, is_untranslated = self._restore(
            sentences, levels, found, tf.gather(counts, rows), is_sequential
        )
        return Translations(text, scores, is_broken, is_untranslated)

    def _restored(
        self,
        sentences: MaskedText,
        levels: tf.Tensor,
        found: tf.Tensor,
        counts: tf.Tensor,
        is_sequential: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The model's outputs with their tags and spans, and the two flags of `Translations`."""
        marks, owners = sentences.marks()
        (sentence, column), size = repeats(counts), tf.size(counts)
        places = tf.stack([sentence, column], axis=1)
        outputs, readings = tf.gather_nd(found, places), self._reading(sentences, marks, levels)
        sources = tf.gather(without_tags(readings), sentence)
        is_copied = _is_useless(without_stand_ins(outputs, self._stand_ins), sources)
        outputs = tf.where(is_copied, "", _with_enclosure(outputs, sources))

        targets = term_sides(sentences.spans)[1]
        tags = _Ranges.of(targets, is_one_of(marks, TAGS), owners, sentence, size)
        outputs, has_lost = self._with_tags(outputs, tf.gather(readings, sentence), tags)
        outputs = apart_from_words(without_stand_ins(outputs, self._stand_ins))
        hidden = _Ranges.of(targets, levels == HIDDEN, owners, sentence, size)
        copies = tf.gather(sentences.filled(targets), sentence)
        outputs = tf.where(is_copied, copies, fill_placeholders(outputs, *hidden))
        is_broken = has_lost | _is_out_of_order(outputs, is_sequential)
        restored = tf.tensor_scatter_nd_update(found, places, outputs)
        is_untranslated = any_of(is_copied & (column == 0), sentence, size)
        return restored, any_of(is_broken, sentence, size), is_untranslated

    def _reading(self, sentences: MaskedText, marks: tf.Tensor, levels: tf.Tensor) -> tf.Tensor:
        """The sentences as the model reads them, but still with the marks of their tags."""
        written, target = term_sides(sentences.spans)
        words = tf.where(
            levels == HIDDEN, UNNUMBERED, tf.where(levels == AS_TARGET, target, written)
        )
        text = sentences.filled(tf.where(is_one_of(marks, TAGS), marks, words))
        return number_placeholders(text, self._stand_ins)

    def _decode(
        self, sentences: MaskedText, rows: tf.Tensor, counts: tf.Tensor, decode: Decode
    ) -> tuple[tf.Tensor, ...]:
        """The outputs and scores of each sentence's last attempt, and how it read each span."""
        (marks, owners), target = sentences.marks(), term_sides(sentences.spans)[1]
        is_term, is_checked = marks == TERM, is_one_of(marks, TERM + NUMBER)
        patterns = tf.where(is_term, term_pattern(target), number_pattern(target))
        shape = [tf.size(rows), tf.maximum(tf.reduce_max(counts), 1)]

        def attempt(
            number: tf.Tensor,
            is_pending: tf.Tensor,
            levels: tf.Tensor,
            found: tuple[tf.Tensor, ...],
        ) -> tuple[object, ...]:
            pending = positions(is_pending)
            readings = tf.gather(without_tags(self._reading(sentences, marks, levels)), pending)
            outputs, scores = decode(readings, tf.gather(rows, pending))
            outputs = without_double_spaces(self._spell(clean_output(outputs), readings))
            found = tuple(
                tf.tensor_scatter_nd_update(old, pending[:, None], widen(new, old))
                for old, new in zip(found, (outputs, scores), strict=True)
            )
            due = positions(is_checked & (levels != HIDDEN) & tf.gather(is_pending, owners))
            lacking = _is_lacking(
                without_stand_ins(found[0], self._stand_ins),
                tf.gather(counts, rows),
                tf.gather(owners, due),
                tf.gather(patterns, due),
            )
            failed = any_of(lacking, due, tf.size(marks))
            is_pending = any_of(failed, owners, tf.size(rows))
            levels = tf.where(failed, tf.where(is_term, levels + 1, HIDDEN), levels)
            gives_up = (number + 2 >= MAX_ATTEMPTS) & is_checked & tf.gather(is_pending, owners)
            return number + 1, is_pending, tf.where(gives_up, HIDDEN, levels), found

        vector, matrix = tf.TensorShape([None]), tf.TensorShape([None, None])
        _, _, levels, found = tf.while_loop(
            lambda _, is_pending, *__: tf.reduce_any(is_pending),
            attempt,
            (
                0,
                tf.ones_like(rows, tf.bool),
                _first_levels(marks),
                (tf.fill(shape, ""), tf.zeros(shape)),
            ),
            shape_invariants=(tf.TensorShape([]), vector, vector, (matrix, matrix)),
        )
        return *found, levels

    def _with_tags(
        self, outputs: tf.Tensor, readings: tf.Tensor, tags: "_Ranges"
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Also gives whether a pair has lost its words."""
        tagged = positions((tags.counts > 0) & (outputs != ""))

        def place(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            own = tags.values[tags.first[index] : tags.first[index] + tags.counts[index]]
            return self._place_tags(readings[index], own, outputs[index])

        placed, is_whole = tf.map_fn(
            place, tagged, fn_output_signature=(tf.string, tf.bool), parallel_iterations=1
        )
        return (
            tf.tensor_scatter_nd_update(outputs, tagged[:, None], placed),
            any_of(~is_whole, tagged, tf.size(outputs)),
        )


class _Ranges(NamedTuple):
    """Some of the spans, and which of them belong to each output."""

    values: tf.Tensor
    first: tf.Tensor
    counts: tf.Tensor

    @classmethod
    def of(
        cls,
        spans: tf.Tensor,
        wanted: tf.Tensor,
        owners: tf.Tensor,
        sentence: tf.Tensor,
        size: tf.Tensor,
    ) -> "_Ranges":
        counts = tf.math.unsorted_segment_sum(tf.cast(wanted, tf.int32), owners, size)
        first = tf.cumsum(counts, exclusive=True)
        return cls(
            tf.gather(spans, positions(wanted)),
            tf.gather(first, sentence),
            tf.gather(counts, sentence),
        )


def _first_levels(marks: tf.Tensor) -> tf.Tensor:
    return tf.where(marks == KEPT, HIDDEN, AS_WRITTEN)


def _is_lacking(
    outputs: tf.Tensor, counts: tf.Tensor, sentences: tf.Tensor, patterns: tf.Tensor
) -> tf.Tensor:
    """For each pattern, whether an output of its sentence has it less often than the source."""
    _, kind, times = tf.unique_with_counts(tf.strings.as_string(sentences) + " " + patterns)
    often_enough = (
        "(?s)(?:.*(?:" + patterns + ")){" + tf.strings.as_string(tf.gather(times, kind)) + "}.*"
    )
    check, column = repeats(tf.gather(counts, sentences))
    texts = tf.gather_nd(outputs, tf.stack([tf.gather(sentences, check), column], axis=1))
    has_it = tf.map_fn(
        lambda pair: tf.strings.regex_full_match(*pair),
        (texts, tf.gather(often_enough, check)),
        fn_output_signature=tf.bool,
        parallel_iterations=1,
    )
    return any_of(~has_it, check, tf.size(patterns))


def _is_useless(outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """The model had nothing to say, or far too much for a word or two."""
    is_silent = tf.strings.regex_full_match(outputs, rf"[\pZ{GAP}{PLACEHOLDERS}]*")
    size = tf.strings.length(sources)
    is_long = tf.strings.length(outputs, "UTF8_CHAR") > 2 * size + 16
    rambles = is_long | (_stutters(outputs) & ~_stutters(sources))
    return is_silent | (rambles & (size <= SHORT_SOURCE_BYTES))


def _stutters(text: tf.Tensor) -> tf.Tensor:
    """Whether it has a letter four times in a row. RE2 cannot refer back to a match."""
    return contains(text, "(?i)" + "|".join(letter * 4 for letter in string.ascii_lowercase))


def _with_enclosure(outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """Restores quotes or brackets at a source's ends, unless the model wrote as many of its own."""
    whole = f"^{_ENCLOSED}$"
    opening, closing, stop = (tf.strings.regex_replace(sources, whole, rf"\{n}") for n in (1, 2, 3))
    wanted, written = (
        tf.strings.length(tf.strings.regex_replace(text, f"[^{_QUOTES}]", ""), "UTF8_CHAR")
        for text in (sources, outputs)
    )
    is_lost = tf.strings.regex_full_match(sources, _ENCLOSED) & (written < wanted)
    bare = tf.strings.regex_replace(outputs, f"[{_QUOTES}]", "")
    has_stop = (closing != "") & (stop != "")
    bare = without_double_spaces(
        tf.where(has_stop, tf.strings.regex_replace(bare, "[.!?]$", ""), bare)
    )
    return tf.where(is_lost, opening + bare + closing + tf.where(has_stop, stop, ""), outputs)


def _is_out_of_order(outputs: tf.Tensor, is_sequential: tf.Tensor) -> tf.Tensor:
    parts, odd, numbers = find_references(outputs)
    chosen = positions(tf.gather(is_sequential, numbers))
    numbers, owners = tf.gather(numbers, chosen), tf.gather(parts.owner, tf.gather(odd, chosen))
    falls = (numbers[1:] < numbers[:-1]) & (owners[1:] == owners[:-1])
    return any_of(falls, owners[1:], tf.size(outputs))
