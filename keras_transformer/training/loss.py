"""Section 5.4: cross-entropy with label smoothing."""

from typing import Any

import keras
from keras import ops

from keras_transformer.config.architecture import SpecialIds
from keras_transformer.layers.embedding import FactoredLogits, as_logits
from keras_transformer.runtime.tensors import Tensor


def real_tokens(labels: Tensor, pad_id: int) -> Tensor:
    """1.0 at each token, and 0.0 at padding."""
    return ops.cast(ops.not_equal(labels, pad_id), "float32")


def token_losses(
    labels: Tensor, logits: Tensor, smoothing: float, pad_id: int
) -> tuple[Tensor, Tensor]:
    """The smoothed cross-entropy at each position, and the plain one. Both are 0 at padding."""
    surprisal = -ops.log_softmax(logits)
    plain = ops.take_along_axis(surprisal, labels[..., None], axis=-1)[..., 0]
    smoothed = (1 - smoothing) * plain + smoothing * ops.mean(surprisal, axis=-1)
    return smoothed * real_tokens(labels, pad_id), plain * real_tokens(labels, pad_id)


def consistency_loss(labels: Tensor, logits: Tensor, pad_id: int) -> Tensor:
    """KL(q ‖ p) at each position, in a batch that holds each row twice with different dropout.

    q is the prediction in the other half. Unlike in R-Drop (Liang et al., 2021), q gets no
    gradient. That about halves the gradient, and lets the fused loss compute it at almost no cost.
    """
    log_p = ops.log_softmax(logits)
    log_q = ops.stop_gradient(ops.roll(log_p, ops.shape(logits)[0] // 2, axis=0))
    return ops.sum(ops.exp(log_q) * (log_q - log_p), axis=-1) * real_tokens(labels, pad_id)


def loss_sums(
    labels: Tensor,
    logits: Tensor | FactoredLogits,
    smoothing: float,
    pad_id: int,
    consistency: float = 0.0,
    frozen: int = 0,
) -> tuple[Tensor, Tensor]:
    """The sums of `token_losses`, fused with the output projection where that is faster.

    The first includes `consistency` times the `consistency_loss`. The second is only for reporting.
    The gradient of the table's first `frozen` rows may be left incomplete, to save its product.
    """
    if isinstance(logits, FactoredLogits) and keras.backend.backend() == "tensorflow":
        from keras_transformer.training.fused_loss import projected_loss_sums, should_fuse

        if should_fuse():
            return projected_loss_sums(labels, logits, smoothing, pad_id, consistency, frozen)
    logits = as_logits(logits)
    smoothed, plain = token_losses(labels, logits, smoothing, pad_id)
    if consistency:
        smoothed += consistency * consistency_loss(labels, logits, pad_id)
    return ops.sum(smoothed), ops.sum(plain)


def _token_count(labels: Tensor, pad_id: int) -> Tensor:
    return ops.maximum(sum_over_replicas(ops.sum(real_tokens(labels, pad_id))), 1.0)


@keras.saving.register_keras_serializable("keras_transformer")
class LabelSmoothedCrossentropy(keras.losses.Loss):
    """The mean cross-entropy over real tokens, from logits.

    Under `tf.distribute` the mean is over the tokens of all replicas. Keras would weigh
    replicas equally, which is wrong unless they happen to hold equally many tokens.

    Args:
        smoothing: The share of probability that is spread evenly over the vocabulary.
        name: The loss's name in Keras.
        pad_id: The label that counts for nothing: the vocabulary's id for padding.
    """

    def __init__(
        self,
        smoothing: float = 0.1,
        name: str = "label_smoothed_crossentropy",
        *,
        pad_id: int = SpecialIds().pad,
    ) -> None:
        super().__init__(name=name, reduction="sum", dtype="float32")
        self.smoothing = smoothing
        self.pad_id = pad_id

    @property
    def takes_factored_logits(self) -> bool:
        """Read by `Transformer`. A subclass that overrides `__call__` expects a tensor."""
        return type(self).__call__ is LabelSmoothedCrossentropy.__call__

    def __call__(
        self, y_true: Tensor, y_pred: Tensor | FactoredLogits, sample_weight: Tensor | None = None
    ) -> Tensor:
        if sample_weight is not None:
            return super().__call__(y_true, as_logits(y_pred), sample_weight)
        labels = ops.cast(y_true, "int32")
        total, _ = loss_sums(labels, y_pred, self.smoothing, self.pad_id)
        return total / _token_count(labels, self.pad_id)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        labels = ops.cast(y_true, "int32")
        losses, _ = token_losses(labels, y_pred, self.smoothing, self.pad_id)
        return losses / _token_count(labels, self.pad_id)

    def get_config(self) -> dict[str, Any]:
        return {"smoothing": self.smoothing, "name": self.name, "pad_id": self.pad_id}


def sum_over_replicas(value: Tensor) -> Tensor:
    """The sum of every replica's value. Backends other than TensorFlow see the whole batch."""
    if keras.backend.backend() != "tensorflow":
        return value
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    if context is None or context.num_replicas_in_sync == 1:
        return value
    return context.all_reduce(tf.distribute.ReduceOp.SUM, value)
