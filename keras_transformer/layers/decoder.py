"""Section 3.1: one layer of the decoder, for a whole target or for one new token."""

import keras
from keras import ops

from keras_transformer.layers.attention import KeysAndValues
from keras_transformer.layers.cache import DecoderCache, write_slots
from keras_transformer.layers.masks import causal_mask, with_keras_mask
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
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        """x is [batch, length, d_model]. Its padding comes last, so the causal mask hides it."""
        x, visible = self._read_past(x, training), with_keras_mask(memory_visible, memory_mask)
        return self._read_source(x, self.cross_attention.project(memory), visible, training)

    def compute_output_shape(self, x_shape: Shape, memory_shape: Shape) -> Shape:
        return x_shape

    def attention_weights(
        self, x: Tensor, memory: Tensor, memory_visible: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Those with which `call` reads the target, and then the source."""
        to_target = self.self_attention.attention_weights(x, x, causal_mask(ops.shape(x)[1]))
        x = self._read_past(x, training=False)
        return to_target, self.cross_attention.attention_weights(x, memory, memory_visible)

    def step(
        self, x: Tensor, cache: DecoderCache, number: int, places: Tensor
    ) -> tuple[Tensor, KeysAndValues]:
        """As layer `number`, runs the newest token of each hypothesis: x [batch, beam, d_model].

        Also returns the layer's past, with these tokens' keys and values at `places`.
        """
        past = write_slots(cache.past[number], self.self_attention.project(x), places)
        x = self.after_self_attention(x, self.self_attention.attend(x, past, cache.past_visible))
        return self._read_source(x, cache.memory[number], cache.memory_visible, False), past

    def _read_past(self, x: Tensor, training: bool) -> Tensor:
        attended = self.self_attention(x, x, causal_mask(ops.shape(x)[1]))
        return self.after_self_attention(x, attended, training=training)

    def _read_source(
        self, x: Tensor, memory: KeysAndValues, visible: Tensor | None, training: bool
    ) -> Tensor:
        attended = self.cross_attention.attend(x, memory, visible)
        x = self.after_cross_attention(x, attended, training=training)
        return self.after_feed_forward(x, self.feed_forward(x), training=training)
