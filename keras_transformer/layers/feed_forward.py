"""Section 3.3: the position-wise feed-forward network."""

from typing import Any, get_args

import keras

from keras_transformer.config.architecture import Activation
from keras_transformer.errors import require_choice
from keras_transformer.layers.linear import BRANCH_GAIN, Linear
from keras_transformer.tensors import Shape, Tensor


@keras.saving.register_keras_serializable("keras_transformer")
class FeedForward(keras.layers.Layer):
    """Equation 2: max(0, xW₁ + b₁)W₂ + b₂.

    Args:
        d_ff: The inner width.
        activation: `"relu"`, as in the paper, `"gelu"` or `"swish"`.
    """

    supports_masking = True

    def __init__(self, d_ff: int, activation: Activation = "relu", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_choice("activation", activation, get_args(Activation))
        self.d_ff = d_ff
        self.activation = activation

    def build(self, x_shape: Shape) -> None:
        d_model = x_shape[-1]
        assert d_model is not None
        self.inner = Linear(self.d_ff, dtype=self.dtype_policy, name="inner")
        self.outer = Linear(d_model, BRANCH_GAIN, dtype=self.dtype_policy, name="outer")
        self.inner.build(x_shape)
        self.outer.build((*x_shape[:-1], self.d_ff))

    def call(self, x: Tensor) -> Tensor:
        """Runs each position by itself.

        Args:
            x: [batch, length, d_model]
        """
        return self.outer(keras.activations.get(self.activation)(self.inner(x)))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "d_ff": self.d_ff, "activation": self.activation}
