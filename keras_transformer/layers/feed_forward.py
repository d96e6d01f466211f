"""Section 3.3: the position-wise feed-forward network."""

from typing import Any

import keras
from keras import ops

from keras_transformer.layers.linear import BRANCH_GAIN, Linear
from keras_transformer.tensors import Shape, Tensor


@keras.saving.register_keras_serializable("keras_transformer")
class FeedForward(keras.layers.Layer):
    """Equation 2: max(0, xW₁ + b₁)W₂ + b₂."""

    supports_masking = True

    def __init__(self, d_ff: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.d_ff = d_ff

    def build(self, x_shape: Shape) -> None:
        d_model = x_shape[-1]
        assert d_model is not None
        self.inner = Linear(self.d_ff, dtype=self.dtype_policy, name="inner")
        self.outer = Linear(d_model, BRANCH_GAIN, dtype=self.dtype_policy, name="outer")
        self.inner.build(x_shape)
        self.outer.build((*x_shape[:-1], self.d_ff))

    def call(self, x: Tensor) -> Tensor:
        return self.outer(ops.relu(self.inner(x)))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "d_ff": self.d_ff}
