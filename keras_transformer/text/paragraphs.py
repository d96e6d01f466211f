"""From whatever users send to sentences that a model can take, and back. All in TensorFlow ops."""

import unicodedata
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.text import casing, cuts, markup, plurals, spans
from keras_transformer.text.faithful import FaithfulTranslator, Translations
from keras_transformer.text.masking import (
    FOLDED_TERM,
    NUMBER,
    REFERENCE,
    TAGS,
    TERM,
    WORDS,
    MaskedText,
    is_one_of,
    references,
    resolve,
)
from keras_transformer.text.noise import without_controls, without_noise
from keras_transformer.text.row_warnings import MISSING_LETTER, UNTRANSLATED
from keras_transformer.text.segments import (
    Answers,
    Attention,
    Decode,
    Segmenter,
    TokenLimits,
    add_error,
    list_warnings,
    without_failed,
)
from keras_transformer.text.sentences import SentenceSplitter, cut_at_markup, shorten
from keras_transformer.text.spelling import GAP
from keras_transformer.text.tags import MAX_TAGS
from keras_transformer.text.terms import TERMS_ERROR, Terms, are_malformed, term_sides, with_sources
from keras_transformer.text.tokenizer import PLACEHOLDERS, Tokenizer

# A vocabulary with more pieces than this that NFC would change was learned from text like that.
_FEW_PIECES = 10
_UNSPACED_END = rf"[。！？、，](?:[」』）”’]|{REFERENCE})*$"


class Segments(NamedTuple):
    """Rows, cut up. A segment that is not wanted, such as white space, passes through."""

    masked: MaskedText  # [segments]
    owner: tf.Tensor  # [segments], the text that each is a part of
    is_wanted: tf.Tensor  # [segments]
    is_upper: tf.Tensor  # [segments]


class _Request(NamedTuple):
    """Its texts are its rows, and after them the plurals that were taken out of those."""

    segments: Segments
    originals: tf.Tensor  # What the segments' references refer to.
    rows: tf.Tensor  # [texts]
    reserved: tf.Tensor  # [rows, characters], for `markup.escape`


