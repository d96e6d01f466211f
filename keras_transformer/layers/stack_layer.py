"""What an encoder layer and a decoder layer share."""

from typing import Any

import keras

from keras_transformer.layers.attention import MultiHeadAttention
from keras_transformer.layers.feed_forward import FeedForward
from keras_transformer.layers.residual import AddAndNorm
from keras_transformer.tensors import Shape


class StackLayer(keras.layers.Layer):
    """Self-attention first and the feed-forward network last, each with its residual."""

    supports_masking = True

    def __init__(
        self,
        heads: int,
        d_ff: int,
        d_k: int | None = None,
        d_v: int | None = None,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.heads, self.d_ff, self.d_k, self.d_v, self.dropout = heads, d_ff, d_k, d_v, dropout
        self.self_attention = self._attention("self_attention")
        self.after_self_attention = self._residual("after_self_attention")
        self.feed_forward = FeedForward(d_ff, dtype=self.dtype_policy, name="feed_forward")
        self.after_feed_forward = self._residual("after_feed_forward")

    def _attention(self, name: str) -> MultiHeadAttention:
        return MultiHeadAttention(
            self.heads, self.d_k, self.d_v, dtype=self.dtype_policy, name=name
        )

    def _residual(self, name: str) -> AddAndNorm:
        return AddAndNorm(self.dropout, dtype=self.dtype_policy, name=name)

    def _build_shared(self, x_shape: Shape) -> None:
        self.self_attention.build(x_shape, x_shape)
        self.after_self_attention.build(x_shape)
        self.feed_forward.build(x_shape)
        self.after_feed_forward.build(x_shape)

    def get_config(self) -> dict[str, Any]:
        names = ("heads", "d_ff", "d_k", "d_v", "dropout")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
