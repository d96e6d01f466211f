"""Section 3.2: attention."""

from typing import Any, NamedTuple

import keras
from keras import ops

from keras_transformer.layers.linear import BRANCH_GAIN, Linear
from keras_transformer.layers.masks import with_keras_mask
from keras_transformer.tensors import Shape, Tensor

# Finite, so that a row with every key masked gives uniform weights and not NaN.
MASKED_SCORE = -1e9


class KeysAndValues(NamedTuple):
    keys: Tensor  # [batch, heads, length, d_k]
    values: Tensor  # [batch, heads, length, d_v]


def scaled_dot_product_attention(
    queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None = None
) -> Tensor:
    """Equation 1: softmax(QKᵀ / √d_k) V.

    Args:
        queries: [..., queries, d_k]
        keys: [..., keys, d_k]
        values: [..., keys, d_v]
        visible: boolean, broadcastable to [..., queries, keys].
    """
    return ops.matmul(ops.cast(_softmax_of_scores(queries, keys, visible), values.dtype), values)


def _softmax_of_scores(queries: Tensor, keys: Tensor, visible: Tensor | None) -> Tensor:
    d_k = queries.shape[-1]
    scores = ops.cast(ops.matmul(queries, ops.swapaxes(keys, -1, -2)), "float32") * d_k**-0.5
    if visible is not None:
        scores += ops.where(visible, 0.0, MASKED_SCORE)
    return ops.softmax(scores)


@keras.saving.register_keras_serializable("keras_transformer")
class MultiHeadAttention(keras.layers.Layer):
    """Section 3.2.2: Concat(head_1, ..., head_h) Wᴼ. d_k and d_v default to d_model / heads."""

    supports_masking = True

    def __init__(
        self, heads: int, d_k: int | None = None, d_v: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.d_k = d_k
        self.d_v = d_v

    def build(self, x_shape: Shape, memory_shape: Shape) -> None:
        d_model = x_shape[-1]
        assert d_model is not None
        key_width = self.heads * (self.d_k or d_model // self.heads)
        value_width = self.heads * (self.d_v or d_model // self.heads)
        dtype = self.dtype_policy
        self.to_queries = Linear(key_width, dtype=dtype, name="queries")
        self.to_keys = Linear(key_width, dtype=dtype, name="keys")
        self.to_values = Linear(value_width, BRANCH_GAIN, dtype=dtype, name="values")
        self.to_output = Linear(d_model, BRANCH_GAIN, dtype=dtype, name="output")
        self.to_queries.build(x_shape)
        self.to_keys.build(memory_shape)
        self.to_values.build(memory_shape)
        self.to_output.build((None, None, value_width))

    def call(
        self,
        x: Tensor,
        memory: Tensor,
        visible: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        """Lets x [batch, queries, d_model] attend to memory [batch, keys, d_model]."""
        return self.attend(x, self.project(memory), with_keras_mask(visible, memory_mask))

    def project(self, memory: Tensor) -> KeysAndValues:
        """The half of the work that decoding keeps in its cache."""
        return KeysAndValues(
            self._to_heads(self.to_keys, memory), self._to_heads(self.to_values, memory)
        )

    def attend(self, x: Tensor, projected: KeysAndValues, visible: Tensor | None) -> Tensor:
        if visible is not None:
            visible = ops.expand_dims(visible, 1)  # The same for every head.
        queries = self._to_heads(self.to_queries, x)
        heads = scaled_dot_product_attention(queries, projected.keys, projected.values, visible)
        return self.to_output(self._join_heads(heads))

    def attention_weights(self, x: Tensor, memory: Tensor, visible: Tensor) -> Tensor:
        """Where each head looks: [batch, heads, queries, keys]."""
        queries, keys = self._to_heads(self.to_queries, x), self._to_heads(self.to_keys, memory)
        return _softmax_of_scores(queries, keys, ops.expand_dims(visible, 1))

    def _to_heads(self, linear: Linear, x: Tensor) -> Tensor:
        """[batch, length, d_model] -> [batch, heads, length, depth]"""
        batch, length, _ = ops.shape(x)
        x = ops.reshape(linear(x), (batch, length, self.heads, linear.units // self.heads))
        return ops.transpose(x, (0, 2, 1, 3))

    def _join_heads(self, x: Tensor) -> Tensor:
        batch, _, length, depth = ops.shape(x)
        return ops.reshape(ops.transpose(x, (0, 2, 1, 3)), (batch, length, self.heads * depth))

    def compute_output_shape(self, x_shape: Shape, memory_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads, "d_k": self.d_k, "d_v": self.d_v}
