"""Section 3.1: the encoder."""

import keras

from keras_transformer.config.architecture import Architecture
from keras_transformer.layers.stack import Stack, StackLayer
from keras_transformer.runtime.tensors import Shape, Tensor


@keras.saving.register_keras_serializable("keras_transformer")
class EncoderLayer(StackLayer):
    """Self-attention over the source, then the feed-forward network.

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

    def build(self, x_shape: Shape) -> None:
        self._build_shared(x_shape)

    def call(
        self,
        x: Tensor,
        attention_mask: Tensor | None = None,
        training: bool = False,
        score_bias: Tensor | None = None,
    ) -> Tensor:
        """Runs the layer.

        Args:
            x: [batch, length, d_model]
            attention_mask: True where a query may look, as `padding_mask` gives it.
            training: Whether dropout acts.
            score_bias: Added to self-attention's scores, [heads, length, length].
        """
        x = self._run_self_attention(x, attention_mask, score_bias, training)
        return self._run_feed_forward(x, training)

    def attention_weights(
        self, x: Tensor, attention_mask: Tensor, score_bias: Tensor | None = None
    ) -> Tensor:
        return self._self_attention_weights(x, attention_mask, score_bias)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape


class Encoder(Stack):
    """From the source's embeddings to the memory that the decoder attends to."""

    causal = False

    def __init__(self, config: Architecture, dtype: keras.DTypePolicy) -> None:
        super().__init__(config, EncoderLayer, config.encoder_depth, dtype=dtype, name="encoder")

    def build(self, x_shape: Shape) -> None:
        self._build_stack(x_shape)

    def call(self, x: Tensor, attention_mask: Tensor, training: bool = False) -> Tensor:
        score_bias = self._score_bias(x)
        for layer in self.layers:
            x = layer(x, attention_mask, training=training, score_bias=score_bias)
        return self._apply_final_norm(x, training)

    def attention_weights(self, x: Tensor, attention_mask: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The output of `call`, and each layer's attention weights."""
        weights, score_bias = [], self._score_bias(x)
        for layer in self.layers:
            weights.append(layer.attention_weights(x, attention_mask, score_bias))
            x = layer(x, attention_mask, score_bias=score_bias)
        return self._apply_final_norm(x), weights
