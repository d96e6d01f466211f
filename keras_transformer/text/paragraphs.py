"""Splits rows into sentences for the model, and joins their translations, in TensorFlow ops."""

import unicodedata
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.text import casing, markup, plurals, spans, string_ops
from keras_transformer.text.invisible_characters import (
    remove_control_characters,
    remove_invisible_characters,
)
from keras_transformer.text.masked_translation import MaskedTranslator, Translations
from keras_transformer.text.masking import (
    CASELESS_TERM,
    NUMBER,
    REFERENCE,
    TAG_MARKS,
    TERM,
    WORD_MARKS,
    MaskedText,
    is_one_of,
    make_references,
    resolve_references,
)
from keras_transformer.text.row_warnings import MISSING_LETTER, UNTRANSLATED
from keras_transformer.text.segments import (
    AttentionFn,
    DecodeFn,
    RowOutputs,
    Segmenter,
    TokenLimits,
    add_error,
    blank_failed_rows,
    list_warnings,
)
from keras_transformer.text.sentences import (
    SentenceSplitter,
    separate_at_markup,
    split_long_sentences,
)
from keras_transformer.text.spelling import GAP
from keras_transformer.text.tags import MAX_TAGS
from keras_transformer.text.terms import (
    TERMS_ERROR,
    TermMatcher,
    are_malformed,
    term_sides,
    with_sources,
)
from keras_transformer.text.tokenizer import PLACEHOLDERS, Tokenizer

# If NFC would change more pieces than this, the vocabulary was learned from decomposed text, and
# input is not composed.
_MAX_DECOMPOSED_PIECES = 10
_UNSPACED_END = rf"[。！？、，](?:[」』）”’]|{REFERENCE})*$"


class Segments(NamedTuple):
    """The segments of all rows. One that is not translatable, such as white space, is copied."""

    masked: MaskedText  # [segments]
    text_index: tf.Tensor  # [segments], the index of the text that each belongs to
    is_translatable: tf.Tensor  # [segments]
    is_upper: tf.Tensor  # [segments]


class _PreparedRequest(NamedTuple):
    """A request, masked and split. Its texts are the rows, then the ICU plurals found in them."""

    segments: Segments
    originals: tf.Tensor  # The texts that the segments' references stand for.
    rows: tf.Tensor  # [texts], the row of each
    reserved: tf.Tensor  # [rows, rules], for `markup.escape`


