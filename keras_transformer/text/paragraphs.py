"""From whatever users type to sentences that a model can take, and back. All in TensorFlow ops."""

from collections.abc import Sequence

import tensorflow as tf

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.text import cuts
from keras_transformer.text.placeholders import PLACEHOLDERS, UNNUMBERED
from keras_transformer.text.segments import Segmenter, Segments
from keras_transformer.text.sentences import SentenceSplitter, shorten
from keras_transformer.text.spans import Spans, number_placeholders, restore
from keras_transformer.text.tokenizer import Tokenizer

# SentencePiece writes a space as U+2581, and U+FFFD and U+2047 for what it cannot write.
_MARKERS = r"\x{2581}\x{fffd}\x{2047}"
_CONTROLS = r"\x0e-\x1b\x1f\x7f-\x{84}\x{86}-\x{9f}\x{feff}"
_GLUED = rf"\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\d{PLACEHOLDERS}"


class Paragraphs(Segmenter):
    def __init__(self, tokenizer: Tokenizer, settings: DecodeSettings, max_tokens: int) -> None:
        self._tokenizer = tokenizer
        self._max_tokens = max_tokens
        self._spans = Spans(settings.protect_spans, settings.glossary)
        self._splitter = SentenceSplitter(settings.source_language, settings.split_sentences)

    def split(self, text: tf.Tensor) -> Segments:
        text = tf.strings.regex_replace(text, f"[{PLACEHOLDERS}{_CONTROLS}]", "")
        text = tf.strings.regex_replace(text, f"[{_MARKERS}]", " ")
        hidden, spans = self._spans.hide(tf.where(cuts.strip(text) == "", "", text))
        segments, rows = shorten(*self._splitter(hidden), self._is_too_long)
        wanted = tf.cast(tf.where(_has_letter(segments))[:, 0], tf.int32)
        sentences = number_placeholders(cuts.single_spaced(tf.gather(segments, wanted)))
        return Segments(segments, rows, spans, wanted, sentences)

    def join(
        self, segments: Segments, found: Sequence[tf.Tensor], counts: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        translations, scores = found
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
        restored = restore(
            tf.where(silent, sources, outputs), sources, tf.gather(first, segment), segments.spans
        )
        owner = tf.gather(segments.row, segment) * n + column
        return (
            tf.reshape(cuts.join(restored, owner, rows * n), [rows, n]),
            tf.math.unsorted_segment_sum(scores, tf.gather(segments.row, segments.wanted), rows),
        )

    def _is_too_long(self, segments: tf.Tensor) -> tf.Tensor:
        tokens = self._tokenizer.encode_tensor(segments).row_lengths()
        crowded = cuts.occurrences(segments, UNNUMBERED) > len(PLACEHOLDERS)
        return _has_letter(segments) & (crowded | (tokens > self._max_tokens))


def _has_letter(text: tf.Tensor) -> tf.Tensor:
    return cuts.contains(text, r"\pL")


def _clean(translations: tf.Tensor) -> tf.Tensor:
    """Byte pieces can add up to any character, or to none. A letter would change a span."""
    unwanted = rf"[\x00{_MARKERS}{_CONTROLS}{cuts.LINE_BREAKS}]"
    text = tf.strings.regex_replace(translations, unwanted, "")
    # Matches cannot overlap, so a run of placeholders takes two passes.
    for before, after in [(_GLUED, PLACEHOLDERS), *[(PLACEHOLDERS, _GLUED)] * 2]:
        text = tf.strings.regex_replace(text, f"([{before}])([{after}])", r"\1 \2")
    return cuts.strip(text)
