"""Finds translations that leave out a part of their source, by where the model's attention went.

It cannot see a wrong or a reversed meaning, nor the loss of a word or two, such as "not".
"""

import tensorflow as tf

from keras_transformer.text.segments import AttentionFn
from keras_transformer.text.string_ops import segment_any, true_indices
from keras_transformer.text.tokenizer import Tokenizer

# Both were tuned on newstest2012, with t5-small. A source token is accounted for if an output token
# gives it this share of the attention that output tokens give their favourites.
MIN_ATTENTION = 0.6
# A stretch of the source is omitted once it falls short by this many whole tokens.
MIN_SHORTFALL = 2.5
_MIN_TOKENS = 5  # A shorter source has no clause to lose.


class OmissionFinder:
    def __init__(self, tokenizer: Tokenizer, max_tokens: int, attend: AttentionFn) -> None:
        self._tokenizer, self._max_tokens, self._attend = tokenizer, max_tokens, attend
        self._is_wordlike = [any(map(str.isalnum, piece)) for piece in tokenizer.pieces()]

    def __call__(self, sources: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        """For each sentence, whether its output omits something. An empty source is skipped."""
        source_ids = self._tokenizer.source.encode_tensor(sources)
        target_ids = self._tokenizer.target.encode_tensor(outputs)
        prefix = self._tokenizer.source.prefix_length
        tokens = source_ids.row_lengths() - prefix
        # Attention costs a pass of the model, so only an output that is short is examined.
        is_short = (target_ids.row_lengths() < tokens) | (
            tf.strings.length(outputs, "UTF8_CHAR") < tf.strings.length(sources, "UTF8_CHAR")
        )
        examined = true_indices(is_short & (tokens > _MIN_TOKENS) & (outputs != ""))

        def shortfall(index: tf.Tensor) -> tf.Tensor:
            source, target = (ids[index][: self._max_tokens] for ids in (source_ids, target_ids))
            weights = self._attend(source, target)[:-1, prefix:-1]
            return _worst_stretch(weights, tf.gather(self._is_wordlike, source[prefix:-1]))

        found = tf.map_fn(
            shortfall, examined, fn_output_signature=tf.float32, parallel_iterations=1
        )
        return segment_any(found > MIN_SHORTFALL, examined, tf.size(sources))


def _worst_stretch(weights: tf.Tensor, is_wordlike: tf.Tensor) -> tf.Tensor:
    """The highest sum over adjacent source tokens, from 1 if ignored to -1 if well read."""
    expected = MIN_ATTENTION * tf.reduce_mean(tf.reduce_max(weights, axis=1))
    lacks = tf.maximum(1 - tf.reduce_max(weights, axis=0) / expected, -1)
    sums = tf.cumsum(tf.pad(tf.where(is_wordlike, lacks, 0.0), [[1, 0]]))
    return tf.reduce_max(tf.linalg.band_part(sums - sums[:, None], 0, -1))
