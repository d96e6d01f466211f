"""Sections 3.1 and 5.4: the residual connection around each sub-layer."""

from typing import Any

import keras

from keras_transformer.layers.dropout import Dropout
from keras_transformer.layers.normalization import LayerNorm
from keras_transformer.tensors import Shape, Tensor


@keras.saving.register_keras_serializable("keras_transformer")
class AddAndNorm(keras.layers.Layer):
    """LayerNorm(x + Dropout(Sublayer(x))), given x and Sublayer(x)."""

    supports_masking = True

    def __init__(self, dropout: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = Dropout(dropout, dtype=self.dtype_policy)
        self.norm = LayerNorm(dtype=self.dtype_policy)

    def build(self, x_shape: Shape) -> None:
        self.norm.build(x_shape)

    def call(self, x: Tensor, sublayer_output: Tensor, training: bool = False) -> Tensor:
        return self.norm(x + self.dropout(sublayer_output, training=training), training=training)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dropout": self.dropout.rate}
