"""From whatever users type to sentences that a model can take, and back. All in TensorFlow ops."""

import re
from collections.abc import Callable, Sequence

import tensorflow as tf
from sacremoses.corpus import NonbreakingPrefixes

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.text import cuts
from keras_transformer.text.cuts import CUT, LINE_BREAKS, SPACES, cut
from keras_transformer.text.segments import Segmenter, Segments
from keras_transformer.text.spans import (
    UNNUMBERED,
    Spans,
    fill_placeholders,
    number_placeholders,
    without_stand_ins,
)
from keras_transformer.text.tokenizer import PLACEHOLDERS, Tokenizer

# SentencePiece writes a space as U+2581, and U+FFFD and U+2047 for what it cannot write.
_MARKERS = r"\x{2581}\x{fffd}\x{2047}"
_CONTROLS = r"\x0e-\x1b\x1f\x7f-\x{84}\x{86}-\x{9f}\x{feff}"
_GLUED = rf"\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\d{PLACEHOLDERS}"

_KEPT_DOT = PLACEHOLDERS[0]  # Free until the placeholders are numbered.
_LETTER = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
_CLOSERS = r"""(?:["'”“’»«)\]」』）*_]|</\w+>)*"""
_SPACE = f"[{SPACES}]"
_GAP = rf"{CUT}\0{CUT}"
# Where to halve a long sentence, best first.
_SEAMS = (rf"([,;:–—]){_SPACE}+|([，、；])", rf"(){_SPACE}+()", "^()()")


class ParagraphSegmenter(Segmenter):
    def __init__(self, tokenizer: Tokenizer, settings: DecodeSettings, max_tokens: int) -> None:
        self._tokenizer = tokenizer
        self._max_tokens = max_tokens
        self._spans = Spans(settings.protect_spans, settings.glossary, tokenizer)
        self._splitter = SentenceSplitter(settings.source_language, settings.split_sentences)

    def split(self, text: tf.Tensor) -> Segments:
        text = tf.strings.regex_replace(text, f"[{PLACEHOLDERS}{_CONTROLS}]", "")
        text = tf.strings.regex_replace(text, f"[{_MARKERS}]", " ")
        hidden, spans = self._spans.hide(tf.where(cuts.strip(text) == "", "", text))
        segments, rows = shorten(*self._splitter(hidden), self._is_too_long)
        wanted = tf.cast(tf.where(_has_letter(segments))[:, 0], tf.int32)
        sentences = self._for_the_model(cuts.single_spaced(tf.gather(segments, wanted)))
        return Segments(segments, rows, spans, wanted, sentences)

    def join(
        self, segments: Segments, found: Sequence[tf.Tensor], counts: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        translations, scores = found
        translations = without_stand_ins(translations, self._tokenizer.stand_ins)
        rows, n = tf.size(counts), tf.shape(translations)[1]
        # A copy of each segment for each output that its own row wants, and not for all n.
        copies = tf.gather(tf.minimum(counts, n), segments.row)
        segment = tf.repeat(tf.range(tf.size(copies)), copies)
        column = tf.range(tf.size(segment)) - tf.gather(tf.cumsum(copies, exclusive=True), segment)
        # Sentence 0 is an empty one, for the segments that were not decoded.
        numbers = tf.range(tf.size(segments.wanted)) + 1
        sentence = tf.scatter_nd(segments.wanted[:, None], numbers, tf.shape(segments.text))
        places = tf.stack([tf.gather(sentence, segment), column], axis=1)
        outputs = _clean(tf.gather_nd(tf.concat([tf.fill([1, n], ""), translations], 0), places))
        sources = tf.gather(segments.text, segment)
        first = tf.cumsum(cuts.occurrences(segments.text, UNNUMBERED), exclusive=True)
        # A sentence that the model had nothing to say for passes through, and is not lost.
        silent = cuts.strip(tf.strings.regex_replace(outputs, f"[{PLACEHOLDERS}]", "")) == ""
        restored = fill_placeholders(
            tf.where(silent, sources, outputs), sources, tf.gather(first, segment), segments.spans
        )
        owner = tf.gather(segments.row, segment) * n + column
        return (
            tf.reshape(cuts.join(restored, owner, rows * n), [rows, n]),
            tf.math.unsorted_segment_sum(scores, tf.gather(segments.row, segments.wanted), rows),
        )

    def _for_the_model(self, segments: tf.Tensor) -> tf.Tensor:
        return number_placeholders(segments, self._tokenizer.stand_ins)

    def _is_too_long(self, segments: tf.Tensor) -> tf.Tensor:
        tokens = self._tokenizer.source.encode_tensor(self._for_the_model(segments)).row_lengths()
        crowded = cuts.occurrences(segments, UNNUMBERED) > len(PLACEHOLDERS)
        # With a prefix, even one character may be too long.
        divisible = tf.strings.length(segments, "UTF8_CHAR") > 1
        return _has_letter(segments) & divisible & (crowded | (tokens > self._max_tokens))


def _has_letter(text: tf.Tensor) -> tf.Tensor:
    return cuts.contains(text, r"\pL")


def _clean(translations: tf.Tensor) -> tf.Tensor:
    """Removes the control characters that byte pieces can spell, and parts placeholders from words.

    A letter that touched a placeholder would become part of the URL or number that fills it.
    """
    unwanted = rf"[\x00{_MARKERS}{_CONTROLS}{cuts.LINE_BREAKS}]"
    text = tf.strings.regex_replace(translations, unwanted, "")
    # Matches cannot overlap, so a run of placeholders takes two passes.
    for before, after in [(_GLUED, PLACEHOLDERS), *[(PLACEHOLDERS, _GLUED)] * 2]:
        text = tf.strings.regex_replace(text, f"([{before}])([{after}])", r"\1 \2")
    return cuts.strip(text)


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
