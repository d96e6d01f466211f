"""Translates masked sentences so that their glossary terms, numbers and tags survive.

The first attempt leaves terms and numbers as written, because the model translates best that way.
If the translation lacks one, the sentence is retried with the target term or a placeholder instead.
If its markup breaks, it is translated in parts. One loop makes all these attempts.
"""

from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text.alphabet import LetterCorrector
from keras_transformer.text.attempts import MAX_ATTEMPTS, WHOLE_ATTEMPTS
from keras_transformer.text.failed_outputs import is_degenerate, is_echo
from keras_transformer.text.invisible_characters import clean_output
from keras_transformer.text.joining import Segments, join_translations
from keras_transformer.text.masking import (
    COUNT,
    NUMBER,
    TAG_MARKS,
    TERM,
    VERBATIM,
    MaskedText,
    find_references,
    is_one_of,
)
from keras_transformer.text.numbers import Amounts, number_pattern, rewrite_numbers
from keras_transformer.text.omissions import OmissionFinder
from keras_transformer.text.placeholders import (
    UNNUMBERED,
    fill_placeholders,
    number_placeholders,
    space_out_placeholders,
    stand_ins_to_placeholders,
)
from keras_transformer.text.segments import AttentionFn, DecodeFn, pad_to_match
from keras_transformer.text.sentences import separate_at_markup
from keras_transformer.text.string_ops import (
    collapse_plain_spaces,
    contains,
    keyed,
    occurrence_numbers,
    repeat_indices,
    segment_any,
    split_marked,
    true_indices,
)
from keras_transformer.text.tags import TagPlacer, without_tags
from keras_transformer.text.terms import term_pattern, term_sides
from keras_transformer.text.tokenizer import PLACEHOLDERS, Tokenizer

# How a span appears in the model's input: as in the source, as its target term, or as a
# placeholder.
AS_WRITTEN, AS_TARGET, AS_PLACEHOLDER = range(3)
_CHECKED_MARKS = TERM + NUMBER + COUNT

_OPENERS, _CLOSERS = r""""“„«»(\[""", r""""”“»«)\]"""
_QUOTES = rf"{_OPENERS}{_CLOSERS}「」『』（）"
_ENCLOSED = rf"([{_OPENERS}]*)[^{_QUOTES}]*?([{_CLOSERS}]*)([.!?]?)"


class Translations(NamedTuple):
    """The flags are those of each sentence's best output."""

    text: tf.Tensor  # [sentences, n]
    scores: tf.Tensor  # [sentences, n]
    is_untranslated: tf.Tensor  # [sentences]
    is_cut_short: tf.Tensor  # [sentences]
    has_omission: tf.Tensor  # [sentences]


class _Plan(NamedTuple):
    """What the next attempt does."""

    is_pending: tf.Tensor  # [sentences]
    in_parts: tf.Tensor  # [sentences]
    modes: tf.Tensor  # [spans]


