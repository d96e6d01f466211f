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
    labels: tf.Tensor,
    logits: FactoredLogits,
    smoothing: float,
    pad_id: int,
    consistency: float,
    frozen: int = 0,
) -> tuple[tf.Tensor, tf.Tensor]:
    """What `loss_sums` gives, without ever holding all the logits."""
    real = tf.where(tf.reshape(labels, [-1]) != pad_id)[:, 0]
    labels = tf.gather(tf.reshape(labels, [-1]), real)
    x = _gather_dense(tf.reshape(logits.vectors, [-1, logits.table.shape[1]]), real)
    parts = [tf.convert_to_tensor(logits.table)]
    if logits.bias is not None:  # Folds the bias into the table, against a column of ones in x.
        x = tf.pad(x, [[0, 0], [0, 1]], constant_values=1)
        parts.append(tf.expand_dims(logits.bias, 1))
    table = trained = tf.concat(parts, axis=1)
    pieces, gather = table.shape[0], tf.gather if frozen else _gather_dense

    def rows(ids: tf.Tensor) -> tf.Tensor:
        return tf.concat([gather(part, ids) for part in parts], axis=1)

    if frozen:
        trained = rows(tf.range(frozen, pieces))
    constant = tf.stop_gradient(table)
    # -log p(v) = logsumexp(logits) - logit(v), and only the first term needs every logit.
    normalizers, penalty = _softmax_terms(x, tf.cast(constant, x.dtype), trained, consistency)
    x = tf.cast(x, tf.float32)
    chosen = tf.reduce_sum(x * rows(labels))
    plain = normalizers - chosen
    if not smoothing:
        return plain + penalty, plain
    mean_row = (tf.reduce_sum(constant[:frozen], axis=0) + tf.reduce_sum(trained, axis=0)) / pieces
    average = tf.reduce_sum(tf.reduce_sum(x, axis=0) * mean_row)
    return plain + smoothing * (chosen - average) + penalty, plain


def _gather_dense(matrix: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
    dense = tf.reshape(matrix, tf.shape(matrix))  # Makes the gradient dense, as Adam needs.
    return tf.gather(dense, numbers)


def _softmax_terms(
    x: tf.Tensor, table: tf.Tensor, trained: tf.Tensor, consistency: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Σ logsumexp(x @ tableᵀ), and `consistency` times the `consistency_loss` of x's two halves.

    The gradient of their sum with respect to the logits is p + consistency · (p - q), where q is
    the softmax of the other half. That is linear, so the halves can be combined as d_model vectors
    instead of as logits. So can the value: the two divergences sum to (p - q) · (the difference of
    the logits). `trained` is the table's last rows, which alone get a gradient.
    """

    def weighted_difference(rows: tf.Tensor) -> tf.Tensor:
        return consistency * (rows - tf.roll(rows, tf.shape(rows)[0] // 2, axis=0))

    @tf.custom_gradient
    def with_gradient(
        x: tf.Tensor, trained: tf.Tensor
    ) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable[..., tuple[tf.Tensor, tf.Tensor]]]:
        total, grad_x, grad_table = _over_chunks(
            x, table, x + weighted_difference(x) if consistency else x, trained.shape[0]
        )
        penalty = tf.zeros(())
        if consistency:
            penalty = tf.reduce_sum(
                tf.cast(grad_x, tf.float32) * tf.cast(weighted_difference(x), tf.float32)
            )
            grad_x += weighted_difference(grad_x)

        def gradient(upstream: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Only the sum of the two outputs is differentiated, so their upstreams are equal.
            return grad_x * tf.cast(upstream, x.dtype), grad_table * upstream

        return (total, penalty), gradient

    normalizers, penalty = with_gradient(x, trained)
    return normalizers, penalty


def _over_chunks(
    x: tf.Tensor, table: tf.Tensor, rows: tf.Tensor, trained: int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """For logits = x @ tableᵀ and their softmax p: Σ logsumexp(logits), p @ table and pᵀ @ rows.

    Of the third, only the last `trained` rows are computed.
    """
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
        of_trained = softmax[:, table.shape[0] - trained :]
        grad_table += tf.cast(tf.matmul(of_trained, rows[chunk], transpose_a=True), tf.float32)
        return number + 1, total, grad_x.write(number, tf.matmul(softmax, table)), grad_table

    pieces = tf.TensorArray(x.dtype, chunks, infer_shape=False, element_shape=[None, x.shape[1]])
    _, total, pieces, grad_table = tf.while_loop(
        lambda number, *_: number < chunks,
        add_chunk,
        (0, 0.0, pieces, tf.zeros((trained, table.shape[1]))),
        parallel_iterations=2,
    )
    return total, pieces.concat(), grad_table
