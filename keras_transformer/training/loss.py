"""Section 5.4: cross-entropy with label smoothing."""

from typing import Any

import keras
from keras import ops

from keras_transformer.special_ids import PAD
from keras_transformer.tensors import Tensor
from keras_transformer.training.replicas import sum_over_replicas


def real_tokens(labels: Tensor) -> Tensor:
    """1.0 at each token, and 0.0 at padding."""
    return ops.cast(ops.not_equal(labels, PAD), "float32")


def token_losses(labels: Tensor, logits: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """The smoothed cross-entropy at each position, and the plain one, which is only to report."""
    vocabulary_size = logits.shape[-1]
    wanted = ops.one_hot(labels, vocabulary_size) * (1 - smoothing) + smoothing / vocabulary_size
    smoothed = ops.categorical_crossentropy(wanted, logits, from_logits=True)
    # -log p(v) = logsumexp - logit(v), so the two differ by logits alone: no second softmax.
    chosen = ops.take_along_axis(logits, labels[..., None], axis=-1)[..., 0]
    return smoothed, ops.stop_gradient(smoothed - smoothing * (chosen - ops.mean(logits, axis=-1)))


@keras.saving.register_keras_serializable("keras_transformer")
class LabelSmoothedCrossentropy(keras.losses.Loss):
    """The mean loss over real tokens, with `smoothing` spread evenly over the vocabulary.

    Under `tf.distribute` the mean is over the tokens of all replicas. Keras would weigh
    replicas equally, which is wrong unless they happen to hold equally many tokens.
    """

    def __init__(self, smoothing: float = 0.1, name: str = "label_smoothed_crossentropy") -> None:
        super().__init__(name=name, reduction="sum", dtype="float32")
        self.smoothing = smoothing

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        labels = ops.cast(y_true, "int32")
        real = real_tokens(labels)
        smoothed, _ = token_losses(labels, y_pred, self.smoothing)
        return smoothed * real / ops.maximum(sum_over_replicas(ops.sum(real)), 1.0)

    def get_config(self) -> dict[str, Any]:
        return {"smoothing": self.smoothing, "name": self.name}