class MaskedTranslator:
    def __init__(
        self,
        tokenizer: Tokenizer,
        max_tokens: int,
        attend: AttentionFn,
        amounts: Amounts,
        target_language: str | None,
    ) -> None:
        self._stand_ins, self._spell = tokenizer.stand_ins, tokenizer.spell
        self._is_unreadable, self._amounts = tokenizer.source.is_unreadable, amounts
        self._correct_letters = LetterCorrector(target_language)
        self._place_tags = TagPlacer(tokenizer, max_tokens, attend)
        self._find_omissions = OmissionFinder(tokenizer, max_tokens, attend)

    def initial_model_input(self, sentences: MaskedText) -> tf.Tensor:
        """The text that the model gets in the first attempt."""
        marks, _ = sentences.marks()
        modes = self._initial_modes(sentences, marks)
        return without_tags(self._model_input(sentences, marks, modes))

    def initial_words(self, sentences: MaskedText) -> tf.Tensor:
        """What stands for each span in `initial_model_input`."""
        marks, owners = sentences.marks()
        is_hidden = self._initial_modes(sentences, marks) == AS_PLACEHOLDER
        stand_ins = [*(self._stand_ins or PLACEHOLDERS)]
        number = occurrence_numbers(keyed(owners, tf.where(is_hidden, "hidden", "")))
        hidden = tf.gather(stand_ins, tf.minimum(number, len(stand_ins) - 1))
        return tf.where(is_hidden, hidden, term_sides(sentences.spans)[0])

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
        (marks, owners), size = sentences.marks(), tf.size(rows)

        def attempt(number: tf.Tensor, plan: _Plan, before: Translations) -> tuple[object, ...]:
            parts, spans = _parts_to_read(sentences, owners, plan)
            sentence = tf.gather(parts.text_index, true_indices(parts.is_translatable))
            found, lacking, broken = self._translate_once(
                parts.masked.take(parts.is_translatable),
                tf.gather(plan.modes, spans),
                tf.gather(rows, sentence),
                counts,
                is_sequential,
                decode,
            )
            text = join_translations(parts, found.text, tf.gather(counts, rows))
            scores = tf.math.unsorted_segment_sum(found.scores, sentence, size)
            after = Translations(
                tf.where(plan.is_pending[:, None], text, before.text),
                tf.where(plan.is_pending[:, None], scores, before.scores),
                *(
                    tf.where(plan.is_pending, segment_any(new, sentence, size), old)
                    for new, old in zip(found[2:], before[2:], strict=True)
                ),
            )
            lacking, broken = (
                segment_any(lacking, spans, tf.size(marks)),
                segment_any(broken, sentence, size),
            )
            return number + 1, _next_plan(number + 1, plan, marks, owners, lacking, broken), after

        shape, no = [size, tf.maximum(tf.reduce_max(counts), 1)], tf.zeros([size], tf.bool)
        vector, matrix = tf.TensorShape([None]), tf.TensorShape([None, None])
        _, _, found = tf.while_loop(
            lambda number, plan, _: (number < MAX_ATTEMPTS) & tf.reduce_any(plan.is_pending),
            attempt,
            (
                0,
                _Plan(~no, no, self._initial_modes(sentences, marks)),
                Translations(tf.fill(shape, ""), tf.zeros(shape), no, no, no),
            ),
            shape_invariants=(
                tf.TensorShape([]),
                _Plan(vector, vector, vector),
                Translations(matrix, matrix, vector, vector, vector),
            ),
        )
        return Translations(*found)

    def _translate_once(
        self,
        sentences: MaskedText,
        modes: tf.Tensor,
        rows: tf.Tensor,
        row_counts: tf.Tensor,
        is_sequential: tf.Tensor,
        decode: DecodeFn,
    ) -> tuple[Translations, tf.Tensor, tf.Tensor]:
        """Also returns which spans an output lacks, and which sentences' markup is broken."""
        (marks, owners), size = sentences.marks(), tf.size(rows)
        inputs = self._model_input(sentences, marks, modes)
        sources, counts = without_tags(inputs), tf.gather(row_counts, rows)
        decoded = decode(sources, rows)
        blank = tf.fill([size, tf.maximum(tf.reduce_max(row_counts), 1)], "")
        found = collapse_plain_spaces(self._spell(clean_output(decoded.text), sources))
        found = pad_to_match(self._correct_letters(found, sources), blank)
        plain = stand_ins_to_placeholders(found, self._stand_ins)
        lacking = self._find_lacking(plain, counts, sentences.spans, marks, owners, modes)

        # From here on, each output of each sentence has an entry of its own.
        sentence, column = repeat_indices(counts)
        places, read = tf.stack([sentence, column], axis=1), tf.gather(sources, sentence)
        is_copied = is_degenerate(tf.gather_nd(plain, places), read)
        outputs = _restore_enclosing_quotes(tf.gather_nd(found, places), read)
        targets = term_sides(sentences.spans)[1]
        tags = _SpanRanges.of(targets, is_one_of(marks, TAG_MARKS), owners, sentence, size)
        outputs, has_empty_pair = self._insert_tags(
            tf.where(is_copied, "", outputs), tf.gather(inputs, sentence), tags
        )
        outputs = space_out_placeholders(stand_ins_to_placeholders(outputs, self._stand_ins))
        is_hidden = modes == AS_PLACEHOLDER
        outputs, times = rewrite_numbers(outputs, sentence, sentences, ~is_hidden)
        outputs = fill_placeholders(
            outputs, *_SpanRanges.of(targets, is_hidden, owners, sentence, size)
        )
        outputs = tf.where(is_copied, tf.gather(sentences.fill(targets), sentence), outputs)

        # Each output has each count, as `_find_lacking` checks, and must have it only once.
        written = tf.math.unsorted_segment_sum(tf.cast(~is_copied, tf.int32), sentence, size)
        lacking |= (marks == COUNT) & ~is_hidden & (times != tf.gather(written, owners))
        broken = has_empty_pair | _is_out_of_order(outputs, is_sequential)
        is_failure = segment_any(is_copied & (column == 0), sentence, size)
        is_final = ~(is_failure | segment_any(lacking, owners, size))
        translations = Translations(
            tf.tensor_scatter_nd_update(blank, places, outputs),
            pad_to_match(decoded.scores, blank),
            is_failure | is_echo(found[:, 0], sources),
            decoded.is_cut_short[:, 0] & ~is_failure,
            self._find_omissions(tf.where(is_final, sources, ""), found[:, 0]),
        )
        return translations, lacking, segment_any(broken, sentence, size)

    def _initial_modes(self, sentences: MaskedText, marks: tf.Tensor) -> tf.Tensor:
        # The vocabulary may lack an amount's currency sign.
        amounts = tf.where(marks == NUMBER, term_sides(sentences.spans)[0], "")
        is_hidden = (marks == VERBATIM) | self._is_unreadable(amounts)
        return tf.where(is_hidden, AS_PLACEHOLDER, AS_WRITTEN)

    def _model_input(self, sentences: MaskedText, marks: tf.Tensor, modes: tf.Tensor) -> tf.Tensor:
        """The model's input, except that the tag marks are still in it."""
        written, target = term_sides(sentences.spans)
        words = tf.where(
            modes == AS_PLACEHOLDER, UNNUMBERED, tf.where(modes == AS_TARGET, target, written)
        )
        text = sentences.fill(tf.where(is_one_of(marks, TAG_MARKS), marks, words))
        return number_placeholders(text, self._stand_ins)

    def _find_lacking(
        self,
        outputs: tf.Tensor,
        counts: tf.Tensor,
        spans: tf.Tensor,
        marks: tf.Tensor,
        owners: tf.Tensor,
        modes: tf.Tensor,
    ) -> tf.Tensor:
        """For each span that the model read, whether an output has it too seldom."""
        checked = true_indices(is_one_of(marks, _CHECKED_MARKS) & (modes != AS_PLACEHOLDER))
        (written, target), sentences = (
            term_sides(tf.gather(spans, checked)),
            tf.gather(owners, checked),
        )
        is_term = tf.gather(marks, checked) == TERM
        patterns = tf.where(is_term, term_pattern(target), number_pattern(written))
        _, kind, times = tf.unique_with_counts(keyed(sentences, patterns))
        patterns = (
            "(?:.*(?:" + patterns + ")){" + tf.strings.as_string(tf.gather(times, kind)) + "}"
        )
        # One mention of a currency may serve several amounts: "von 15 auf 40 Dollar".
        currencies = self._amounts.currency_pattern(tf.where(is_term, "", written))
        priced = true_indices(currencies != "")
        patterns = tf.concat([patterns, ".*(?:" + tf.gather(currencies, priced) + ")"], 0)
        checked = tf.concat([checked, tf.gather(checked, priced)], 0)
        is_missing = _is_missing(outputs, counts, tf.gather(owners, checked), patterns)
        return segment_any(is_missing, checked, tf.size(marks))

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


