"""Section 3.2: attention, and its masks.

A mask is boolean, true where a query may look, and broadcasts to [batch, queries, keys].
"""

import functools
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_transformer.config.architecture import SpecialIds
from keras_transformer.layers.linear import BRANCH_GAIN, Linear
from keras_transformer.runtime.tensors import Shape, Tensor
from keras_transformer.storage.migrations import migrate_call

# Finite, so that a row with every key masked gives uniform weights and not NaN.
MASKED_SCORE = -1e9


class KeysAndValues(NamedTuple):
    keys: Tensor  # [batch, heads, length, d_k]
    values: Tensor  # [batch, heads, length, d_v]


def scaled_dot_product_attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attention_mask: Tensor | None = None,
    *,
    score_bias: Tensor | None = None,
) -> Tensor:
    """Equation 1: softmax(QKᵀ / √d_k) V.

    Args:
        queries: [..., queries, d_k]
        keys: [..., keys, d_k]
        values: [..., keys, d_v]
        attention_mask: Boolean, true where a query may look. It broadcasts to [..., queries, keys].
        score_bias: Added before the softmax. It broadcasts as the mask does.
    """
    weights = _softmax_of_scores(queries, keys, attention_mask, score_bias)
    return ops.matmul(ops.cast(weights, values.dtype), values)


def _softmax_of_scores(
    queries: Tensor, keys: Tensor, attention_mask: Tensor | None, score_bias: Tensor | None
) -> Tensor:
    d_k = queries.shape[-1]
    scores = ops.cast(ops.matmul(queries, ops.swapaxes(keys, -1, -2)), "float32") * d_k**-0.5
    if score_bias is not None:
        scores += ops.cast(score_bias, "float32")
    if attention_mask is not None:
        scores += as_score_bias(attention_mask)
    return ops.softmax(scores)


class MaskedLayer(keras.layers.Layer):
    """Accepts the old names of mask arguments while Keras rebuilds a saved functional model."""

    def __call__(self, *inputs: Any, **arguments: Any) -> Tensor:
        is_symbolic = any(map(keras.backend.is_keras_tensor, (*inputs, *arguments.values())))
        return super().__call__(*inputs, **(migrate_call(arguments) if is_symbolic else arguments))


@keras.saving.register_keras_serializable("keras_transformer")
class MultiHeadAttention(MaskedLayer):
    """Section 3.2.2: Concat(head_1, ..., head_h) Wᴼ.

    Args:
        heads: The number of heads.
        d_k: Width of a head's queries and keys. By default, d_model / heads.
        d_v: Width of a head's values. By default, d_model / heads.
        bias: Whether the four projections have biases.
    """

    supports_masking = True

    def __init__(
        self,
        heads: int,
        d_k: int | None = None,
        d_v: int | None = None,
        bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.d_k = d_k
        self.d_v = d_v
        self.bias = bias

    def build(self, x_shape: Shape, memory_shape: Shape) -> None:
        d_model = x_shape[-1]
        assert d_model is not None
        key_width = self.heads * (self.d_k or d_model // self.heads)
        value_width = self.heads * (self.d_v or d_model // self.heads)
        linear = functools.partial(Linear, bias=self.bias, dtype=self.dtype_policy)
        self.to_queries = linear(key_width, name="queries")
        self.to_keys = linear(key_width, name="keys")
        self.to_values = linear(value_width, BRANCH_GAIN, name="values")
        self.to_output = linear(d_model, BRANCH_GAIN, name="output")
        self.to_queries.build(x_shape)
        self.to_keys.build(memory_shape)
        self.to_values.build(memory_shape)
        self.to_output.build((None, None, value_width))

    def call(
        self,
        x: Tensor,
        memory: Tensor,
        attention_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        score_bias: Tensor | None = None,
    ) -> Tensor:
        """Lets `x` attend to `memory`.

        Args:
            x: [batch, queries, d_model]
            memory: [batch, keys, d_model]. For self-attention, `x` again.
            attention_mask: True where a query may look. It broadcasts to [batch, queries, keys].
            memory_mask: Keras's own mask of `memory`, which Keras passes.
            score_bias: Added before the softmax, [heads, queries, keys].
        """
        mask = combine_masks(attention_mask, from_keras_mask(memory_mask))
        return self.attend(x, self.project(memory), mask, score_bias)

    def project(self, memory: Tensor) -> KeysAndValues:
        """The keys and values of `memory`, which decoding caches."""
        return KeysAndValues(
            self._to_heads(self.to_keys, memory), self._to_heads(self.to_values, memory)
        )

    def attend(
        self,
        x: Tensor,
        projected: KeysAndValues,
        attention_mask: Tensor | None,
        score_bias: Tensor | None = None,
    ) -> Tensor:
        if attention_mask is not None:
            attention_mask = ops.expand_dims(attention_mask, 1)  # The same for every head.
        queries = self._to_heads(self.to_queries, x)
        heads = scaled_dot_product_attention(
            queries, projected.keys, projected.values, attention_mask, score_bias=score_bias
        )
        return self.to_output(self._join_heads(heads))

    def attend_step(self, x: Tensor, projected: KeysAndValues, score_bias: Tensor) -> Tensor:
        """`attend` for one decoding step: x is [batch * beam, d_model], and `score_bias` masks.

        A step's time depends on its number of ops, and a 2-D input needs the fewest reshapes.
        """
        shape = ops.shape(projected.keys)[0], -1, self.heads, projected.keys.shape[-1]
        queries = ops.transpose(ops.reshape(self.to_queries(x), shape), (0, 2, 1, 3))
        heads = scaled_dot_product_attention(queries, *projected, score_bias=score_bias)
        width = self.heads * projected.values.shape[-1]
        return self.to_output(ops.reshape(ops.transpose(heads, (0, 2, 1, 3)), (-1, width)))

    def attention_weights(
        self, x: Tensor, memory: Tensor, attention_mask: Tensor, score_bias: Tensor | None = None
    ) -> Tensor:
        """Where each head looks: [batch, heads, queries, keys]."""
        queries, keys = self._to_heads(self.to_queries, x), self._to_heads(self.to_keys, memory)
        return _softmax_of_scores(queries, keys, ops.expand_dims(attention_mask, 1), score_bias)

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
        own = {"heads": self.heads, "d_k": self.d_k, "d_v": self.d_v, "bias": self.bias}
        return {**super().get_config(), **own}


def padding_mask(ids: Tensor, pad_id: int = SpecialIds().pad) -> Tensor:
    """An attention mask [batch, 1, length] that is false at padding.

    Args:
        ids: Token ids, [batch, length].
        pad_id: The vocabulary's id for padding.
    """
    return ops.expand_dims(ops.not_equal(ids, pad_id), 1)


def causal_mask(length: int | Tensor) -> Tensor:
    """Section 3.2.3: an attention mask [1, length, length] that hides each query's later keys.

    Args:
        length: The number of positions.
    """
    positions = ops.arange(length, dtype="int32")
    return positions[None, :, None] >= positions[None, None, :]


def from_keras_mask(mask: Tensor | None) -> Tensor | None:
    """The attention mask for keys that Keras has masked, as after `Embedding(mask_zero=True)`."""
    return None if mask is None else ops.expand_dims(mask, 1)


def as_score_bias(attention_mask: Tensor) -> Tensor:
    return ops.where(attention_mask, 0.0, MASKED_SCORE)


def combine_masks(*masks: Tensor | None) -> Tensor | None:
    """A query may look where all of the given masks let it."""
    given = [mask for mask in masks if mask is not None]
    return functools.reduce(ops.logical_and, given) if given else None
