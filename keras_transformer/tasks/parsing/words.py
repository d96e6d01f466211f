"""A row as one sentence for the parser. Its words are what white space parts."""

from collections.abc import Sequence

import tensorflow as tf

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.export.rows import TokenLimits, add_error, without_failed
from keras_transformer.tasks.parsing.constraint import fewest_extra_tokens
from keras_transformer.text import cuts
from keras_transformer.text.segments import Segmenter, Segments
from keras_transformer.text.tokenizer import Tokenizer


class Words(Segmenter):
    def __init__(self, tokenizer: Tokenizer, settings: DecodeSettings, limits: TokenLimits) -> None:
        self._tokenizer = tokenizer
        self._extra_tokens = settings.max_extra_tokens
        self._limits = limits

    def check(self, text: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        sentences = _as_in_treebank(without_failed(text, errors))
        tokens = tf.cast(self._tokenizer.encode_tensor(sentences).row_lengths(), tf.int32)
        most = self._limits.input
        errors = add_error(errors, tokens > most, f"the sentence is longer than {most:,} tokens")
        extra = fewest_extra_tokens(cuts.occurrences(sentences, " ") + 1)
        room = tf.minimum(self._extra_tokens, self._limits.output - tokens)
        message = "the sentence has too many words for a tree within decode.max_extra_tokens"
        return add_error(errors, (sentences != "") & (extra > room), message)

    def split(self, text: tf.Tensor) -> Segments:
        text = _as_in_treebank(text)
        wanted = tf.cast(tf.where(text != "")[:, 0], tf.int32)
        no_spans = tf.zeros([0], tf.string)
        return Segments(text, tf.range(tf.size(text)), no_spans, wanted, tf.gather(text, wanted))

    def join(
        self, segments: Segments, found: Sequence[tf.Tensor], counts: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        trees, scores = found
        # NLTK would read a word's last backslash as escaping the bracket.
        trees = tf.strings.regex_replace(trees, r"\\\)", r"\\ )")
        shape, places = [tf.size(counts), tf.shape(trees)[1]], segments.wanted[:, None]
        return (
            tf.tensor_scatter_nd_update(tf.fill(shape, ""), places, trees),
            tf.tensor_scatter_nd_update(tf.zeros(shape), places, scores),
        )


def _as_in_treebank(text: tf.Tensor) -> tf.Tensor:
    """U+2581 is a space to SentencePiece, and U+001F to NLTK."""
    for pattern, replacement in ((r"\(", "-LRB-"), (r"\)", "-RRB-"), (r"[\x{2581}\x1f]", " ")):
        text = tf.strings.regex_replace(text, pattern, replacement)
    return cuts.single_spaced(text)