def _parts_to_read(
    sentences: MaskedText, owners: tf.Tensor, plan: _Plan
) -> tuple[Segments, tf.Tensor]:
    """The pending sentences or their parts, and the index of each span that the model will read."""
    pending, masked = true_indices(plan.is_pending), sentences.take(plan.is_pending)
    in_parts = tf.gather(plan.in_parts, pending)
    parts = split_marked(tf.where(in_parts, separate_at_markup(masked.text), masked.text))
    masked, has_words = masked._replace(text=parts.text), contains(parts.text, r"\pL")
    spans = true_indices(tf.gather(plan.is_pending, owners))
    return (
        Segments(masked, tf.gather(pending, parts.text_index), has_words, tf.zeros_like(has_words)),
        tf.gather(spans, true_indices(tf.gather(has_words, masked.marks()[1]))),
    )


def _next_plan(
    attempts_made: tf.Tensor,
    plan: _Plan,
    marks: tf.Tensor,
    owners: tf.Tensor,
    lacking: tf.Tensor,
    broken: tf.Tensor,
) -> _Plan:
    """The last whole attempt, and the one in parts, hide every span, so that none can be lost."""
    is_retried = segment_any(lacking, owners, tf.size(broken))
    in_parts = broken & ~is_retried & ~plan.in_parts
    is_last = in_parts | (is_retried & (attempts_made + 1 >= WHOLE_ATTEMPTS))
    modes = tf.where(lacking, tf.where(marks == TERM, plan.modes + 1, AS_PLACEHOLDER), plan.modes)
    is_hidden = is_one_of(marks, _CHECKED_MARKS) & tf.gather(is_last, owners)
    return _Plan(is_retried | in_parts, in_parts, tf.where(is_hidden, AS_PLACEHOLDER, modes))


def _is_missing(
    outputs: tf.Tensor, counts: tf.Tensor, sentences: tf.Tensor, patterns: tf.Tensor
) -> tf.Tensor:
    """For each pattern, whether any output of its sentence does not start with a match."""
    check, column = repeat_indices(tf.gather(counts, sentences))
    texts = tf.gather_nd(outputs, tf.stack([tf.gather(sentences, check), column], axis=1))
    has_match = tf.map_fn(
        lambda pair: tf.strings.regex_full_match(*pair),
        (texts, tf.gather("(?s)" + patterns + ".*", check)),
        fn_output_signature=tf.bool,
        parallel_iterations=1,
    )
    return segment_any(~has_match, check, tf.size(patterns))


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
