"""Layer normalization (Ba, Kiros and Hinton, 2016)."""

from collections.abc import Callable

import keras
from keras import ops

from keras_transformer.tensors import Shape, Tensor

EPSILON = 1e-5


def _mean(x: Tensor) -> Tensor:
    return ops.mean(x, axis=-1, keepdims=True)


def _standardize(x: Tensor) -> tuple[Tensor, Tensor]:
    """(x - mean) / deviation, and 1 / deviation."""
    centred = x - _mean(x)
    scale = ops.rsqrt(_mean(centred * centred) + EPSILON)
    return centred * scale, scale


@ops.custom_gradient
def _standardize_to_train(x: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
    """The gradient in closed form takes half the passes over x that the derived one does."""
    y, scale = _standardize(x)

    def gradient(upstream: Tensor) -> Tensor:
        return scale * (upstream - _mean(upstream) - y * _mean(upstream * y))

    return y, gradient


@keras.saving.register_keras_serializable("keras_transformer")
class LayerNorm(keras.layers.Layer):
    """gamma · (x - mean) / deviation + beta, over the last axis. The statistics are float32."""

    def build(self, x_shape: Shape) -> None:
        self.gamma = self.add_weight((x_shape[-1],), "ones", name="gamma")
        self.beta = self.add_weight((x_shape[-1],), "zeros", name="beta")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        wide = ops.cast(x, "float32")
        y = _standardize_to_train(wide) if training else _standardize(wide)[0]
        return ops.cast(y, x.dtype) * self.gamma + self.beta

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape
