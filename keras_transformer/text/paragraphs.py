"""Splits rows into sentences for the model, and joins their translations, in TensorFlow ops."""

import unicodedata
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.text import casing, markup, numbers, plurals, spans, string_ops
from keras_transformer.text.invisible_characters import (
    remove_control_characters,
    remove_invisible_characters,
)
from keras_transformer.text.joining import Segments, join_translations
from keras_transformer.text.masked_translation import MaskedTranslator
from keras_transformer.text.masking import (
    BREAK,
    CASELESS_TERM,
    NUMBER,
    TAG_MARKS,
    TERM,
    VERBATIM,
    WORD_MARKS,
    MaskedText,
    is_one_of,
    make_references,
    resolve_references,
)
from keras_transformer.text.row_warnings import CUT_SHORT, MISSING_LETTER, OMISSION, UNTRANSLATED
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
    split_long_sentences,
)
from keras_transformer.text.spelling import GAP
from keras_transformer.text.tags import MAX_TAGS, without_tags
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


class _Sentences(NamedTuple):
    """What is known of whole sentences, before a long one is cut into several segments."""

    index: tf.Tensor  # [segments], the sentence of each
    titles: tf.Tensor  # [sentences], as written if in Title Case, and else empty
    is_unreadable: tf.Tensor  # [segments]: whether the vocabulary lacks all its sentence's words


