"""Time, path length, and the gradient through a softmax."""

import time
from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

import tensorflow as tf

from benchmarks.why_self_attention.layer_types import LayerType

BATCH = 4
PATH_WIDTH = 32
SOFTMAX_KEYS = 32


class Path(NamedTuple):
    layers: int
    gradient: float  # Its norm at the first position, over that at the last.


def seconds(types: Mapping[str, LayerType], n: int, d: int, rounds: int) -> dict[str, float]:
    """The median of a forward pass. The layers take turns, and the first round traces."""
    x = tf.random.normal((BATCH, n, d))
    layers = {name: tf.function(kind.make(d, 0), autograph=False) for name, kind in types.items()}
    times: dict[str, list[float]] = {name: [] for name in layers}
    for _ in range(rounds + 1):
        for name, layer in layers.items():
            began = time.perf_counter()
            layer(x)
            times[name].append(time.perf_counter() - began)
    return {name: median(each[1:]) for name, each in times.items()}


def path(kind: LayerType, n: int) -> Path:
    """Stacks layers until the last position's gradient reaches the first."""
    x = tf.random.normal((1, n, PATH_WIDTH))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = x
        for depth in range(n):
            y = kind.make(PATH_WIDTH, depth)(y)
            last = y[0, -1]
            with tape.stop_recording():
                # In float64, since the square of a tiny gradient would round to zero.
                norms = tf.norm(tf.cast(tape.gradient(last, x)[0], tf.float64), axis=1)
            if norms[0] > 0:
                return Path(depth + 1, float(norms[0] / norms[-1]))
    raise ValueError(f"No gradient crosses {n} positions.")


def softmax_gradients(d_k: int, scaled: bool, queries: int = 2000) -> float:
    """The median norm of the softmax's Jacobian, for queries and keys of unit variance."""
    scores = tf.random.normal((queries, d_k)) @ tf.random.normal((d_k, SOFTMAX_KEYS))
    scores = tf.cast(scores, tf.float64) / (d_k**0.5 if scaled else 1)
    with tf.GradientTape() as tape:
        tape.watch(scores)
        weights = tf.nn.softmax(scores)
    norms = tf.norm(tape.batch_jacobian(weights, scores), axis=(1, 2))
    return float(median(norms.numpy()))
