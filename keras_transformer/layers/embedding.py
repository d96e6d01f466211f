"""Sections 3.4 and 3.5: token embeddings, the output projection, and position encodings."""

import abc
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_transformer.layers.linear import QuantizedMatrix, matmul_positions
from keras_transformer.runtime.tensors import Shape, Tensor


class QuantizedTable(QuantizedMatrix):
    """Takes the place of a table with a row for each piece. It multiplies as its transpose."""

    @abc.abstractmethod
    def rows(self, ids: Tensor) -> Tensor:
        """Each id's row, in float32."""


@dataclass(frozen=True)
class FactoredLogits:
    """The logits `vectors @ tableᵀ + bias`, not yet multiplied out.

    The loss takes these in place of logits, and on a CPU is much faster with them.
    """

    vectors: Tensor  # [..., d_model]
    table: Tensor  # [vocabulary_size, d_model]
    bias: Tensor | None = None  # [vocabulary_size]

    def multiply(self) -> Tensor:
        """[..., vocabulary_size], in float32 for the softmax."""
        matrix = self.table
        if not isinstance(matrix, QuantizedTable):
            matrix = ops.transpose(ops.cast(matrix, self.vectors.dtype))
        logits = ops.cast(matmul_positions(self.vectors, matrix), "float32")
        return logits if self.bias is None else logits + self.bias


def as_logits(outputs: Tensor | FactoredLogits) -> Tensor:
    return outputs.multiply() if isinstance(outputs, FactoredLogits) else outputs


@keras.saving.register_keras_serializable("keras_transformer")
class TiedEmbedding(keras.layers.Layer):
    """One table for both embeddings and the output projection.

    Args:
        vocabulary_size: The number of rows.
        d_model: The width of a row.
    """

    def __init__(self, vocabulary_size: int, d_model: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.d_model = d_model
        self.has_sparse_gradient = False  # For a trainer that sums the rows' gradients itself.

    def build(self, ids_shape: Shape) -> None:
        # Unit variance once scaled, which is the size of the position encodings.
        initializer = keras.initializers.RandomNormal(stddev=self.d_model**-0.5)
        self.table = self.add_weight(
            (self.vocabulary_size, self.d_model), initializer, autocast=False, name="table"
        )

    def call(self, ids: Tensor) -> Tensor:
        """Looks up each id's row, and scales it by √d_model.

        Args:
            ids: [batch, length]
        """
        if isinstance(self.table, QuantizedTable):
            rows = self.table.rows(ids)
        elif self.has_sparse_gradient:
            rows = ops.take(self.table, ids, axis=0)
        else:
            # This no-op reshape makes TensorFlow's gradient dense. A sparse gradient lists a
            # repeated token's row twice, and Adam would square each part instead of their sum.
            rows = ops.take(ops.reshape(self.table, self.table.shape), ids, axis=0)
        return ops.cast(rows * self.d_model**0.5, self.compute_dtype)

    def logits(self, x: Tensor) -> Tensor:
        """Each token's score, [..., vocabulary_size], in float32.

        Args:
            x: [..., d_model]
        """
        return FactoredLogits(x, self.table).multiply()

    def compute_output_shape(self, ids_shape: Shape) -> Shape:
        return (*ids_shape, self.d_model)

    def get_config(self) -> dict[str, Any]:
        sizes = {"vocabulary_size": self.vocabulary_size, "d_model": self.d_model}
        return {**super().get_config(), **sizes}


def _positions(x: Tensor, start: int | Tensor) -> Tensor:
    return ops.arange(ops.shape(x)[1], dtype="int32") + start


@keras.saving.register_keras_serializable("keras_transformer")
class SinusoidalPositions(keras.layers.Layer):
    """PE(pos, 2i) = sin(pos / 10000^(2i / d_model)), and the cosine at 2i + 1."""

    supports_masking = True

    def build(self, x_shape: Shape) -> None:
        """There are no weights, but `model.summary()` needs the argument's name."""

    def call(self, x: Tensor, start: int | Tensor = 0) -> Tensor:
        """Adds each position's encoding.

        Args:
            x: [batch, length, d_model]
            start: The position of the first vector.
        """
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
    """Table 3, row E: a trained vector for each position.

    Args:
        max_positions: The longest sequence.
    """

    supports_masking = True

    def __init__(self, max_positions: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_positions = max_positions

    def build(self, x_shape: Shape) -> None:
        initializer = keras.initializers.RandomNormal(stddev=0.5**0.5)  # As large as a sinusoid.
        self.table = self.add_weight((self.max_positions, x_shape[-1]), initializer, name="table")

    def call(self, x: Tensor, start: int | Tensor = 0) -> Tensor:
        """Adds each position's encoding.

        Args:
            x: [batch, length, d_model]
            start: The position of the first vector.
        """
        table = ops.reshape(self.table, self.table.shape)  # For a dense gradient, as above.
        return x + ops.take(table, _positions(x, start), axis=0)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "max_positions": self.max_positions}


@keras.saving.register_keras_serializable("keras_transformer")
class RelativePositions(keras.layers.Layer):
    """T5's positions: each head learns a bias on its scores for each bucket of distances.

    Near distances have a bucket each, and far ones share buckets that widen logarithmically.

    Args:
        heads: The number of attention heads.
        causal: Whether keys only come before their query. If not, each side gets half the buckets.
    """

    BUCKETS = 32
    MAX_DISTANCE = 128  # Greater distances share the last bucket.

    def __init__(self, heads: int, causal: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads, self.causal = heads, causal
        self.table = self.add_weight((self.BUCKETS, heads), "zeros", autocast=False, name="table")
        self.built = True

    def call(self, query_positions: Tensor, key_positions: Tensor) -> Tensor:
        """The bias, [heads, queries, keys], in float32."""
        offsets = key_positions[None, :] - query_positions[:, None]
        places = ops.clip(offsets, -self.MAX_DISTANCE, self.MAX_DISTANCE) + self.MAX_DISTANCE
        return ops.take(ops.transpose(self.table), ops.take(self._buckets(), places), axis=1)

    def _buckets(self) -> Tensor:
        """The bucket of each relative position from `-MAX_DISTANCE` to `MAX_DISTANCE`."""
        offsets = np.arange(-self.MAX_DISTANCE, self.MAX_DISTANCE + 1)
        count = self.BUCKETS if self.causal else self.BUCKETS // 2
        distance, near = np.maximum(-offsets, 0) if self.causal else np.abs(offsets), count // 2
        doublings = np.log2(np.maximum(distance, near) / near)
        far = near + (doublings * (count - near) / np.log2(self.MAX_DISTANCE / near)).astype(int)
        buckets = np.where(distance < near, distance, np.minimum(far, count - 1))
        return (buckets if self.causal else buckets + count * (offsets > 0)).astype("int32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads, "causal": self.causal}
