"""Section 5.3: Adam, and Muon for those who choose it."""

from collections.abc import Iterable
from typing import Any

import keras
import tensorflow as tf

from keras_transformer.config.settings import TrainSettings
from keras_transformer.model import Transformer
from keras_transformer.runtime.private_apis import AdamWithStepRate, adam_moments, weight_key
from keras_transformer.training.schedule import Cooldown, WarmupSchedule

# Muon's constants.
MOMENTUM = 0.95
ITERATIONS = 5
POLYNOMIAL = (3.4445, -4.7750, 2.0315)
# The root mean square of an update. It is about Adam's, so one learning rate serves both.
UPDATE_SIZE = 0.2


class FusedAdam(AdamWithStepRate):
    """Keras's Adam with one TensorFlow kernel per weight, instead of twenty ops."""

    def __init__(self, **adam: Any) -> None:
        super().__init__(**adam)
        self._faster_rows: dict[object, tuple[int, float]] = {}

    def scale_row_rates(self, weight: keras.Variable, first_row: int, factor: float) -> None:
        """Multiplies the learning rate of the rows from `first_row` on. Call it before `fit`."""
        self._faster_rows[weight_key(self, weight)] = first_row, factor

    def step_rate(self, learning_rate: tf.Tensor) -> tf.Tensor:
        """Applies Adam's bias correction once, to the rate, instead of once per weight."""
        step = tf.cast(self.iterations + 1, tf.float32)
        return learning_rate * tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        """A gradient with fewer rows than its weight is that of the last rows. The others stay."""
        momentum, velocity = adam_moments(self, variable)
        first, factor = self._faster_rows.get(weight_key(self, variable), (variable.shape[0], 1.0))
        if frozen := variable.shape[0] - gradient.shape[0]:
            rows = tf.range(frozen, variable.shape[0])
            for moment, beta, new in (
                (momentum, self.beta_1, gradient),
                (velocity, self.beta_2, gradient**2),
            ):
                change = (1 - beta) * (new - tf.gather(moment.value, rows))
                moment.value.scatter_add(tf.IndexedSlices(change, rows))
            self._step_rows(variable, frozen, learning_rate)
        else:
            self._step_whole(gradient, variable, learning_rate)
        if first < variable.shape[0]:
            self._step_rows(variable, first, (factor - 1) * learning_rate)

    def _step_rows(self, variable: tf.Variable, first: int, rate: tf.Tensor) -> None:
        rows = tf.range(first, variable.shape[0])
        momentum, velocity = (tf.gather(m.value, rows) for m in adam_moments(self, variable))
        step = momentum / (tf.sqrt(velocity) + self.epsilon)
        variable.scatter_sub(tf.IndexedSlices(rate * step, rows))

    def _step_whole(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        momentum, velocity = adam_moments(self, variable)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=momentum.value.handle,
            v=velocity.value.handle,
            beta1_power=0.0,
            beta2_power=0.0,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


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
    """Muon (Jordan et al., 2024) for `matrices`, and Adam for all other weights.

    Muon is momentum, with each matrix's update made nearly orthogonal.
    """

    def __init__(self, matrices: Iterable[keras.Variable], **adam: Any) -> None:
        super().__init__(**adam)
        self._matrices = {weight_key(self, matrix) for matrix in matrices}

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        if weight_key(self, variable) not in self._matrices:
            return super().update_step(gradient, variable, learning_rate)
        stored, _ = adam_moments(self, variable)
        momentum = MOMENTUM * stored + gradient
        self.assign(stored, momentum)
        # The argument `learning_rate` holds Adam's bias correction, which Muon must not get.
        size = self.learning_rate * (UPDATE_SIZE * max(variable.shape) ** 0.5)
        self.assign_sub(variable, size * orthogonalize(gradient + MOMENTUM * momentum))


def make_optimizer(model: Transformer, settings: TrainSettings) -> keras.Optimizer:
    """Call this in the distribution scope in which the model was built."""
    schedule = WarmupSchedule(model.config.d_model, settings.warmup_steps, settings.learning_rate)
    if settings.cooldown:
        schedule = Cooldown(schedule, settings.cooldown, settings.max_steps)
    adam = {
        "learning_rate": schedule,
        "beta_1": settings.adam_beta_1,
        "beta_2": settings.adam_beta_2,
        "epsilon": settings.adam_epsilon,
        "weight_decay": settings.weight_decay or None,
    }
    matrices = [weight for weight in model.weights if weight.name == "kernel"]
    optimizer = Muon(matrices, **adam) if settings.optimizer == "muon" else FusedAdam(**adam)
    optimizer.exclude_from_weight_decay([w for w in model.weights if w.name != "kernel"])
    if model.compute_dtype == "float16":  # Small gradients would underflow without scaling.
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(model.trainable_weights)
    return optimizer


def without_loss_scaling(optimizer: keras.Optimizer) -> keras.Optimizer:
    return getattr(optimizer, "inner_optimizer", optimizer)
