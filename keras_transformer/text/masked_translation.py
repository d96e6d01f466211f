"""Translates masked sentences so that their glossary terms, numbers and tags survive.

The first attempt leaves terms and numbers as written, because the model translates best that way.
If the translation lacks one, the sentence is retried with the target term or a placeholder instead.
"""

import string
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text.invisible_characters import clean_output
from keras_transformer.text.masking import (
    MASKED_TEXT_SPEC,
    NUMBER,
    TAG_MARKS,
    TERM,
    VERBATIM,
    MaskedText,
    find_references,
    is_one_of,
)
from keras_transformer.text.placeholders import (
    UNNUMBERED,
    fill_placeholders,
    number_placeholders,
    space_out_placeholders,
    stand_ins_to_placeholders,
)
from keras_transformer.text.segments import AttentionFn, DecodeFn, pad_to_match
from keras_transformer.text.spans import number_pattern
from keras_transformer.text.spelling import GAP
from keras_transformer.text.string_ops import (
    BOOLEANS_SPEC,
    INTEGERS_SPEC,
    collapse_plain_spaces,
    contains,
    repeat_indices,
    segment_any,
    trace_once,
    true_indices,
)
from keras_transformer.text.tags import TagPlacer, without_tags
from keras_transformer.text.terms import term_pattern, term_sides
from keras_transformer.text.tokenizer import PLACEHOLDERS, Tokenizer

# How a span appears in the model's input: as in the source, as its target term, or as a
# placeholder.
AS_WRITTEN, AS_TARGET, AS_PLACEHOLDER = range(3)
MAX_ATTEMPTS = 4  # The last attempt replaces all terms and numbers with placeholders.
# A model trained on sentences tends to ramble after a source of a word or two. If it does so on a
# source up to this size, the source is copied instead.
SHORT_SOURCE_BYTES = 12

_OPENERS, _CLOSERS = r""""“„«»(\[""", r""""”“»«)\]"""
_QUOTES = rf"{_OPENERS}{_CLOSERS}「」『』（）"
_ENCLOSED = rf"([{_OPENERS}]*)[^{_QUOTES}]*?([{_CLOSERS}]*)([.!?]?)"


class Translations(NamedTuple):
    text: tf.Tensor  # [sentences, n]
    scores: tf.Tensor  # [sentences, n]
    # [sentences]: whether a tag pair ended up empty, or positional placeholders were reordered
    has_broken_markup: tf.Tensor
    # [sentences]: whether the best output is only a copy of the source
    is_untranslated: tf.Tensor


