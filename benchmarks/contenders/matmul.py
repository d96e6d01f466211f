"""The limit: tokens a second if training were nothing but large matrix products."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from benchmarks.contenders.protocol import compete

SIDE = 2048
PRODUCTS = 8


def operations_per_token(sizes: dict[str, Any]) -> int:
    """Two a weight going forward and four going back, with a source token for each target."""
    d_model, d_ff = sizes["d_model"], sizes["d_ff"]
    layer_pair = 3 * 4 * d_model**2 + 2 * 2 * d_model * d_ff
    return int(6 * (sizes["layers"] * layer_pair + sizes["vocabulary_size"] * d_model))


def prepare(sizes: dict[str, Any], batches: str, precision: str) -> Callable[[], float]:
    matrix = tf.cast(tf.random.normal((SIDE, SIDE)), precision.removeprefix("mixed_"))

    def one_round() -> float:
        for _ in range(PRODUCTS):
            tf.matmul(matrix, matrix)[0, 0].numpy()
        return PRODUCTS * 2 * SIDE**3 / operations_per_token(sizes)

    return one_round


if __name__ == "__main__":
    compete(prepare)
