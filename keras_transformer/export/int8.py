"""A model's matrices in int8, for a SavedModel that multiplies in integers.

Each column of weights has a scale. Each row of inputs is scaled as it comes, by its own largest
value, so no row depends on its batch.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_transformer.layers.embedding import QuantizedTable
from keras_transformer.layers.linear import QuantizedMatrix
from keras_transformer.model import Transformer
from keras_transformer.runtime.private_apis import onednn_int8_product

_TINY = 1e-30  # Smaller values would need a scale beyond float32.
_ZERO_POINT = 128  # oneDNN takes inputs as unsigned bytes.


def quantize_columns(matrix: Any) -> tuple[Any, Any]:
    """int8 values, and for each column what it was multiplied by. No processor overflows on them.

    Without VNNI, x86 adds the products of two neighbouring weights with their inputs, of up to
    255, in 16 bits. That holds while the sum of those weights is within 128, rounding included.
    """
    sums = matrix[:-1] + matrix[1:]
    largest = np.maximum(np.abs(matrix).max(axis=0), np.abs(sums).max(axis=0, initial=0))
    scales = 127 / np.where(largest > _TINY, largest, 1)
    return np.rint(matrix * scales).astype("int8"), scales


class Int8Matrix(tf.Module, QuantizedMatrix):
    """Inputs that are never negative, as after a ReLU, are `unsigned`, and get one more bit."""

    def __init__(self, matrix: Any, unsigned: bool = False) -> None:
        super().__init__()
        values, scales = quantize_columns(matrix)
        self.shape = matrix.shape
        self._zero_point, self._levels = (0, 255) if unsigned else (_ZERO_POINT, 127)
        self.values = _stored(values)
        self._steps = 1 / (scales * self._levels)
        self._offsets = -self._zero_point * values.sum(axis=0).astype("float32")

    def multiply(self, x: tf.Tensor) -> tf.Tensor:
        largest = tf.reduce_max(tf.abs(x) if self._zero_point else x, axis=1, keepdims=True)
        scaled = x * (self._levels / tf.maximum(largest, _TINY))
        rows = tf.cast(scaled + (self._zero_point + 0.5), tf.uint8)  # A cast rounds down.
        return onednn_int8_product(rows, self.values, self._offsets) * largest * self._steps


class Int8Table(tf.Module, QuantizedTable):
    """A row for each piece: the embeddings, the output projection, or both.

    A few of the decoder's outputs can be a hundred times the rest, which rounding would then
    erase. So the projection takes over half of that imbalance (Xiao et al., 2023). For `t5-small`
    this removes nine tenths of int8's error.
    """

    def __init__(self, table: Any, is_embedding: bool, output_sizes: Any | None) -> None:
        super().__init__()
        self.shape = table.shape[::-1]
        if is_embedding:
            values, scales = quantize_columns(table.T)
            self.values, self.steps = _stored(values.T), _stored(1 / scales[:, None])
        if output_sizes is not None:
            balance = np.sqrt(_floored(output_sizes) / _floored(table.std(axis=0)))
            self._inverse_balance = 1 / balance
            self.projection = Int8Matrix((table * balance).T)

    def multiply(self, x: tf.Tensor) -> tf.Tensor:
        return self.projection.multiply(x * self._inverse_balance)

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.gather(self.values, ids), tf.float32) * tf.gather(self.steps, ids)


class OneDnnCheck(tf.saved_model.experimental.TrackableResource):
    """Makes a SavedModel fail as it loads where oneDNN is off.

    Attention would then run on kernels whose rounding depends on the batch.
    """

    def _create_resource(self) -> tf.Tensor:
        return tf.constant(0)

    def _initialize(self) -> tf.Operation:
        rows, matrix = tf.ones((1, 4), tf.uint8), tf.ones((4, 1), tf.int8)
        # Only oneDNN's pass gives this op a kernel that works.
        product = tf.raw_ops.QuantizedMatMulWithBias(
            a=tf.bitcast(rows, tf.quint8),
            b=tf.bitcast(matrix, tf.qint8),
            bias=tf.zeros(1),
            min_a=0.0,
            max_a=255.0,
            min_b=-127.0,
            max_b=127.0,
            input_quant_mode="SCALED",
            name="Int8NeedsOneDnn",
        )
        return tf.Assert(tf.bitcast(product.out, tf.int32)[0, 0] == 4, ["Int8NeedsOneDnn"])


def _stored(array: Any) -> tf.Variable:
    """Not a constant, which a Session would copy for each signature."""
    return tf.Variable(np.ascontiguousarray(array), trainable=False)


def _floored(sizes: Any) -> Any:
    return np.maximum(sizes, 0.01 * sizes.mean() + _TINY)


def _output_sizes(model: Transformer) -> Any:
    """How large each of the decoder's outputs usually is, by the norm that comes last."""
    norm = model.decoder.final_norm or model.decoder.layers[-1].after_feed_forward.norm
    return np.linalg.norm(norm.get_weights(), axis=0)


def _quantized(name: str, weight: Any, model: Transformer) -> QuantizedMatrix | None:
    if name == "embedding.table":
        return Int8Table(weight, True, _output_sizes(model) if model.config.tied_output else None)
    if name == "output_table":
        return Int8Table(weight, False, _output_sizes(model))
    if name.endswith(".kernel"):
        is_after_relu = name.endswith("outer.kernel") and model.config.activation == "relu"
        return Int8Matrix(weight, unsigned=is_after_relu)
    return None


@contextlib.contextmanager
def in_int8(model: Transformer) -> Iterator[dict[str, Any]]:
    """What is traced meanwhile uses int8 matrices. Yields all that such a graph reads, by name."""
    served: dict[str, Any] = {"check": OneDnnCheck()}
    with contextlib.ExitStack() as restore:
        for name, weight in model.named_weights().items():
            served[name] = weight.value
            if matrix := _quantized(name, weight.numpy(), model):
                *path, attribute = name.split(".")
                # Not by `setattr`, with which Keras would stop tracking the weight.
                attributes = functools.reduce(getattr, path, model).__dict__
                served[name] = attributes[attribute] = matrix
                restore.callback(attributes.update, {attribute: weight})
        yield served
