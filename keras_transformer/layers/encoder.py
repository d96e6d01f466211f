"""Section 3.1: one layer of the encoder."""

import keras

from keras_transformer.layers.stack_layer import StackLayer
from keras_transformer.tensors import Shape, Tensor


@keras.saving.register_keras_serializable("keras_transformer")
class EncoderLayer(StackLayer):
    """Self-attention over the source, then the feed-forward network."""

    def build(self, x_shape: Shape) -> None:
        self._build_shared(x_shape)

    def call(self, x: Tensor, visible: Tensor | None = None, training: bool = False) -> Tensor:
        """x is [batch, length, d_model], and `visible` is its `padding_mask`."""
        x = self.after_self_attention(x, self.self_attention(x, x, visible), training=training)
        return self.after_feed_forward(x, self.feed_forward(x), training=training)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape
