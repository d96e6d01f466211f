"""Section 3.4: one table for both embeddings and the output projection."""

from typing import Any

import keras
from keras import ops

from keras_transformer.layers.linear import matmul_positions
from keras_transformer.tensors import Shape, Tensor


@keras.saving.register_keras_serializable("keras_transformer")
class TiedEmbedding(keras.layers.Layer):
    """Turns ids into vectors scaled by √d_model, and with `logits` turns vectors into scores."""

    def __init__(self, vocabulary_size: int, d_model: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.d_model = d_model

    def build(self, ids_shape: Shape) -> None:
        # Unit variance once scaled, which is the size of the position encodings.
        initializer = keras.initializers.RandomNormal(stddev=self.d_model**-0.5)
        self.table = self.add_weight(
            (self.vocabulary_size, self.d_model), initializer, autocast=False, name="table"
        )

    def call(self, ids: Tensor) -> Tensor:
        # The reshape is free, and makes TensorFlow's gradient dense. A sparse one lists a
        # repeated token's row twice, and Adam would square the parts instead of their sum.
        table = ops.reshape(self.table, self.table.shape)
        return ops.cast(ops.take(table, ids, axis=0) * self.d_model**0.5, self.compute_dtype)

    def logits(self, x: Tensor) -> Tensor:
        """[..., d_model] -> [..., vocabulary_size], in float32 for the softmax."""
        table = ops.cast(self.table, x.dtype)
        logits = ops.cast(matmul_positions(x, ops.transpose(table)), "float32")
        if keras.backend.backend() == "tensorflow":
            # For the loss, which is faster from these. A graph then drops the unused product.
            # Keras hands logits from its softmax to its cross-entropy in the same way.
            logits.factors = (x, self.table)
        return logits

    def compute_output_shape(self, ids_shape: Shape) -> Shape:
        return (*ids_shape, self.d_model)

    def get_config(self) -> dict[str, Any]:
        sizes = {"vocabulary_size": self.vocabulary_size, "d_model": self.d_model}
        return {**super().get_config(), **sizes}
