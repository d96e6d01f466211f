"""Muon (Jordan et al., 2024): momentum, with each matrix's update made nearly orthogonal."""

from collections.abc import Iterable
from typing import Any

import keras
import tensorflow as tf

from keras_transformer.training.adam import FusedAdam

MOMENTUM = 0.95
ITERATIONS = 5
POLYNOMIAL = (3.4445, -4.7750, 2.0315)
# The root mean square of an update, about that of Adam's, so that one rate serves both.
UPDATE_SIZE = 0.2


def orthogonalize(matrix: tf.Tensor) -> tf.Tensor:
    """Newton-Schulz steps that bring the singular values close to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return tf.transpose(orthogonalize(tf.transpose(matrix)))
    a, b, c = POLYNOMIAL
    x = tf.math.l2_normalize(matrix)
    for _ in range(ITERATIONS):
        gram = tf.matmul(x, x, transpose_b=True)
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return x


class Muon(FusedAdam):
    """Muon for `matrices`, and Adam for all other weights."""

    def __init__(self, matrices: Iterable[keras.Variable], **adam: Any) -> None:
        super().__init__(**adam)
        self._matrices = {self._var_key(matrix) for matrix in matrices}

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        if self._var_key(variable) not in self._matrices:
            return super().update_step(gradient, variable, learning_rate)
        stored = self._momentums[self._get_variable_index(variable)]
        momentum = MOMENTUM * stored + gradient
        self.assign(stored, momentum)
        # Not the argument, which holds Adam's bias correction.
        size = self.learning_rate * (UPDATE_SIZE * max(variable.shape) ** 0.5)
        self.assign_sub(variable, size * orthogonalize(gradient + MOMENTUM * momentum))
