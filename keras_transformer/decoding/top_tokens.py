"""The likeliest next tokens, in few passes over the logits, which on a CPU are slow."""

from keras import ops

from keras_transformer.tensors import Tensor

MAX_BLOCK = 64


def at_most(k: int | Tensor, limit: int) -> int | Tensor:
    """An `int` stays one, as JAX needs for a shape."""
    return min(k, limit) if isinstance(k, int) else ops.minimum(k, limit)


def log_normalizer(logits: Tensor) -> Tensor:
    """logsumexp of [rows, vocabulary], as [rows, 1]. Softmax is the one fused kernel for it."""
    highest = ops.max(logits, axis=1, keepdims=True)
    return highest - ops.log(ops.max(ops.softmax(logits), axis=1, keepdims=True))


def top_tokens(logits: Tensor, k: int | Tensor) -> tuple[Tensor, Tensor]:
    """`top_k` of [rows, vocabulary], sorting only the k blocks with the highest maxima."""
    rows, vocabulary_size = ops.shape(logits)
    block = max(size for size in range(1, MAX_BLOCK + 1) if vocabulary_size % size == 0)
    count = vocabulary_size // block
    blocks = ops.reshape(logits, (-1, block))
    maxima = ops.reshape(ops.max(blocks, axis=1), (rows, count))
    _, chosen = ops.top_k(maxima, at_most(k, count))

    row = ops.arange(rows, dtype="int32")[:, None]
    values, places = ops.top_k(
        ops.reshape(ops.take(blocks, row * count + chosen, axis=0), (rows, -1)), k
    )
    numbers = ops.take(
        ops.reshape(chosen, (-1,)), row * ops.shape(chosen)[1] + places // block, axis=0
    )
    return values, numbers * block + places % block
