"""Section 3.3: the position-wise feed-forward network."""

import functools
from typing import Any, get_args

import keras

from keras_transformer.config.architecture import Activation
from keras_transformer.errors import require_choice
from keras_transformer.layers.linear import BRANCH_GAIN, Linear
from keras_transformer.runtime.tensors import Shape, Tensor


@keras.saving.register_keras_serializable("keras_transformer")
class FeedForward(keras.layers.Layer):
    """Equation 2: max(0, xW₁ + b₁)W₂ + b₂.

    Args:
        d_ff: The inner width.
        activation: `"relu"`, as in the paper, `"gelu"` or `"swish"`. `"gated_gelu"` is
            GELU(xW₁) · xV, as in T5's second version (Shazeer, 2020).
        bias: Whether the linear maps have biases.
    """

    supports_masking = True

    def __init__(
        self, d_ff: int, activation: Activation = "relu", bias: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        require_choice("activation", activation, get_args(Activation))
        self.d_ff = d_ff
        self.activation = activation
        self.bias = bias

    def build(self, x_shape: Shape) -> None:
        d_model = x_shape[-1]
        assert d_model is not None
        linear = functools.partial(Linear, bias=self.bias, dtype=self.dtype_policy)
        self.inner = linear(self.d_ff, name="inner")
        self.outer = linear(d_model, BRANCH_GAIN, name="outer")
        self.inner.build(x_shape)
        self.outer.build((*x_shape[:-1], self.d_ff))
        self.gated = linear(self.d_ff, name="gated") if self.activation == "gated_gelu" else None
        if self.gated:
            self.gated.build(x_shape)

    def call(self, x: Tensor) -> Tensor:
        """Runs each position by itself.

        Args:
            x: [batch, length, d_model]
        """
        if self.gated:
            return self.outer(keras.ops.gelu(self.inner(x), approximate=True) * self.gated(x))
        return self.outer(keras.activations.get(self.activation)(self.inner(x)))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        own = {"d_ff": self.d_ff, "activation": self.activation, "bias": self.bias}
        return {**super().get_config(), **own}
