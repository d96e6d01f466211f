"""The output projection fused with the loss, for TensorFlow on a CPU.

A batch's logits are far larger than the CPU's cache, and passing over them costs more than the
products that make them. Here logits are computed only for real tokens, a chunk at a time, and each
chunk's gradient is taken while the chunk is still in the cache.
"""

from collections.abc import Callable

import tensorflow as tf

from keras_transformer.layers.embedding import FactoredLogits
from keras_transformer.runtime.private_apis import is_tracing_for_xla

CHUNK_TOKENS = 512


def should_fuse() -> bool:
    """Not on a GPU, where one large product is fastest, nor under XLA, which fuses by itself."""
    return not (is_tracing_for_xla() or tf.config.get_visible_devices("GPU"))


def projected_loss_sums(
    labels: tf.Tensor, logits: FactoredLogits, smoothing: float, pad_id: int, consistency: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """What `loss_sums` gives, without ever holding all the logits."""
    vectors, table = logits.vectors, tf.convert_to_tensor(logits.table)
    real = tf.where(tf.reshape(labels, [-1]) != pad_id)[:, 0]
    labels = tf.gather(tf.reshape(labels, [-1]), real)
    x = _gather_dense(tf.reshape(vectors, [-1, table.shape[1]]), real)
    if logits.bias is not None:  # Folds the bias into the table, against a column of ones in x.
        x = tf.pad(x, [[0, 0], [0, 1]], constant_values=1)
        table = tf.concat([table, tf.expand_dims(logits.bias, 1)], axis=1)
    # -log p(v) = logsumexp(logits) - logit(v), and only the first term needs every logit.
    normalizers, penalty = _softmax_terms(x, tf.cast(table, x.dtype), consistency)
    x = tf.cast(x, tf.float32)
    chosen = tf.reduce_sum(x * _gather_dense(table, labels))
    average = tf.reduce_sum(tf.reduce_sum(x, axis=0) * tf.reduce_mean(table, axis=0))
    plain = normalizers - chosen
    return plain + smoothing * (chosen - average) + penalty, plain


def _gather_dense(matrix: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
    dense = tf.reshape(matrix, tf.shape(matrix))  # Makes the gradient dense, as Adam needs.
    return tf.gather(dense, numbers)


def _softmax_terms(
    x: tf.Tensor, table: tf.Tensor, consistency: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Σ logsumexp(x @ tableᵀ), and `consistency` times the `consistency_loss` of x's two halves.

    The gradient of their sum with respect to the logits is p + consistency · (p - q), where q is
    the softmax of the other half. That is linear, so the halves can be combined as d_model vectors
    instead of as logits. So can the value: the two divergences sum to (p - q) · (the difference of
    the logits).
    """

    def weighted_difference(rows: tf.Tensor) -> tf.Tensor:
        return consistency * (rows - tf.roll(rows, tf.shape(rows)[0] // 2, axis=0))

    @tf.custom_gradient
    def with_gradient(
        x: tf.Tensor, table: tf.Tensor
    ) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable[..., tuple[tf.Tensor, tf.Tensor]]]:
        total, grad_x, grad_table = _over_chunks(
            x, table, x + weighted_difference(x) if consistency else x
        )
        penalty = tf.zeros(())
        if consistency:
            penalty = tf.reduce_sum(
                tf.cast(grad_x, tf.float32) * tf.cast(weighted_difference(x), tf.float32)
            )
            grad_x += weighted_difference(grad_x)

        def gradient(upstream: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Only the sum of the two outputs is differentiated, so their upstreams are equal.
            return grad_x * tf.cast(upstream, x.dtype), tf.cast(grad_table * upstream, x.dtype)

        return (total, penalty), gradient

    normalizers, penalty = with_gradient(x, table)
    return normalizers, penalty


def _over_chunks(
    x: tf.Tensor, table: tf.Tensor, rows: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """For logits = x @ tableᵀ and their softmax p: Σ logsumexp(logits), p @ table and pᵀ @ rows."""
    count = tf.shape(x)[0]
    chunks = tf.maximum((count + CHUNK_TOKENS - 1) // CHUNK_TOKENS, 1)

    def add_chunk(
        number: tf.Tensor, total: tf.Tensor, grad_x: tf.TensorArray, grad_table: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.TensorArray, tf.Tensor]:
        chunk = slice(number * CHUNK_TOKENS, (number + 1) * CHUNK_TOKENS)
        logits = tf.cast(tf.matmul(x[chunk], table, transpose_b=True), tf.float32)
        highest = tf.reduce_max(logits, axis=1)
        softmax = tf.nn.softmax(logits)
        total += tf.reduce_sum(highest - tf.math.log(tf.reduce_max(softmax, axis=1)))
        softmax = tf.cast(softmax, x.dtype)
        grad_table += tf.cast(tf.matmul(softmax, rows[chunk], transpose_a=True), tf.float32)
        return number + 1, total, grad_x.write(number, tf.matmul(softmax, table)), grad_table

    pieces = tf.TensorArray(x.dtype, chunks, infer_shape=False, element_shape=[None, x.shape[1]])
    _, total, pieces, grad_table = tf.while_loop(
        lambda number, *_: number < chunks,
        add_chunk,
        (0, 0.0, pieces, tf.zeros(table.shape)),
        parallel_iterations=2,
    )
    return total, pieces.concat(), grad_table
