"""Section 3.1: one layer of the decoder, for a whole target or for one new token."""

import keras
from keras import ops

from keras_transformer.layers.attention import KeysAndValues
from keras_transformer.layers.masks import causal_mask
from keras_transformer.layers.stack_layer import StackLayer
from keras_transformer.tensors import Shape, Tensor


@keras.saving.register_keras_serializable("keras_transformer")
class DecoderLayer(StackLayer):
    """Masked self-attention, attention to the encoder's output, then the feed-forward network."""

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
        memory_visible: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        """x is [batch, length, d_model]. Its padding comes last, so the causal mask hides it."""
        attended = self.self_attention(x, x, causal_mask(ops.shape(x)[1]))
        x = self.after_self_attention(x, attended, training=training)
        return self._read_source(x, self.cross_attention.project(memory), memory_visible, training)

    def step(
        self,
        x: Tensor,
        position: Tensor,
        past: KeysAndValues,
        memory: KeysAndValues,
        memory_visible: Tensor,
    ) -> tuple[Tensor, KeysAndValues]:
        """Runs the token at `position` of every hypothesis, and adds it to the cache.

        Args:
            x: [batch, beam, d_model]
            past: [batch * beam, heads, capacity, depth], filled up to `position`.
            memory: [batch, heads, source_length, depth]. A sentence's hypotheses attend to it
                as if they were positions, so it is never copied for each of them.
        """
        rows = ops.reshape(x, (-1, 1, x.shape[-1]))
        slots = ops.arange(ops.shape(past.keys)[2], dtype="int32")
        # `ops.slice_update` is an XLA op in TensorFlow, which TF Serving does not run by default.
        here = ops.equal(slots, position)[:, None]
        new = self.self_attention.project(rows)
        past = KeysAndValues(
            ops.where(here, new.keys, past.keys), ops.where(here, new.values, past.values)
        )
        attended = self.self_attention.attend(rows, past, (slots <= position)[None, None, :])
        x = self.after_self_attention(x, ops.reshape(attended, ops.shape(x)))
        return self._read_source(x, memory, memory_visible, training=False), past

    def _read_source(
        self, x: Tensor, memory: KeysAndValues, visible: Tensor | None, training: bool
    ) -> Tensor:
        attended = self.cross_attention.attend(x, memory, visible)
        x = self.after_cross_attention(x, attended, training=training)
        return self.after_feed_forward(x, self.feed_forward(x), training=training)