class _PreparedRequest(NamedTuple):
    """A request, masked and split. Its texts are the rows, then the ICU plurals found in them."""

    segments: Segments
    sentences: _Sentences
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
        self._amounts = numbers.Amounts(settings.source_language, settings.target_language)
        self._translator = MaskedTranslator(
            tokenizer, limits.output, attend, self._amounts, settings.target_language
        )
        decomposed = (not unicodedata.is_normalized("NFC", piece) for piece in tokenizer.pieces())
        self._applies_nfc = sum(decomposed) <= _MAX_DECOMPOSED_PIECES
        specs = string_ops.STRINGS_SPEC, string_ops.STRINGS_SPEC
        self._masked = string_ops.trace_once(self._mask, *specs)
        self._prepare = string_ops.trace_once(self._mask_and_split, *specs)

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
        segments, sentences, originals, rows, reserved = self._prepare(text, terms)
        translated = string_ops.true_indices(segments.is_translatable)
        segment_rows = tf.gather(rows, segments.text_index)
        sentence_rows = tf.gather(segment_rows, translated)
        found = self._translator(
            segments.masked.take(segments.is_translatable),
            sentence_rows,
            counts,
            string_ops.contains(originals, markup.SEQUENTIAL),
            decode,
        )
        translations = casing.restore_capitals(
            found.text,
            tf.gather(sentences.index, translated),
            casing.capitalized_words(sentences.titles),
        )
        joined = join_translations(segments, translations, tf.gather(counts, rows))
        reserved = tf.repeat(tf.gather(reserved, rows), tf.shape(joined)[1], axis=0)
        restored = resolve_references(markup.escape(tf.reshape(joined, [-1]), reserved), originals)
        outputs = plurals.reinsert(tf.reshape(restored, tf.shape(joined)), tf.size(text))

        def in_row(flags: tf.Tensor, rows: tf.Tensor = sentence_rows) -> tf.Tensor:
            return string_ops.segment_any(flags, rows, tf.size(text))

        warnings = {
            UNTRANSLATED: in_row(found.is_untranslated)
            | in_row(sentences.is_unreadable, segment_rows),
            CUT_SHORT: in_row(found.is_cut_short),
            OMISSION: in_row(found.has_omission),
            MISSING_LETTER: string_ops.contains(outputs[:, 0], GAP),
        }
        scores = tf.math.unsorted_segment_sum(found.scores, sentence_rows, tf.size(text))
        return RowOutputs(outputs, scores, list_warnings(warnings))

    def as_model_pair(
        self, source: tf.Tensor, translation: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """A span of the translation gets the word that the model reads for it in the source."""
        no_terms, size = tf.fill(tf.shape(source), ""), tf.size(source)
        segments, _, originals, rows, _ = self._prepare(source, no_terms)
        sentence_rows = tf.gather(rows, segments.text_index)
        read = self._translator.initial_model_input(segments.masked) + " "
        words = self._translator.initial_words(segments.masked)

        def numbered(rows: tf.Tensor, spans: tf.Tensor) -> tf.Tensor:
            keys = string_ops.keyed(rows, term_sides(spans)[0])
            return string_ops.keyed(string_ops.occurrence_numbers(keys), keys)

        masked, target_rows, _ = self._masked(translation, no_terms)
        (marks, owners), written = masked.marks(), term_sides(masked.spans)[0]
        place = string_ops.index_among(
            numbered(tf.gather(target_rows, owners), masked.spans),
            numbered(tf.gather(sentence_rows, segments.masked.marks()[1]), originals),
        )
        found = tf.gather(tf.concat([[""], words], 0), place + 1)
        found = tf.where(marks == VERBATIM, found, tf.where(marks == BREAK, " ", written))
        target = without_tags(masked.fill(tf.where(is_one_of(marks, TAG_MARKS), marks, found)))
        joined = tf.strings.unsorted_segment_join(read, sentence_rows, size)
        return string_ops.collapse_whitespace(joined), target[:size]

    def _mask_and_split(self, text: tf.Tensor, terms: tf.Tensor) -> _PreparedRequest:
        masked, rows, reserved = self._masked(text, terms)
        segments, sentences = self._split(masked)
        # From here on, spans that must not change are references, which later steps cannot alter.
        originals, (marks, _) = segments.masked.spans, segments.masked.marks()
        protected = tf.where(
            is_one_of(marks, TERM + NUMBER), originals, make_references(tf.size(marks))
        )
        masked = numbers.mark_counts(
            MaskedText(segments.masked.text, protected),
            string_ops.contains(originals, markup.COUNTING),
        )
        return _PreparedRequest(
            segments._replace(masked=masked), sentences, originals, rows, reserved
        )

    def _mask(self, text: tf.Tensor, terms: tf.Tensor) -> tuple[MaskedText, tf.Tensor, tf.Tensor]:
        """The masked texts, the row of each, and the escaping rules that apply to each row."""
        text = remove_control_characters(text)
        text = tf.where(string_ops.strip(text) == "", "", text)
        masked, rows = MaskedText.plain(text), tf.range(tf.size(text))
        if protects := self._settings.protect_spans:
            masked, rows = plurals.extract(text)
            masked = markup.mask_markup(masked, self._settings.patterns)
            masked = markup.merge_adjacent_spans(markup.mask_markdown(spans.mask_addresses(masked)))
        else:
            masked = markup.mask_neutral_tokens(masked)
        unmasked_text = string_ops.join_parts(masked.text, rows, tf.size(text))
        reserved = markup.reserved_characters(text, unmasked_text) & protects
        masked = masked._replace(text=remove_invisible_characters(masked.text, self._applies_nfc))
        masked = self._terms.mask(masked, terms, rows)
        if protects:
            masked = spans.mask_long_numbers_and_symbols(self._amounts.mask(masked))
        return masked, rows, reserved

    def _split(self, masked: MaskedText) -> tuple[Segments, _Sentences]:
        sentences, is_gap = self._splitter(masked.text)
        masked, is_upper, titles = self._truecase(masked._replace(text=sentences.text), is_gap)
        had_words = string_ops.contains(masked.text, r"\pL{2}")
        if self._settings.protect_spans or self._tokenizer.stand_ins:
            masked = spans.mask_unreadable(masked, self._tokenizer)
        is_unreadable = had_words & ~string_ops.contains(masked.text, r"\pL")
        if self._settings.protect_spans:
            masked = numbers.mark_numbers(masked)

        def is_translatable(text: tf.Tensor, sentence: tf.Tensor) -> tf.Tensor:
            return string_ops.contains(text, r"\pL") & ~tf.gather(is_gap, sentence)

        text, sentence = split_long_sentences(
            masked.text,
            lambda text, sentence: (
                is_translatable(text, sentence) & self._is_too_long(masked._replace(text=text))
            ),
        )
        segments = Segments(
            masked._replace(text=text),
            tf.gather(sentences.text_index, sentence),
            is_translatable(text, sentence),
            tf.gather(is_upper, sentence),
        )
        return segments, _Sentences(sentence, titles, tf.gather(is_unreadable, sentence))

    def _truecase(
        self, masked: MaskedText, is_gap: tf.Tensor
    ) -> tuple[MaskedText, tf.Tensor, tf.Tensor]:
        """Truecases upper-case and Title Case sentences.

        Also returns which were in upper case, and the text of those in Title Case. Glossary
        terms match regardless of case only in those sentences.
        """
        (marks, text_indices), written = masked.marks(), term_sides(masked.spans)[0]
        is_term = is_one_of(marks, TERM + CASELESS_TERM)
        readable = tf.where(is_gap, "", masked.fill(tf.where(is_term, written, "")))
        is_upper = casing.is_upper_case(readable)
        needs_truecasing = is_upper | casing.is_title_case(readable)
        in_truecased, count = tf.gather(needs_truecasing, text_indices), tf.size(needs_truecasing)

        texts = tf.concat([masked.text, written], 0)
        in_upper = tf.concat([is_upper, tf.gather(is_upper, text_indices)], 0)
        chosen = string_ops.true_indices(tf.concat([needs_truecasing, in_truecased & is_term], 0))
        texts = tf.cond(
            tf.size(chosen) > 0,
            lambda: tf.tensor_scatter_nd_update(
                texts,
                chosen[:, None],
                casing.truecase(
                    tf.gather(texts, chosen),
                    chosen < count,
                    tf.gather(in_upper, chosen),
                    self._tokenizer.source,
                ),
            ),
            lambda: texts,
        )
        is_text = (marks == CASELESS_TERM) & ~in_truecased
        marks = tf.where(is_term, TERM, marks)
        kept = tf.gather(
            with_sources(masked.spans, marks, texts[count:]), string_ops.true_indices(~is_text)
        )
        text = masked._replace(text=texts[:count]).fill(tf.where(is_text, written, marks))
        titles = tf.where(needs_truecasing & ~is_upper, masked.text, "")
        # A lone word that is usually in capitals, such as FAQ, is an acronym and not emphasis.
        is_acronym = (text == masked.text) & tf.strings.regex_full_match(text, r"\p{Lu}+")
        return MaskedText(text, kept), is_upper & ~is_acronym, titles

    def _is_too_long(self, segments: MaskedText) -> tf.Tensor:
        model_input = self._translator.initial_model_input(segments)
        tokens = self._tokenizer.source.encode_tensor(model_input).row_lengths()
        has_too_many_spans = (
            string_ops.count_characters(segments.text, WORD_MARKS) > len(PLACEHOLDERS)
        ) | (string_ops.count_characters(segments.text, TAG_MARKS) > MAX_TAGS)
        # A source prefix counts as tokens, so even one character may be too long.
        divisible = tf.strings.length(segments.text, "UTF8_CHAR") > 1
        return divisible & (has_too_many_spans | (tokens > self._max_tokens))
