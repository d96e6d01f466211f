"""The output projection and the loss in one, for TensorFlow on a CPU.

A batch's logits are far larger than the processor's cache, and passing over them costs more than
the products that make them. Here they exist only for real tokens, a chunk at a time, and each
chunk's gradient is taken while it is still in the cache.
"""

from collections.abc import Callable

import tensorflow as tf

from keras_transformer.special_ids import PAD

CHUNK_TOKENS = 512


def fusing_pays() -> bool:
    """A GPU wants one large product, and XLA fuses by itself but needs fixed shapes."""
    in_xla = tf.__internal__.get_enclosing_xla_context() is not None
    return not (in_xla or tf.config.get_visible_devices("GPU"))


def projected_loss_sums(
    labels: tf.Tensor, vectors: tf.Tensor, table: tf.Tensor, smoothing: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """What `loss_sums` gives for the logits `vectors @ tableᵀ`."""
    real = tf.where(tf.reshape(labels, [-1]) != PAD)[:, 0]
    labels = tf.gather(tf.reshape(labels, [-1]), real)
    x = _rows(tf.reshape(vectors, [-1, table.shape[1]]), real)
    # -log p(v) = logsumexp(logits) - logit(v), and only the first term needs every logit.
    normalizers = _sum_logsumexp(x, tf.cast(table, x.dtype))
    x = tf.cast(x, tf.float32)
    chosen = tf.reduce_sum(x * _rows(table, labels))
    average = tf.reduce_sum(tf.reduce_sum(x, axis=0) * tf.reduce_mean(table, axis=0))
    plain = normalizers - chosen
    return plain + smoothing * (chosen - average), plain


def _rows(matrix: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
    dense = tf.reshape(matrix, tf.shape(matrix))  # See TiedEmbedding.call.
    return tf.gather(dense, numbers)


@tf.custom_gradient
def _sum_logsumexp(
    x: tf.Tensor, table: tf.Tensor
) -> tuple[tf.Tensor, Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]]:
    """Σ logsumexp(x @ tableᵀ). Its gradient by the logits is their softmax."""
    count = tf.shape(x)[0]
    chunks = tf.maximum((count + CHUNK_TOKENS - 1) // CHUNK_TOKENS, 1)

    def add_chunk(
        number: tf.Tensor, total: tf.Tensor, by_x: tf.TensorArray, by_table: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.TensorArray, tf.Tensor]:
        chunk = x[number * CHUNK_TOKENS : (number + 1) * CHUNK_TOKENS]
        logits = tf.cast(tf.matmul(chunk, table, transpose_b=True), tf.float32)
        highest = tf.reduce_max(logits, axis=1)
        softmax = tf.nn.softmax(logits)
        total += tf.reduce_sum(highest - tf.math.log(tf.reduce_max(softmax, axis=1)))
        softmax = tf.cast(softmax, x.dtype)
        by_table += tf.cast(tf.matmul(softmax, chunk, transpose_a=True), tf.float32)
        return number + 1, total, by_x.write(number, tf.matmul(softmax, table)), by_table

    pieces = tf.TensorArray(x.dtype, chunks, infer_shape=False, element_shape=[None, x.shape[1]])
    _, total, pieces, by_table = tf.while_loop(
        lambda number, *_: number < chunks,
        add_chunk,
        (0, 0.0, pieces, tf.zeros(table.shape)),
        parallel_iterations=2,
    )
    by_x = pieces.concat()

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return by_x * tf.cast(upstream, x.dtype), tf.cast(by_table * upstream, x.dtype)

    return total, gradient