class ParagraphSegmenter(Segmenter):
    def __init__(
        self,
        tokenizer: Tokenizer,
        settings: DecodeSettings,
        limits: TokenLimits,
        attend: AttentionFn,
    ) -> None:
        self._tokenizer = tokenizer
        self._settings = settings
        self._max_tokens = limits.input
        self._terms = TermMatcher(settings.glossary)
        self._splitter = SentenceSplitter(settings.source_language, settings.split_sentences)
        self._translator = MaskedTranslator(tokenizer, limits.output, attend)
        decomposed = (not unicodedata.is_normalized("NFC", piece) for piece in tokenizer.pieces())
        self._applies_nfc = sum(decomposed) <= _MAX_DECOMPOSED_PIECES
        self._prepare = string_ops.trace_once(
            self._mask_and_split, string_ops.STRINGS_SPEC, string_ops.STRINGS_SPEC
        )

    def check(self, text: tf.Tensor, terms: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        errors = add_error(errors, are_malformed(blank_failed_rows(terms, errors)), TERMS_ERROR)
        if not self._settings.protect_spans:
            return errors
        message = "the markup cannot be kept: a plural or select is not well-formed"
        return add_error(
            errors,
            plurals.is_malformed(remove_control_characters(blank_failed_rows(text, errors))),
            message,
        )

    def translate(
        self, text: tf.Tensor, terms: tf.Tensor, counts: tf.Tensor, decode: DecodeFn
    ) -> RowOutputs:
        segments, originals, rows, reserved = self._prepare(text, terms)
        sentence_rows = tf.gather(
            rows, tf.gather(segments.text_index, string_ops.true_indices(segments.is_translatable))
        )
        found = self._translate_sentences(
            segments.masked.take(segments.is_translatable),
            sentence_rows,
            counts,
            string_ops.contains(originals, markup.SEQUENTIAL),
            decode,
        )
        joined = _join_translations(segments, found.text, tf.gather(counts, rows))
        reserved = tf.repeat(tf.gather(reserved, rows), tf.shape(joined)[1], axis=0)
        restored = resolve_references(markup.escape(tf.reshape(joined, [-1]), reserved), originals)
        outputs = plurals.reinsert(tf.reshape(restored, tf.shape(joined)), tf.size(text))
        warnings = {
            UNTRANSLATED: string_ops.segment_any(
                found.is_untranslated, sentence_rows, tf.size(text)
            ),
            MISSING_LETTER: string_ops.contains(outputs[:, 0], GAP),
        }
        scores = tf.math.unsorted_segment_sum(found.scores, sentence_rows, tf.size(text))
        return RowOutputs(outputs, scores, list_warnings(warnings))

    def _mask_and_split(self, text: tf.Tensor, terms: tf.Tensor) -> _PreparedRequest:
        text = remove_control_characters(text)
        masked, rows, reserved = self._mask(tf.where(string_ops.strip(text) == "", "", text), terms)
        segments = self._split(masked)
        # From here on, spans that must not change are references, which later steps cannot alter.
        originals, (marks, _) = segments.masked.spans, segments.masked.marks()
        protected = tf.where(
            is_one_of(marks, TERM + NUMBER), originals, make_references(tf.size(marks))
        )
        segments = segments._replace(masked=MaskedText(segments.masked.text, protected))
        return _PreparedRequest(segments, originals, rows, reserved)

    def _mask(self, text: tf.Tensor, terms: tf.Tensor) -> tuple[MaskedText, tf.Tensor, tf.Tensor]:
        """The masked texts, the row of each, and the escaping rules that apply to each row."""
        masked, rows = MaskedText.plain(text), tf.range(tf.size(text))
        if protects := self._settings.protect_spans:
            masked, rows = plurals.extract(text)
            masked = markup.mask_markup(masked, self._settings.patterns)
            masked = markup.merge_adjacent_spans(markup.mask_markdown(spans.mask_addresses(masked)))
        unmasked_text = string_ops.join_parts(masked.text, rows, tf.size(text))
        reserved = markup.reserved_characters(text, unmasked_text) & protects
        masked = masked._replace(text=remove_invisible_characters(masked.text, self._applies_nfc))
        masked = self._terms.mask(masked, terms, rows)
        return spans.mask_long_numbers_and_symbols(masked) if protects else masked, rows, reserved

    def _split(self, masked: MaskedText) -> Segments:
        sentences, is_gap = self._splitter(masked.text)
        masked, is_upper = self._truecase(masked._replace(text=sentences.text), is_gap)
        if self._settings.protect_spans or self._tokenizer.stand_ins:
            masked = spans.mask_unreadable(masked, self._tokenizer)
        if self._settings.protect_spans:
            masked = spans.mark_numbers(masked)

        def is_translatable(text: tf.Tensor, sentence: tf.Tensor) -> tf.Tensor:
            return string_ops.contains(text, r"\pL") & ~tf.gather(is_gap, sentence)

        text, sentence = split_long_sentences(
            masked.text,
            lambda text, sentence: (
                is_translatable(text, sentence) & self._is_too_long(masked._replace(text=text))
            ),
        )
        return Segments(
            masked._replace(text=text),
            tf.gather(sentences.text_index, sentence),
            is_translatable(text, sentence),
            tf.gather(is_upper, sentence),
        )

    def _truecase(self, masked: MaskedText, is_gap: tf.Tensor) -> tuple[MaskedText, tf.Tensor]:
        """Truecases upper-case and Title Case sentences, and says which were in upper case.

        Glossary terms match regardless of case only in those sentences.
        """
        (marks, text_indices), written = masked.marks(), term_sides(masked.spans)[0]
        is_term = is_one_of(marks, TERM + CASELESS_TERM)
        readable = tf.where(is_gap, "", masked.fill(tf.where(is_term, written, "")))
        is_upper = casing.is_upper_case(readable)
        needs_truecasing = is_upper | casing.is_title_case(readable)
        in_truecased, count = tf.gather(needs_truecasing, text_indices), tf.size(needs_truecasing)

        texts = tf.concat([masked.text, written], 0)
        chosen = string_ops.true_indices(tf.concat([needs_truecasing, in_truecased & is_term], 0))
        texts = tf.cond(
            tf.size(chosen) > 0,
            lambda: tf.tensor_scatter_nd_update(
                texts,
                chosen[:, None],
                casing.truecase(tf.gather(texts, chosen), chosen < count, self._tokenizer.source),
            ),
            lambda: texts,
        )
        is_text = (marks == CASELESS_TERM) & ~in_truecased
        marks = tf.where(is_term, TERM, marks)
        kept = tf.gather(
            with_sources(masked.spans, marks, texts[count:]), string_ops.true_indices(~is_text)
        )
        text = masked._replace(text=texts[:count]).fill(tf.where(is_text, written, marks))
        return MaskedText(text, kept), is_upper

    def _is_too_long(self, segments: MaskedText) -> tf.Tensor:
        model_input = self._translator.initial_model_input(segments)
        tokens = self._tokenizer.source.encode_tensor(model_input).row_lengths()
        has_too_many_spans = (
            string_ops.count_characters(segments.text, WORD_MARKS) > len(PLACEHOLDERS)
        ) | (string_ops.count_characters(segments.text, TAG_MARKS) > MAX_TAGS)
        # A source prefix counts as tokens, so even one character may be too long.
        divisible = tf.strings.length(segments.text, "UTF8_CHAR") > 1
        return divisible & (has_too_many_spans | (tokens > self._max_tokens))

    def _translate_sentences(
        self,
        sentences: MaskedText,
        rows: tf.Tensor,
        counts: tf.Tensor,
        is_sequential: tf.Tensor,
        decode: DecodeFn,
    ) -> Translations:
        """Translates each sentence whole. If that breaks its markup, retries it in parts."""
        size, shape = tf.size(rows), [tf.size(rows), tf.maximum(tf.reduce_max(counts), 1)]

        def attempt(in_parts: tf.Tensor, before: Translations) -> tuple[tf.Tensor, Translations]:
            pending, masked = (
                string_ops.true_indices(before.has_broken_markup),
                sentences.take(before.has_broken_markup),
            )
            parts = string_ops.split_marked(
                tf.where(in_parts, separate_at_markup(masked.text), masked.text)
            )
            masked, is_translatable = (
                masked._replace(text=parts.text),
                string_ops.contains(parts.text, r"\pL"),
            )
            text_index = tf.gather(pending, parts.text_index)
            sentence_of_part = tf.gather(text_index, string_ops.true_indices(is_translatable))
            found = self._translator(
                masked.take(is_translatable),
                tf.gather(rows, sentence_of_part),
                counts,
                is_sequential,
                decode,
            )
            segments = Segments(masked, text_index, is_translatable, tf.zeros_like(is_translatable))
            text = _join_translations(segments, found.text, tf.gather(counts, rows))
            scores = tf.math.unsorted_segment_sum(found.scores, sentence_of_part, size)
            return tf.constant(True), Translations(
                tf.where(before.has_broken_markup[:, None], text, before.text),
                tf.where(before.has_broken_markup[:, None], scores, before.scores),
                string_ops.segment_any(found.has_broken_markup, sentence_of_part, size) & ~in_parts,
                tf.where(
                    before.has_broken_markup,
                    string_ops.segment_any(found.is_untranslated, sentence_of_part, size),
                    before.is_untranslated,
                ),
            )

        pending = tf.ones([size], tf.bool)
        vector, matrix = tf.TensorShape([None]), tf.TensorShape([None, None])
        _, found = tf.while_loop(
            lambda _, found: tf.reduce_any(found.has_broken_markup),
            attempt,
            (
                tf.constant(False),
                Translations(tf.fill(shape, ""), tf.zeros(shape), pending, ~pending),
            ),
            shape_invariants=(tf.TensorShape([]), Translations(matrix, matrix, vector, vector)),
        )
        return Translations(*found)


def _join_translations(segments: Segments, translations: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """Joins the segments' translations into those of their texts, [texts, n]."""
    texts, n = tf.size(counts), tf.shape(translations)[1]
    # Each segment is repeated once for each output that its own text asks for, which may be under
    # n.
    segment, column = string_ops.repeat_indices(tf.gather(counts, segments.text_index))
    # Row 0 is empty, and serves the segments that were not translated.
    numbers = tf.where(
        segments.is_translatable, tf.cumsum(tf.cast(segments.is_translatable, tf.int32)), 0
    )
    padded = tf.concat([tf.fill([1, n], ""), translations], 0)

    def translation(numbers: tf.Tensor) -> tf.Tensor:
        return tf.gather_nd(padded, tf.stack([tf.gather(numbers, segment), column], axis=1))

    copies = segments.masked.fill(term_sides(segments.masked.spans)[1])
    outputs = tf.where(
        tf.gather(segments.is_translatable, segment),
        translation(numbers),
        tf.gather(copies, segment),
    )
    outputs = tf.where(tf.gather(segments.is_upper, segment), casing.upper(outputs), outputs)

    # Chinese and Japanese put no space between sentences.
    is_between = (
        tf.roll(segments.is_translatable, -1, 0)
        & (tf.roll(segments.text_index, -1, 0) == segments.text_index)
        & (tf.range(tf.size(numbers)) + 1 < tf.size(numbers))
    )
    previous = translation(tf.where(is_between, tf.roll(numbers, 1, 0), 0))
    is_dropped = tf.strings.regex_full_match(outputs, " +") & string_ops.contains(
        previous, _UNSPACED_END
    )
    text_index = tf.gather(segments.text_index, segment) * n + column
    return tf.reshape(
        string_ops.join_parts(tf.where(is_dropped, "", outputs), text_index, texts * n), [texts, n]
    )