class ParagraphSegmenter(Segmenter):
    def __init__(
        self, tokenizer: Tokenizer, settings: DecodeSettings, limits: TokenLimits, attend: Attention
    ) -> None:
        self._tokenizer = tokenizer
        self._settings = settings
        self._max_tokens = limits.input
        self._terms = Terms(settings.glossary)
        self._splitter = SentenceSplitter(settings.source_language, settings.split_sentences)
        self._translator = FaithfulTranslator(tokenizer, limits.output, attend)
        decomposed = (not unicodedata.is_normalized("NFC", piece) for piece in tokenizer.pieces())
        self._composes = sum(decomposed) <= _FEW_PIECES
        self._prepare = cuts.subgraph(self._prepared, cuts.STRINGS, cuts.STRINGS)

    def check(self, text: tf.Tensor, terms: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        errors = add_error(errors, are_malformed(without_failed(terms, errors)), TERMS_ERROR)
        if not self._settings.protect_spans:
            return errors
        message = "the markup cannot be kept: a plural or select is not well-formed"
        return add_error(
            errors, plurals.is_malformed(without_controls(without_failed(text, errors))), message
        )

    def translate(
        self, text: tf.Tensor, terms: tf.Tensor, counts: tf.Tensor, decode: Decode
    ) -> Answers:
        segments, originals, rows, reserved = self._prepare(text, terms)
        sentence_rows = tf.gather(
            rows, tf.gather(segments.owner, cuts.positions(segments.is_wanted))
        )
        found = self._translate_sentences(
            segments.masked.take(segments.is_wanted),
            sentence_rows,
            counts,
            cuts.contains(originals, markup.SEQUENTIAL),
            decode,
        )
        joined = _join(segments, found.text, tf.gather(counts, rows))
        reserved = tf.repeat(tf.gather(reserved, rows), tf.shape(joined)[1], axis=0)
        restored = resolve(markup.escape(tf.reshape(joined, [-1]), reserved), originals)
        outputs = plurals.put_back(tf.reshape(restored, tf.shape(joined)), tf.size(text))
        warnings = {
            UNTRANSLATED: cuts.any_of(found.is_untranslated, sentence_rows, tf.size(text)),
            MISSING_LETTER: cuts.contains(outputs[:, 0], GAP),
        }
        scores = tf.math.unsorted_segment_sum(found.scores, sentence_rows, tf.size(text))
        return Answers(outputs, scores, list_warnings(warnings))

    def _prepared(self, text: tf.Tensor, terms: tf.Tensor) -> _Request:
        text = without_controls(text)
        masked, rows, reserved = self._hide(tf.where(cuts.strip(text) == "", "", text), terms)
        segments = self._split(masked)
        # From here on, what must not change is a reference, which no step can harm.
        originals, (marks, _) = segments.masked.spans, segments.masked.marks()
        opaque = tf.where(is_one_of(marks, TERM + NUMBER), originals, references(tf.size(marks)))
        segments = segments._replace(masked=MaskedText(segments.masked.text, opaque))
        return _Request(segments, originals, rows, reserved)

    def _hide(self, text: tf.Tensor, terms: tf.Tensor) -> tuple[MaskedText, tf.Tensor, tf.Tensor]:
        """The texts to translate, the row of each, and the characters that each row reserves."""
        masked, rows = MaskedText.plain(text), tf.range(tf.size(text))
        if protects := self._settings.protect_spans:
            masked, rows = plurals.take_out(text)
            masked = markup.hide_markup(masked, self._settings.patterns)
            masked = markup.merge_neighbours(markup.hide_markdown(spans.hide_addresses(masked)))
        left = cuts.join(masked.text, rows, tf.size(text))
        reserved = markup.reserved_characters(text, left) & protects
        masked = masked._replace(text=without_noise(masked.text, self._composes))
        masked = self._terms.hide(masked, terms, rows)
        return spans.hide_long_numbers_and_symbols(masked) if protects else masked, rows, reserved

    def _split(self, masked: MaskedText) -> Segments:
        sentences, is_gap = self._splitter(masked.text)
        masked, is_upper = self._in_ordinary_case(masked._replace(text=sentences.text), is_gap)
        if self._settings.protect_spans or self._tokenizer.stand_ins:
            masked = spans.hide_unreadable(masked, self._tokenizer)
        if self._settings.protect_spans:
            masked = spans.mark_numbers(masked)

        def is_wanted(text: tf.Tensor, sentence: tf.Tensor) -> tf.Tensor:
            return cuts.contains(text, r"\pL") & ~tf.gather(is_gap, sentence)

        text, sentence = shorten(
            masked.text,
            lambda text, sentence: (
                is_wanted(text, sentence) & self._is_too_long(masked._replace(text=text))
            ),
        )
        return Segments(
            masked._replace(text=text),
            tf.gather(sentences.owner, sentence),
            is_wanted(text, sentence),
            tf.gather(is_upper, sentence),
        )

    def _in_ordinary_case(
        self, masked: MaskedText, is_gap: tf.Tensor
    ) -> tuple[MaskedText, tf.Tensor]:
        """Also says which were in upper case. Only in such sentences may a term's case differ."""
        (marks, owners), written = masked.marks(), term_sides(masked.spans)[0]
        is_term = is_one_of(marks, TERM + FOLDED_TERM)
        readable = tf.where(is_gap, "", masked.filled(tf.where(is_term, written, "")))
        is_upper = casing.is_upper_case(readable)
        is_odd = is_upper | casing.is_title_case(readable)
        in_odd, count = tf.gather(is_odd, owners), tf.size(is_odd)

        texts = tf.concat([masked.text, written], 0)
        chosen = cuts.positions(tf.concat([is_odd, in_odd & is_term], 0))
        texts = tf.cond(
            tf.size(chosen) > 0,
            lambda: tf.tensor_scatter_nd_update(
                texts,
                chosen[:, None],
                casing.truecase(tf.gather(texts, chosen), chosen < count, self._tokenizer.source),
            ),
            lambda: texts,
        )
        is_text = (marks == FOLDED_TERM) & ~in_odd
        marks = tf.where(is_term, TERM, marks)
        kept = tf.gather(with_sources(masked.spans, marks, texts[count:]), cuts.positions(~is_text))
        text = masked._replace(text=texts[:count]).filled(tf.where(is_text, written, marks))
        return MaskedText(text, kept), is_upper

    def _is_too_long(self, segments: MaskedText) -> tf.Tensor:
        reading = self._translator.first_reading(segments)
        tokens = self._tokenizer.source.encode_tensor(reading).row_lengths()
        crowded = (cuts.occurrences(segments.text, WORDS) > len(PLACEHOLDERS)) | (
            cuts.occurrences(segments.text, TAGS) > MAX_TAGS
        )
        # With a prefix, even one character may be too long.
        divisible = tf.strings.length(segments.text, "UTF8_CHAR") > 1
        return divisible & (crowded | (tokens > self._max_tokens))

    def _translate_sentences(
        self,
        sentences: MaskedText,
        rows: tf.Tensor,
        counts: tf.Tensor,
        is_sequential: tf.Tensor,
        decode: Decode,
    ) -> Translations:
        """Each one whole and, where that breaks its markup, again in parts between the markup."""
        size, shape = tf.size(rows), [tf.size(rows), tf.maximum(tf.reduce_max(counts), 1)]

        def attempt(in_parts: tf.Tensor, before: Translations) -> tuple[tf.Tensor, Translations]:
            pending, masked = cuts.positions(before.is_broken), sentences.take(before.is_broken)
            parts = cuts.cut(tf.where(in_parts, cut_at_markup(masked.text), masked.text))
            masked, is_wanted = masked._replace(text=parts.text), cuts.contains(parts.text, r"\pL")
            owner = tf.gather(pending, parts.owner)
            of_wanted = tf.gather(owner, cuts.positions(is_wanted))
            found = self._translator(
                masked.take(is_wanted), tf.gather(rows, of_wanted), counts, is_sequential, decode
            )
            segments = Segments(masked, owner, is_wanted, tf.zeros_like(is_wanted))
            text = _join(segments, found.text, tf.gather(counts, rows))
            scores = tf.math.unsorted_segment_sum(found.scores, of_wanted, size)
            return tf.constant(True), Translations(
                tf.where(before.is_broken[:, None], text, before.text),
                tf.where(before.is_broken[:, None], scores, before.scores),
                cuts.any_of(found.is_broken, of_wanted, size) & ~in_parts,
                tf.where(
                    before.is_broken,
                    cuts.any_of(found.is_untranslated, of_wanted, size),
                    before.is_untranslated,
                ),
            )

        pending = tf.ones([size], tf.bool)
        vector, matrix = tf.TensorShape([None]), tf.TensorShape([None, None])
        _, found = tf.while_loop(
            lambda _, found: tf.reduce_any(found.is_broken),
            attempt,
            (
                tf.constant(False),
                Translations(tf.fill(shape, ""), tf.zeros(shape), pending, ~pending),
            ),
            shape_invariants=(tf.TensorShape([]), Translations(matrix, matrix, vector, vector)),
        )
        return Translations(*found)


def _join(segments: Segments, translations: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """From the wanted segments' translations to their texts', [texts, n]."""
    texts, n = tf.size(counts), tf.shape(translations)[1]
    # A copy of each segment for each output that its own text wants, and not for all n.
    segment, column = cuts.repeats(tf.gather(counts, segments.owner))
    # Row 0 is an empty one, for the segments that were not translated.
    numbers = tf.where(segments.is_wanted, tf.cumsum(tf.cast(segments.is_wanted, tf.int32)), 0)
    padded = tf.concat([tf.fill([1, n], ""), translations], 0)

    def translation(numbers: tf.Tensor) -> tf.Tensor:
        return tf.gather_nd(padded, tf.stack([tf.gather(numbers, segment), column], axis=1))

    copies = segments.masked.filled(term_sides(segments.masked.spans)[1])
    outputs = tf.where(
        tf.gather(segments.is_wanted, segment), translation(numbers), tf.gather(copies, segment)
    )
    outputs = tf.where(tf.gather(segments.is_upper, segment), casing.upper(outputs), outputs)

    # Chinese and Japanese put no space between sentences.
    is_between = (
        tf.roll(segments.is_wanted, -1, 0)
        & (tf.roll(segments.owner, -1, 0) == segments.owner)
        & (tf.range(tf.size(numbers)) + 1 < tf.size(numbers))
    )
    previous = translation(tf.where(is_between, tf.roll(numbers, 1, 0), 0))
    is_dropped = tf.strings.regex_full_match(outputs, " +") & cuts.contains(previous, _UNSPACED_END)
    owner = tf.gather(segments.owner, segment) * n + column
    return tf.reshape(cuts.join(tf.where(is_dropped, "", outputs), owner, texts * n), [texts, n])
