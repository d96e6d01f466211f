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
    """The smoothed cross-entropy at each position, and the plain one. Both are 0 at padding."""
    surprisal = -ops.log_softmax(logits)
    plain = ops.take_along_axis(surprisal, labels[..., None], axis=-1)[..., 0]
    smoothed = (1 - smoothing) * plain + smoothing * ops.mean(surprisal, axis=-1)
    return smoothed * real_tokens(labels), plain * real_tokens(labels)


def disagreement(labels: Tensor, logits: Tensor) -> Tensor:
    """KL(q ‖ p) at each position of a batch that holds its rows twice, for two draws of dropout.

    q is the prediction in the other half. Unlike in R-Drop (Liang et al., 2021) it is held fixed,
    which about halves the gradient, and lets the fused loss take it at almost no cost.
    """
    log_p = ops.log_softmax(logits)
    log_q = ops.stop_gradient(ops.roll(log_p, ops.shape(logits)[0] // 2, axis=0))
    return ops.sum(ops.exp(log_q) * (log_q - log_p), axis=-1) * real_tokens(labels)


def loss_sums(
    labels: Tensor, logits: Tensor, smoothing: float, consistency: float = 0.0
) -> tuple[Tensor, Tensor]:
    """The sums of `token_losses`, by the fastest way.

    The first adds `consistency` times the `disagreement`. The second is only for reporting.
    """
    if hasattr(logits, "factors"):  # Only on TensorFlow: see TiedEmbedding.logits.
        from keras_transformer.training.fused_loss import fusing_pays, projected_loss_sums

        if fusing_pays():
            vectors, table = logits.factors
            table = ops.convert_to_tensor(table)
            return projected_loss_sums(labels, vectors, table, smoothing, consistency)
    smoothed, plain = token_losses(labels, logits, smoothing)
    if consistency:
        smoothed += consistency * disagreement(labels, logits)
    return ops.sum(smoothed), ops.sum(plain)


def _token_count(labels: Tensor) -> Tensor:
    return ops.maximum(sum_over_replicas(ops.sum(real_tokens(labels))), 1.0)


@keras.saving.register_keras_serializable("keras_transformer")
class LabelSmoothedCrossentropy(keras.losses.Loss):
    """The mean loss over real tokens, with `smoothing` spread evenly over the vocabulary.

    Under `tf.distribute` the mean is over the tokens of all replicas. Keras would weigh
    replicas equally, which is wrong unless they happen to hold equally many tokens.
    """

    def __init__(self, smoothing: float = 0.1, name: str = "label_smoothed_crossentropy") -> None:
        super().__init__(name=name, reduction="sum", dtype="float32")
        self.smoothing = smoothing

    def __call__(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> Tensor:
        if sample_weight is not None:
            return super().__call__(y_true, y_pred, sample_weight)
        labels = ops.cast(y_true, "int32")
        return loss_sums(labels, y_pred, self.smoothing)[0] / _token_count(labels)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        labels = ops.cast(y_true, "int32")
        return token_losses(labels, y_pred, self.smoothing)[0] / _token_count(labels)

    def get_config(self) -> dict[str, Any]:
        return {"smoothing": self.smoothing, "name": self.name}