class MaskedTranslator:
    def __init__(self, tokenizer: Tokenizer, max_tokens: int, attend: AttentionFn) -> None:
        self._stand_ins, self._spell = tokenizer.stand_ins, tokenizer.spell
        self._place_tags = TagPlacer(tokenizer, max_tokens, attend)
        outputs = tf.TensorSpec([None, None], tf.string)
        self._restore = trace_once(
            self._restore_spans,
            MASKED_TEXT_SPEC,
            INTEGERS_SPEC,
            outputs,
            INTEGERS_SPEC,
            BOOLEANS_SPEC,
        )

    def initial_model_input(self, sentences: MaskedText) -> tf.Tensor:
        """The text that the model gets in the first attempt."""
        marks, _ = sentences.marks()
        return without_tags(self._model_input(sentences, marks, _initial_modes(marks)))

    def __call__(
        self,
        sentences: MaskedText,
        rows: tf.Tensor,
        counts: tf.Tensor,
        is_sequential: tf.Tensor,
        decode: DecodeFn,
    ) -> Translations:
        """Translates sentences whose tags and verbatim spans have been replaced by references.

        `rows` has each sentence's row, and `counts` how many translations each row asks for.
        `is_sequential` marks the references that must keep their order, such as those for `%s`.
        """
        found, scores, modes = self._decode(sentences, rows, counts, decode)
        text, has_broken_markup, is_untranslated = self._restore(
            sentences, modes, found, tf.gather(counts, rows), is_sequential
        )
        return Translations(text, scores, has_broken_markup, is_untranslated)

    def _restore_spans(
        self,
        sentences: MaskedText,
        modes: tf.Tensor,
        found: tf.Tensor,
        counts: tf.Tensor,
        is_sequential: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Puts tags and spans back into the outputs. Also returns the flags of `Translations`."""
        marks, text_indices = sentences.marks()
        (sentence, column), size = repeat_indices(counts), tf.size(counts)
        places = tf.stack([sentence, column], axis=1)
        outputs, inputs = tf.gather_nd(found, places), self._model_input(sentences, marks, modes)
        sources = tf.gather(without_tags(inputs), sentence)
        is_copied = _is_degenerate(stand_ins_to_placeholders(outputs, self._stand_ins), sources)
        outputs = tf.where(is_copied, "", _restore_enclosing_quotes(outputs, sources))

        targets = term_sides(sentences.spans)[1]
        tags = _SpanRanges.of(targets, is_one_of(marks, TAG_MARKS), text_indices, sentence, size)
        outputs, has_empty_pair = self._insert_tags(outputs, tf.gather(inputs, sentence), tags)
        outputs = space_out_placeholders(stand_ins_to_placeholders(outputs, self._stand_ins))
        hidden = _SpanRanges.of(targets, modes == AS_PLACEHOLDER, text_indices, sentence, size)
        copies = tf.gather(sentences.fill(targets), sentence)
        outputs = tf.where(is_copied, copies, fill_placeholders(outputs, *hidden))
        has_broken_markup = has_empty_pair | _is_out_of_order(outputs, is_sequential)
        restored = tf.tensor_scatter_nd_update(found, places, outputs)
        is_untranslated = segment_any(is_copied & (column == 0), sentence, size)
        return restored, segment_any(has_broken_markup, sentence, size), is_untranslated

    def _model_input(self, sentences: MaskedText, marks: tf.Tensor, modes: tf.Tensor) -> tf.Tensor:
        """The model's input, except that the tag marks are still in it."""
        written, target = term_sides(sentences.spans)
        words = tf.where(
            modes == AS_PLACEHOLDER, UNNUMBERED, tf.where(modes == AS_TARGET, target, written)
        )
        text = sentences.fill(tf.where(is_one_of(marks, TAG_MARKS), marks, words))
        return number_placeholders(text, self._stand_ins)

    def _decode(
        self, sentences: MaskedText, rows: tf.Tensor, counts: tf.Tensor, decode: DecodeFn
    ) -> tuple[tf.Tensor, ...]:
        """The outputs and scores of each sentence's last attempt, and each span's final mode."""
        (marks, text_indices), target = sentences.marks(), term_sides(sentences.spans)[1]
        is_term, is_checked = marks == TERM, is_one_of(marks, TERM + NUMBER)
        patterns = tf.where(is_term, term_pattern(target), number_pattern(target))
        shape = [tf.size(rows), tf.maximum(tf.reduce_max(counts), 1)]

        def attempt(
            number: tf.Tensor,
            is_pending: tf.Tensor,
            modes: tf.Tensor,
            found: tuple[tf.Tensor, ...],
        ) -> tuple[object, ...]:
            pending = true_indices(is_pending)
            inputs = tf.gather(without_tags(self._model_input(sentences, marks, modes)), pending)
            outputs, scores = decode(inputs, tf.gather(rows, pending))
            outputs = collapse_plain_spaces(self._spell(clean_output(outputs), inputs))
            found = tuple(
                tf.tensor_scatter_nd_update(old, pending[:, None], pad_to_match(new, old))
                for old, new in zip(found, (outputs, scores), strict=True)
            )
            to_check = true_indices(
                is_checked & (modes != AS_PLACEHOLDER) & tf.gather(is_pending, text_indices)
            )
            lacking = _is_missing(
                stand_ins_to_placeholders(found[0], self._stand_ins),
                tf.gather(counts, rows),
                tf.gather(text_indices, to_check),
                tf.gather(patterns, to_check),
            )
            failed = segment_any(lacking, to_check, tf.size(marks))
            is_pending = segment_any(failed, text_indices, tf.size(rows))
            modes = tf.where(failed, tf.where(is_term, modes + 1, AS_PLACEHOLDER), modes)
            is_last_resort = (
                (number + 2 >= MAX_ATTEMPTS) & is_checked & tf.gather(is_pending, text_indices)
            )
            return number + 1, is_pending, tf.where(is_last_resort, AS_PLACEHOLDER, modes), found

        vector, matrix = tf.TensorShape([None]), tf.TensorShape([None, None])
        _, _, modes, found = tf.while_loop(
            lambda _, is_pending, *__: tf.reduce_any(is_pending),
            attempt,
            (
                0,
                tf.ones_like(rows, tf.bool),
                _initial_modes(marks),
                (tf.fill(shape, ""), tf.zeros(shape)),
            ),
            shape_invariants=(tf.TensorShape([]), vector, vector, (matrix, matrix)),
        )
        return *found, modes

    def _insert_tags(
        self, outputs: tf.Tensor, inputs: tf.Tensor, tags: "_SpanRanges"
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Inserts the tags. Also returns, for each output, whether a tag pair ended up empty."""
        tagged = true_indices((tags.counts > 0) & (outputs != ""))

        def place(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            own = tags.values[tags.first[index] : tags.first[index] + tags.counts[index]]
            return self._place_tags(inputs[index], own, outputs[index])

        placed, kept_its_words = tf.map_fn(
            place, tagged, fn_output_signature=(tf.string, tf.bool), parallel_iterations=1
        )
        return (
            tf.tensor_scatter_nd_update(outputs, tagged[:, None], placed),
            segment_any(~kept_its_words, tagged, tf.size(outputs)),
        )


class _SpanRanges(NamedTuple):
    """Selected spans. Output i owns `values[first[i] : first[i] + counts[i]]`."""

    values: tf.Tensor
    first: tf.Tensor
    counts: tf.Tensor

    @classmethod
    def of(
        cls,
        spans: tf.Tensor,
        wanted: tf.Tensor,
        text_indices: tf.Tensor,
        sentence: tf.Tensor,
        size: tf.Tensor,
    ) -> "_SpanRanges":
        counts = tf.math.unsorted_segment_sum(tf.cast(wanted, tf.int32), text_indices, size)
        first = tf.cumsum(counts, exclusive=True)
        return cls(
            tf.gather(spans, true_indices(wanted)),
            tf.gather(first, sentence),
            tf.gather(counts, sentence),
        )


def _initial_modes(marks: tf.Tensor) -> tf.Tensor:
    return tf.where(marks == VERBATIM, AS_PLACEHOLDER, AS_WRITTEN)


def _is_missing(
    outputs: tf.Tensor, counts: tf.Tensor, sentences: tf.Tensor, patterns: tf.Tensor
) -> tf.Tensor:
    """For each pattern, whether any output of its sentence has fewer matches than the source."""
    _, kind, times = tf.unique_with_counts(tf.strings.as_string(sentences) + " " + patterns)
    repeated_patterns = (
        "(?s)(?:.*(?:" + patterns + ")){" + tf.strings.as_string(tf.gather(times, kind)) + "}.*"
    )
    check, column = repeat_indices(tf.gather(counts, sentences))
    texts = tf.gather_nd(outputs, tf.stack([tf.gather(sentences, check), column], axis=1))
    has_match = tf.map_fn(
        lambda pair: tf.strings.regex_full_match(*pair),
        (texts, tf.gather(repeated_patterns, check)),
        fn_output_signature=tf.bool,
        parallel_iterations=1,
    )
    return segment_any(~has_match, check, tf.size(patterns))


def _is_degenerate(outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """Whether an output is empty, or rambles on after a source of a word or two."""
    is_empty = tf.strings.regex_full_match(outputs, rf"[\pZ{GAP}{PLACEHOLDERS}]*")
    size = tf.strings.length(sources)
    is_long = tf.strings.length(outputs, "UTF8_CHAR") > 2 * size + 16
    rambles = is_long | (_repeats_a_letter(outputs) & ~_repeats_a_letter(sources))
    return is_empty | (rambles & (size <= SHORT_SOURCE_BYTES))


def _repeats_a_letter(text: tf.Tensor) -> tf.Tensor:
    """Whether a letter occurs four times in a row. RE2 has no backreferences."""
    return contains(text, "(?i)" + "|".join(letter * 4 for letter in string.ascii_lowercase))


def _restore_enclosing_quotes(outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """Restores the quotes or brackets around a source, if the output has fewer of them."""
    whole = f"^{_ENCLOSED}$"
    opening, closing, stop = (tf.strings.regex_replace(sources, whole, rf"\{n}") for n in (1, 2, 3))
    wanted, written = (
        tf.strings.length(tf.strings.regex_replace(text, f"[^{_QUOTES}]", ""), "UTF8_CHAR")
        for text in (sources, outputs)
    )
    is_lost = tf.strings.regex_full_match(sources, _ENCLOSED) & (written < wanted)
    bare = tf.strings.regex_replace(outputs, f"[{_QUOTES}]", "")
    has_stop = (closing != "") & (stop != "")
    bare = collapse_plain_spaces(
        tf.where(has_stop, tf.strings.regex_replace(bare, "[.!?]$", ""), bare)
    )
    return tf.where(is_lost, opening + bare + closing + tf.where(has_stop, stop, ""), outputs)


def _is_out_of_order(outputs: tf.Tensor, is_sequential: tf.Tensor) -> tf.Tensor:
    parts, odd, numbers = find_references(outputs)
    chosen = true_indices(tf.gather(is_sequential, numbers))
    numbers, text_indices = (
        tf.gather(numbers, chosen),
        tf.gather(parts.text_index, tf.gather(odd, chosen)),
    )
    falls = (numbers[1:] < numbers[:-1]) & (text_indices[1:] == text_indices[:-1])
    return segment_any(falls, text_indices[1:], tf.size(outputs))
