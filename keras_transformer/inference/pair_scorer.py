"""Teacher-forced passes over given pairs: the translation's score, and the attention weights."""

import tensorflow as tf

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.decoding.beam_search import length_penalty
from keras_transformer.decoding.guidance import Guide
from keras_transformer.inference.sentence_decoder import map_in_chunks, padded
from keras_transformer.model import Transformer
from keras_transformer.text.segments import add_error, blank_failed_rows
from keras_transformer.text.string_ops import strip, trace_once
from keras_transformer.text.tokenizer import SideTokenizer, Tokenizer

# Attention takes memory in proportion to the product of a pair's two lengths.
MAX_PAIR_TOKENS = 256
CHUNK_TOKENS = 2048
GUIDE_TOKENS = 512  # Smaller chunks have less padding.


class PairScorer:
    """Treats each side as one sentence, without masking. Rows that have an error are skipped."""

    def __init__(self, model: Transformer, tokenizer: Tokenizer, settings: DecodeSettings) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self._ids = tokenizer.special_ids
        self._alpha = settings.length_penalty
        self._max_tokens = min(model.config.position_limit or MAX_PAIR_TOKENS, MAX_PAIR_TOKENS)
        ids = tf.TensorSpec([None, None], tf.int32)
        self._surprisals = trace_once(self._token_losses, (ids, ids), ids)
        # If inlined into the loop over tagged sentences, this makes TensorFlow's constant folding
        # take 150 passes instead of 8, and each signature's first call four times as long.
        self._alignment = tf.function(
            model.alignment,
            input_signature=[(ids, ids)],
            autograph=False,
            experimental_attributes={"_noinline": True},
        )

    def check_length(self, text: tf.Tensor, errors: tf.Tensor, name: str) -> tf.Tensor:
        """Adds an error for overlong rows of the input `name`: `text` or `translation`."""
        side = self._tokenizer.source if name == "text" else self._tokenizer.target
        too_long = _encode(side, text, errors).row_lengths() > self._max_tokens
        return add_error(errors, too_long, f"the {name} is longer than {self._max_tokens} tokens")

    def score(
        self, text: tf.Tensor, translation: tf.Tensor, errors: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        source, target = self._encode_pair(text, translation, errors)

        def score_chunk(rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return (
                -tf.reduce_sum(self._surprisals(*_batch(source, target, rows, self._model)), 1),
            )

        costs = _costs(source, target, errors == "")
        (totals,) = map_in_chunks(score_chunk, (tf.zeros(tf.shape(text)),), costs, CHUNK_TOKENS)
        penalties = length_penalty(tf.cast(target.row_lengths(), tf.float32), self._alpha)
        return {"score": totals / penalties, "log_probability": totals}

    def guide(self, text: tf.Tensor, translation: tf.Tensor) -> Guide:
        """A row with an empty side has only padding. A long one is read in part."""
        errors = tf.where((text == "") | (translation == ""), "no match", "")
        source, target = (
            side[:, : self._max_tokens] for side in self._encode_pair(text, translation, errors)
        )
        ids = tf.where(errors[:, None] == "", target.to_tensor(self._ids.pad), self._ids.pad)

        def read_chunk(rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
            surprisals = self._surprisals(*_batch(source, target, rows, self._model))
            return (surprisals[:, : tf.shape(ids)[1]],)

        costs = _costs(source, target, errors == "")
        (surprisals,) = map_in_chunks(read_chunk, (tf.zeros(tf.shape(ids)),), costs, GUIDE_TOKENS)
        return Guide(ids, surprisals)

    def _token_losses(self, inputs: tuple[tf.Tensor, tf.Tensor], labels: tf.Tensor) -> tf.Tensor:
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, self._model(inputs))
        return tf.where(labels == self._ids.pad, 0.0, losses)

    def align(
        self, text: tf.Tensor, translation: tf.Tensor, errors: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        source, target = self._encode_pair(text, translation, errors)
        wanted = (errors == "") & (translation != "")
        pieces = tf.constant(self._tokenizer.pieces())
        source_tokens, target_tokens = (
            tf.where(wanted[:, None], tf.gather(pieces, side).to_tensor(""), "")
            for side in (source, target)
        )

        def align_chunk(rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
            inputs, labels = _batch(source, target, rows, self._model)
            weights = self._alignment(inputs)
            weights = tf.where(labels[:, :, None] == self._ids.pad, 0.0, weights)
            return (weights[:, : tf.shape(target_tokens)[1], : tf.shape(source_tokens)[1]],)

        nothing = tf.zeros([tf.size(text), tf.shape(target_tokens)[1], tf.shape(source_tokens)[1]])
        costs = _costs(source, target, wanted)
        (attention,) = map_in_chunks(align_chunk, (nothing,), costs, CHUNK_TOKENS)
        return {
            "source_tokens": source_tokens,
            "target_tokens": target_tokens,
            "attention": attention,
        }

    def attend(self, source: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """The cross-attention between one pair's ids: [target, source]."""
        shifted = tf.concat([[self._ids.start], target[:-1]], 0)
        return self._alignment((source[None], shifted[None]))[0]

    def _encode_pair(
        self, text: tf.Tensor, translation: tf.Tensor, errors: tf.Tensor
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        source, target = self._tokenizer.source, self._tokenizer.target
        return _encode(source, text, errors), _encode(target, translation, errors)


def _encode(side: SideTokenizer, text: tf.Tensor, errors: tf.Tensor) -> tf.RaggedTensor:
    return side.encode_tensor(strip(blank_failed_rows(text, errors)))


def _costs(source: tf.RaggedTensor, target: tf.RaggedTensor, wanted: tf.Tensor) -> tf.Tensor:
    longer = tf.cast(tf.maximum(source.row_lengths(), target.row_lengths()), tf.int32)
    return tf.where(wanted, longer, 0)


def _batch(
    source: tf.RaggedTensor, target: tf.RaggedTensor, rows: tf.Tensor, model: Transformer
) -> tuple[tuple[tf.Tensor, tf.Tensor], tf.Tensor]:
    ids, labels = model.config.special_ids, padded(tf.gather(target, rows), model)
    shifted = tf.pad(labels[:, :-1], [[0, 0], [1, 0]], constant_values=ids.start)
    return (padded(tf.gather(source, rows), model), shifted), labels
