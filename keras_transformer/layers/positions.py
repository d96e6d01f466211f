"""Section 3.5: position encodings. Both layers add theirs to x [batch, length, d_model]."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_transformer.tensors import Shape, Tensor


def _positions(x: Tensor, start: int | Tensor) -> Tensor:
    return ops.arange(ops.shape(x)[1], dtype="int32") + start


@keras.saving.register_keras_serializable("keras_transformer")
class SinusoidalPositions(keras.layers.Layer):
    """PE(pos, 2i) = sin(pos / 10000^(2i / d_model)), and the cosine at 2i + 1."""

    supports_masking = True

    def build(self, x_shape: Shape) -> None:
        """There are no weights, but `model.summary()` needs the argument's name."""

    def call(self, x: Tensor, start: int | Tensor = 0) -> Tensor:
        d_model = x.shape[-1]
        dimensions = np.arange(d_model)
        frequencies = (10_000 ** -(2 * (dimensions // 2) / d_model)).astype("float32")
        angles = ops.cast(_positions(x, start), "float32")[:, None] * frequencies
        encoding = ops.where(dimensions % 2 == 0, ops.sin(angles), ops.cos(angles))
        return x + ops.cast(encoding, x.dtype)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape


@keras.saving.register_keras_serializable("keras_transformer")
class LearnedPositions(keras.layers.Layer):
    """Table 3, row E: a trained vector for each of `max_positions` positions."""

    supports_masking = True

    def __init__(self, max_positions: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_positions = max_positions

    def build(self, x_shape: Shape) -> None:
        initializer = keras.initializers.RandomNormal(stddev=0.5**0.5)  # As large as a sinusoid.
        self.table = self.add_weight((self.max_positions, x_shape[-1]), initializer, name="table")

    def call(self, x: Tensor, start: int | Tensor = 0) -> Tensor:
        table = ops.reshape(self.table, self.table.shape)  # See TiedEmbedding.call.
        return x + ops.take(table, _positions(x, start), axis=0)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "max_positions": self.max_positions}
