"""The linear map that attention and the feed-forward network are made of."""

import abc
from typing import Any

import keras
from keras import ops

from keras_transformer.runtime.tensors import Shape, Tensor

# The paper names no initializer. Sub-layers that start small keep a post-norm stack close to the
# identity, so the stack tolerates a high learning rate after a short warmup.
BRANCH_GAIN = 0.5


class QuantizedMatrix(abc.ABC):
    """Takes a weight's place while an export is traced."""

    shape: tuple[int, int]

    @abc.abstractmethod
    def multiply(self, x: Tensor) -> Tensor:
        """`x @ matrix`, in float32."""


def matmul_positions(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ matrix + bias` as one 2-D product: TensorFlow would multiply sentence by sentence."""
    if len(x.shape) != 2:
        flat = matmul_positions(ops.reshape(x, (-1, matrix.shape[0])), matrix, bias)
        return ops.reshape(flat, (*ops.shape(x)[:-1], matrix.shape[1]))
    product = matrix.multiply(x) if isinstance(matrix, QuantizedMatrix) else ops.matmul(x, matrix)
    # TensorFlow fuses `ops.add` with the product, but not `+`.
    return product if bias is None else ops.add(product, bias)


@keras.saving.register_keras_serializable("keras_transformer")
class Linear(keras.layers.Layer):
    """xW + b at every position. W starts as Glorot's, times `gain`."""

    supports_masking = True

    def __init__(self, units: int, gain: float = 1.0, bias: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.gain = gain
        self.has_bias = bias

    def build(self, x_shape: Shape) -> None:
        initializer = keras.initializers.VarianceScaling(self.gain**2, "fan_avg", "uniform")
        self.kernel = self.add_weight((x_shape[-1], self.units), initializer, name="kernel")
        self.bias = self.add_weight((self.units,), "zeros", name="bias") if self.has_bias else None

    def call(self, x: Tensor) -> Tensor:
        return matmul_positions(x, self.kernel, self.bias)

    def get_config(self) -> dict[str, Any]:
        own = {"units": self.units, "gain": self.gain, "bias": self.has_bias}
        return {**super().get_config(), **own}
