"""Section 3.1: the decoder, for a whole target or for one new token."""

from typing import NamedTuple

import keras
from keras import ops

from keras_transformer.config.architecture import Architecture
from keras_transformer.layers.attention import (
    KeysAndValues,
    as_score_bias,
    causal_mask,
    combine_masks,
    from_keras_mask,
)
from keras_transformer.layers.stack import Stack, StackLayer
from keras_transformer.runtime.tensors import Shape, Tensor


class DecoderCache(NamedTuple):
    """The key/value cache of incremental decoding. The tuples have one entry for each layer.

    All hypotheses of a sentence share one cache, with a slot for each position and beam, and attend
    to it as if the slots were positions. `past_mask` says which slots each hypothesis may see. So
    to reorder the hypotheses, beam search reorders that mask, and copies no key or value.
    """

    past: tuple[KeysAndValues, ...]  # [batch, heads, slots, depth]
    past_mask: Tensor  # [batch, beam, slots]
    memory: tuple[KeysAndValues, ...]  # [batch, heads, source_length, depth]
    source_bias: Tensor  # [batch, 1, 1, source_length], which hides the padding


def claim_slots(cache: DecoderCache, position: Tensor) -> tuple[DecoderCache, Tensor]:
    """Unmasks each hypothesis's slot at `position`. Also returns the indices for `write_slots`."""
    batch, beam, slots = ops.shape(cache.past_mask)
    heads = cache.past[0].keys.shape[1]
    own = position * beam + ops.arange(beam, dtype="int32")
    mask = ops.logical_or(
        cache.past_mask, ops.equal(own[:, None], ops.arange(slots, dtype="int32"))
    )
    # One index (sentence, head, slot) for each head of each hypothesis.
    each = ops.arange(batch * beam * heads, dtype="int32")
    slot_indices = [each // (beam * heads), each % heads, position * beam + each // heads % beam]
    return cache._replace(past_mask=mask), ops.stack(slot_indices, axis=1)


def write_slots(past: Tensor, new: Tensor, slot_indices: Tensor) -> Tensor:
    """Stores keys or values, [batch * beam, heads * depth], in place."""
    # `ops.slice_update` is an XLA op in TensorFlow, which TF Serving does not run by default.
    return ops.scatter_update(past, slot_indices, ops.reshape(new, (-1, past.shape[-1])))


@keras.saving.register_keras_serializable("keras_transformer")
class DecoderLayer(StackLayer):
    """Masked self-attention, attention to the encoder's output, then the feed-forward network.

    Args:
        heads: The number of attention heads.
        d_ff: The inner width of the feed-forward network.
        d_k: Width of a head's queries and keys. By default, d_model / heads.
        d_v: Width of a head's values. By default, d_model / heads.
        dropout: The rate on each sub-layer's output.
        norm: `"post"` normalizes after each residual sum, and `"pre"` before each sub-layer.
        activation: The feed-forward network's: `"relu"`, `"gelu"`, `"swish"` or `"gated_gelu"`.
        norm_type: `"layer"`, or `"rms"` for a norm without a shift.
        bias: Whether the linear maps have biases.
    """

    def build(self, x_shape: Shape, memory_shape: Shape) -> None:
        self._build_shared(x_shape)
        self.cross_attention = self._attention("cross_attention")
        self.after_cross_attention = self._residual("after_cross_attention")
        self.cross_attention.build(x_shape, memory_shape)
        self.after_cross_attention.build(x_shape)

    def call(
        self,
        x: Tensor,
        memory: Tensor,
        source_mask: Tensor | None = None,
        training: bool = False,
        memory_mask: Tensor | None = None,
        score_bias: Tensor | None = None,
    ) -> Tensor:
        """Runs the layer on a whole target. No position sees a later one.

        Args:
            x: [batch, length, d_model]. Its padding must come last, where nothing sees it.
            memory: The encoder's output, [batch, source_length, d_model].
            source_mask: True where a query may look in `memory`, as `padding_mask` gives it.
            training: Whether dropout acts.
            memory_mask: Keras's own mask of `memory`, which Keras passes.
            score_bias: Added to self-attention's scores, [heads, length, length].
        """
        mask = combine_masks(source_mask, from_keras_mask(memory_mask))
        x = self._run_self_attention(x, causal_mask(ops.shape(x)[1]), score_bias, training)
        x = self._run_cross_attention(x, self.cross_attention.project(memory), mask, training)
        return self._run_feed_forward(x, training)

    def step(
        self, x: Tensor, cache: DecoderCache, number: int, slot_indices: Tensor, score_bias: Tensor
    ) -> tuple[Tensor, KeysAndValues]:
        """Runs this layer, at index `number`, on each newest token: x [batch * beam, d_model].

        Also returns the layer's cached keys and values, with the new ones written at
        `slot_indices`.
        """
        own, cross, past = self.self_attention, self.cross_attention, cache.past[number]

        def attend_to_past(x: Tensor) -> Tensor:
            nonlocal past
            past = KeysAndValues(
                write_slots(past.keys, own.to_keys(x), slot_indices),
                write_slots(past.values, own.to_values(x), slot_indices),
            )
            return own.attend_step(x, past, score_bias)

        x = self.after_self_attention(x, sublayer=attend_to_past)
        x = self.after_cross_attention(
            x, sublayer=lambda x: cross.attend_step(x, cache.memory[number], cache.source_bias)
        )
        return self._run_feed_forward(x, training=False), past

    def attention_weights(
        self, x: Tensor, memory: Tensor, source_mask: Tensor, score_bias: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The self-attention weights and the cross-attention weights that `call` uses."""
        causal = causal_mask(ops.shape(x)[1])
        to_target = self._self_attention_weights(x, causal, score_bias)
        x = self._run_self_attention(x, causal, score_bias, training=False)
        x = self.after_cross_attention.sublayer_input(x)
        return to_target, self.cross_attention.attention_weights(x, memory, source_mask)

    def compute_output_shape(self, x_shape: Shape, memory_shape: Shape) -> Shape:
        return x_shape

    def _run_cross_attention(
        self, x: Tensor, memory: KeysAndValues, mask: Tensor | None, training: bool
    ) -> Tensor:
        return self.after_cross_attention(
            x, sublayer=lambda x: self.cross_attention.attend(x, memory, mask), training=training
        )


class Decoder(Stack):
    """From the target's embeddings and the encoder's output to a vector for each next token."""

    causal = True

    def __init__(self, config: Architecture, dtype: keras.DTypePolicy) -> None:
        super().__init__(config, DecoderLayer, config.decoder_depth, dtype=dtype, name="decoder")

    def build(self, x_shape: Shape, memory_shape: Shape) -> None:
        self._build_stack(x_shape, memory_shape)

    def call(
        self, x: Tensor, memory: Tensor, source_mask: Tensor, training: bool = False
    ) -> Tensor:
        score_bias = self._score_bias(x)
        for layer in self.layers:
            x = layer(x, memory, source_mask, training=training, score_bias=score_bias)
        return self._apply_final_norm(x, training)

    def empty_cache(
        self, memory: Tensor, source_mask: Tensor, beam_size: int | Tensor, capacity: int | Tensor
    ) -> DecoderCache:
        """A cache with room for `capacity` tokens in each hypothesis."""
        projected = tuple(layer.cross_attention.project(memory) for layer in self.layers)
        batch, slots = ops.shape(memory)[0], capacity * beam_size
        past = keras.tree.map_structure(
            lambda x: ops.zeros((batch, x.shape[1], slots, x.shape[3]), x.dtype), projected
        )
        empty_mask = ops.zeros((batch, beam_size, slots), "bool")
        return DecoderCache(past, empty_mask, projected, as_score_bias(source_mask[:, None]))

    def step(self, x: Tensor, position: Tensor, cache: DecoderCache) -> tuple[Tensor, DecoderCache]:
        """Runs each hypothesis's token at `position`: x [batch * beam, d_model]."""
        cache, slot_indices = claim_slots(cache, position)
        updated, score_bias = [], as_score_bias(ops.expand_dims(cache.past_mask, 1))
        if self.relative_positions:
            _, beam, slots = ops.shape(cache.past_mask)
            slot_positions = ops.arange(slots, dtype="int32") // beam
            score_bias += self.relative_positions(ops.reshape(position, (1,)), slot_positions)
        for number, layer in enumerate(self.layers):
            x, past = layer.step(x, cache, number, slot_indices, score_bias)
            updated.append(past)
        return self._apply_final_norm(x), cache._replace(past=tuple(updated))

    def cross_attention(
        self, x: Tensor, memory: Tensor, source_mask: Tensor, number: int
    ) -> Tensor:
        """The cross-attention weights of layer `number`. Later layers do not run."""
        score_bias = self._score_bias(x)
        for layer in self.layers[:number]:
            x = layer(x, memory, source_mask, score_bias=score_bias)
        return self.layers[number].attention_weights(x, memory, source_mask, score_bias)[1]

    def attention_weights(
        self, x: Tensor, memory: Tensor, source_mask: Tensor
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Each layer's self-attention weights, and each layer's cross-attention weights."""
        weights, score_bias = [], self._score_bias(x)
        for layer in self.layers:
            weights.append(layer.attention_weights(x, memory, source_mask, score_bias))
            x = layer(x, memory, source_mask, score_bias=score_bias)
        return [own for own, _ in weights], [cross for _, cross in weights]
