"""Section 5.4: dropout."""

from typing import Any

import keras
from keras import ops

from keras_transformer.tensors import Shape, Tensor

_LEVELS = 2**16


@keras.saving.register_keras_serializable("keras_transformer")
class Dropout(keras.layers.Layer):
    """Keras's dropout from half the random bits: on a CPU, drawing them is most of its cost."""

    supports_masking = True

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        if rate:
            self.seeds = keras.random.SeedGenerator()

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        if not (training and self.rate):
            return x
        *leading, width = ops.shape(x)
        words = keras.random.randint(
            (*leading, (width + 1) // 2), -(2**31), 2**31 - 1, seed=self.seeds
        )
        draws = ops.view(words, "int16")[..., :width]
        dropped = int(self.rate * _LEVELS)
        kept = ops.cast(draws >= dropped - _LEVELS // 2, x.dtype)
        return x * (kept * (_LEVELS / (_LEVELS - dropped)))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate}
