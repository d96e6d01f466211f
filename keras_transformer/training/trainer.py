"""A training step whose update does not depend on the number of devices or on their memory."""

from typing import Any

import keras
import tensorflow as tf

from keras_transformer.config.settings import TrainSettings
from keras_transformer.model import VOCABULARY_WEIGHTS, Transformer
from keras_transformer.runtime.private_apis import ModelWithSampleBatch, stop_summing_gradients
from keras_transformer.runtime.tensors import Tensor
from keras_transformer.training.devices import choose_xla, is_sliced, slices_at_once
from keras_transformer.training.loss import loss_sums, real_tokens, sum_over_replicas
from keras_transformer.training.optimizers import without_loss_scaling

Batch = tuple[tuple[Tensor, Tensor], Tensor]


class AccumulatingTrainer(ModelWithSampleBatch):
    """Gives `fit` a step that runs a replica's share of the batch in slices that fit the device.

    Keras's own `gradient_accumulation_steps` averages per-batch means, and its `global_clipnorm`
    clips before replicas are summed. Both make the update depend on how the batch was divided.
    """

    def __init__(self, transformer: Transformer, settings: TrainSettings) -> None:
        super().__init__()
        self.transformer = transformer
        self.settings = settings
        self.uses_xla = choose_xla(settings.xla)
        # Without dropout two passes would agree, and the second would add nothing.
        self.consistency = settings.consistency if transformer.config.dropout else 0.0
        self.passes = 2 if self.consistency else 1
        self.pad_id = transformer.config.special_ids.pad
        self._frozen_pieces = 0
        self.built = True

    def compile(self, optimizer: keras.Optimizer) -> None:
        super().compile(optimizer, jit_compile=False)  # `_accumulate` applies XLA itself.
        stop_summing_gradients(without_loss_scaling(self.optimizer))

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        return self.transformer(inputs, training=training)

    def save(self, *arguments: Any, **keywords: Any) -> None:
        """For a user's `ModelCheckpoint`, which means the Transformer."""
        self.transformer.save(*arguments, **keywords)

    def save_weights(self, *arguments: Any, **keywords: Any) -> None:
        self.transformer.save_weights(*arguments, **keywords)

    @property
    def metrics(self) -> list[keras.Metric]:
        return []  # Each step returns its own logs, which `fit` would replace with metrics.

    def train_step(self, data: Batch) -> dict[str, Tensor]:
        self._seed_dropout()
        tokens = sum_over_replicas(tf.reduce_sum(real_tokens(data[1], self.pad_id)))
        scale = tf.convert_to_tensor(self.optimizer.scale_loss(1.0))  # Above 1 for float16.
        gradients, losses = self._accumulate(data, tokens, scale)
        # Replicas must agree on the norm, and on whether an overflow skips the update.
        gradients = sum_over_replicas(gradients)
        norm = tf.linalg.global_norm(gradients)
        if self.settings.clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self.settings.clip_norm * scale, norm)
        self.optimizer.apply(gradients, self.transformer.trainable_weights)
        loss, cross_entropy = tf.unstack(sum_over_replicas(losses))
        logs = {
            "loss": loss,
            "cross_entropy": cross_entropy,
            "tokens": tokens,
            "gradient_norm": norm / scale,
        }
        if isinstance(self.distribute_strategy, tf.distribute.MultiWorkerMirroredStrategy):
            # Under this strategy, Keras averages each log over its first axis, which a scalar
            # lacks.
            return {name: value[None] for name, value in logs.items()}
        return logs

    def freeze_pieces(self, count: int) -> None:
        """The vocabulary's first rows then get no gradient, and the optimizer leaves them alone."""
        self._frozen_pieces = count
        self.transformer.embedding.has_sparse_gradient = bool(count) and not self.uses_xla

    def _frozen_rows(self) -> list[int]:
        """For each trainable weight."""
        names = {id(weight): name for name, weight in self.transformer.named_weights().items()}
        weights = self.transformer.trainable_weights
        return [self._frozen_pieces * (names[id(each)] in VOCABULARY_WEIGHTS) for each in weights]

    def _seed_dropout(self) -> None:
        """Seeds by step and replica, so replicas differ, and a resumed run repeats exactly."""
        context = tf.distribute.get_replica_context()
        step = tf.cast(self.optimizer.iterations, tf.int32)
        stream = step * context.num_replicas_in_sync + context.replica_id_in_sync_group
        states = self.transformer.non_trainable_variables  # One for each dropout layer.
        seeds = tf.random.stateless_uniform(
            [len(states), 2], [self.settings.seed, stream], maxval=2**30, dtype=tf.int32
        )
        for number, state in enumerate(states):
            state.assign(tf.cast(seeds[number], state.dtype))

    def _accumulate(
        self, data: Batch, tokens: Tensor, scale: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        differentiate = self._differentiate
        if self.uses_xla:  # XLA cannot compile the whole step, with its sums over replicas.
            differentiate = tf.function(differentiate, jit_compile=True, autograph=False)
        at_once = slices_at_once(self.transformer.config.d_model, self.uses_xla)
        if not is_sliced(self.settings, self.passes, at_once):
            return differentiate(data, tokens, scale)

        slice_tokens = self.settings.device_tokens // (self.passes * at_once)
        (source, target), _ = data
        count = tf.shape(source)[0]
        length = tf.maximum(tf.shape(source)[1], tf.shape(target)[1])
        most_rows = tf.maximum(slice_tokens // tf.maximum(length, 1), 1)
        # Slices of one shape, the last filled up with empty rows.
        slices = tf.maximum(-(-count // (most_rows * at_once)), 1) * at_once
        rows = -(-count // slices)
        data = tf.nest.map_structure(
            lambda x: tf.pad(x, [[0, slices * rows - count], [0, 0]], constant_values=self.pad_id),
            data,
        )

        def add_slice(start: Tensor, total: tuple[list[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
            part = tf.nest.map_structure(lambda x: x[start : start + rows], data)
            return start + rows, tf.nest.map_structure(
                tf.add, total, differentiate(part, tokens, scale)
            )

        weights = zip(self.transformer.trainable_weights, self._frozen_rows(), strict=True)
        zeros = [tf.zeros((each.shape[0] - frozen, *each.shape[1:])) for each, frozen in weights]
        # TensorFlow orders a loop's writes to variables, so slices that overlap still draw their
        # dropout seeds in turn.
        _, (gradients, losses) = tf.while_loop(
            lambda start, _: start < count,
            add_slice,
            (0, (zeros, tf.zeros(2))),
            parallel_iterations=at_once,  # More would hold more than `device_tokens` in memory.
        )
        return gradients, losses

    def _differentiate(
        self, data: Batch, tokens: Tensor, scale: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        """These rows' share of the gradients, of the loss, and of the plain cross-entropy."""
        inputs, labels = tf.nest.map_structure(lambda x: tf.tile(x, [self.passes, 1]), data)
        with tf.GradientTape() as tape:
            logits = self.transformer.factored_logits(inputs, training=True)
            sums = loss_sums(
                labels,
                logits,
                self.settings.label_smoothing,
                self.pad_id,
                self.consistency,
                self._frozen_pieces,
            )
            losses = tf.stack(sums) / (self.passes * tf.maximum(tokens, 1.0))
            loss = losses[0] * scale
        weights = self.transformer.trainable_weights
        gradients = tape.gradient(loss, weights)
        return list(map(_after_frozen_rows, gradients, weights, self._frozen_rows())), losses


def _after_frozen_rows(gradient: Tensor, weight: keras.Variable, frozen: int) -> Tensor:
    if isinstance(gradient, tf.IndexedSlices):  # A negative index is dropped.
        indices, rows = gradient.indices - frozen, weight.shape[0] - frozen
        return tf.math.unsorted_segment_sum(gradient.values, indices, rows)
    return gradient[frozen:] if frozen else gradient
