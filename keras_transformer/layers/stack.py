"""Section 3.1: what the encoder and the decoder share."""

from typing import Any

import keras
from keras import ops

from keras_transformer.config.architecture import Activation, Architecture, Norm, NormType
from keras_transformer.layers.attention import MaskedLayer, MultiHeadAttention
from keras_transformer.layers.embedding import RelativePositions
from keras_transformer.layers.feed_forward import FeedForward
from keras_transformer.layers.residual import NORMS, Residual
from keras_transformer.runtime.tensors import Shape, Tensor

# A layer's arguments, which are also keys of `[model]`.
_SETTINGS = "heads", "d_ff", "d_k", "d_v", "dropout", "norm", "activation", "norm_type", "bias"


class StackLayer(MaskedLayer):
    """Self-attention first and the feed-forward network last, each inside a `Residual`."""

    supports_masking = True

    def __init__(
        self,
        heads: int,
        d_ff: int,
        d_k: int | None = None,
        d_v: int | None = None,
        dropout: float = 0.1,
        norm: Norm = "post",
        activation: Activation = "relu",
        norm_type: NormType = "layer",
        bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.heads, self.d_ff, self.d_k, self.d_v = heads, d_ff, d_k, d_v
        self.dropout, self.norm, self.activation = dropout, norm, activation
        self.norm_type, self.bias = norm_type, bias
        # Stored weights are named after these attributes, so none may be renamed.
        self.self_attention = self._attention("self_attention")
        self.after_self_attention = self._residual("after_self_attention")
        self.feed_forward = FeedForward(
            d_ff, activation, bias, dtype=self.dtype_policy, name="feed_forward"
        )
        self.after_feed_forward = self._residual("after_feed_forward")

    def _attention(self, name: str) -> MultiHeadAttention:
        return MultiHeadAttention(
            self.heads, self.d_k, self.d_v, self.bias, dtype=self.dtype_policy, name=name
        )

    def _residual(self, name: str) -> Residual:
        return Residual(self.dropout, self.norm, self.norm_type, dtype=self.dtype_policy, name=name)

    def _build_shared(self, x_shape: Shape) -> None:
        self.self_attention.build(x_shape, x_shape)
        self.after_self_attention.build(x_shape)
        self.feed_forward.build(x_shape)
        self.after_feed_forward.build(x_shape)

    def _run_self_attention(
        self, x: Tensor, mask: Tensor | None, score_bias: Tensor | None, training: bool
    ) -> Tensor:
        return self.after_self_attention(
            x,
            sublayer=lambda x: self.self_attention(x, x, mask, score_bias=score_bias),
            training=training,
        )

    def _run_feed_forward(self, x: Tensor, training: bool) -> Tensor:
        return self.after_feed_forward(x, sublayer=self.feed_forward, training=training)

    def _self_attention_weights(self, x: Tensor, mask: Tensor, score_bias: Tensor | None) -> Tensor:
        x = self.after_self_attention.sublayer_input(x)
        return self.self_attention.attention_weights(x, x, mask, score_bias)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **{name: getattr(self, name) for name in _SETTINGS}}


class Stack(keras.layers.Layer):
    """`depth` layers of one kind. With pre-norm, one more norm follows the last of them."""

    causal: bool

    def __init__(
        self, config: Architecture, layer_class: type[StackLayer], depth: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        sizes = config.model_dump(include=set(_SETTINGS))
        self.depth = depth
        for number, attribute in enumerate(self._layer_attributes()):
            name = f"{self.name}_{number}"
            setattr(self, attribute, layer_class(**sizes, dtype=self.dtype_policy, name=name))
        self.final_norm = (
            NORMS[config.norm_type](dtype=self.dtype_policy) if config.norm == "pre" else None
        )
        self.relative_positions = (
            RelativePositions(config.heads, self.causal, dtype="float32")
            if config.positions == "relative"
            else None
        )

    @property
    def layers(self) -> list[Any]:
        return [getattr(self, attribute) for attribute in self._layer_attributes()]

    def _layer_attributes(self) -> list[str]:
        """encoder_layer, encoder_layer_1, ...: the attribute names that `.keras` files store."""
        first = f"{self.name}_layer"
        return [first, *(f"{first}_{number}" for number in range(1, self.depth))]

    def _build_stack(self, *shapes: Shape) -> None:
        for layer in self.layers:
            layer.build(*shapes)
        if self.final_norm:
            self.final_norm.build(shapes[0])

    def _score_bias(self, x: Tensor) -> Tensor | None:
        """What relative positions add to the self-attention of every layer."""
        if self.relative_positions is None:
            return None
        positions = ops.arange(ops.shape(x)[1], dtype="int32")
        return self.relative_positions(positions, positions)

    def _apply_final_norm(self, x: Tensor, training: bool = False) -> Tensor:
        return self.final_norm(x, training=training) if self.final_norm else x
