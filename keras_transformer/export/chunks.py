"""Runs the rows of a request a chunk at a time, so that memory does not grow with their number."""

from collections.abc import Callable

import tensorflow as tf


def in_chunks(
    run: Callable[[tf.Tensor], tuple[tf.Tensor, ...]],
    results: tuple[tf.Tensor, ...],
    costs: tf.Tensor,
    budget: int,
    kinds: tf.Tensor | None = None,
) -> tuple[tf.Tensor, ...]:
    """Fills `results` with what `run` gives for the numbers of each chunk's rows.

    The costliest rows go first, with others like them, so there is little padding. A chunk holds
    rows of one kind. Rows of no cost are left out. An output may be narrower than its result.
    """
    kinds = tf.zeros_like(costs) if kinds is None else kinds

    def run_chunk(pending: tf.Tensor, results: tuple[tf.Tensor, ...]) -> tuple[object, ...]:
        room = tf.maximum(budget // costs[pending[0]], 1)
        alike = tf.gather(kinds, pending) == kinds[pending[0]]
        chosen = alike & (tf.cumsum(tf.cast(alike, tf.int32)) <= room)
        rows = tf.boolean_mask(pending, chosen)
        updated = tuple(
            tf.tensor_scatter_nd_update(result, rows[:, None], _widen(output, result))
            for result, output in zip(results, run(rows), strict=True)
        )
        return tf.boolean_mask(pending, ~chosen), updated

    order = tf.argsort(costs, direction="DESCENDING", stable=True)
    _, results = tf.while_loop(
        lambda pending, _: tf.size(pending) > 0,
        run_chunk,
        (tf.boolean_mask(order, tf.gather(costs, order) > 0), results),
        parallel_iterations=1,
    )
    return results


def _widen(output: tf.Tensor, result: tf.Tensor) -> tf.Tensor:
    missing = tf.shape(result) - tf.shape(output)
    padding = [[0, missing[axis] if axis else 0] for axis in range(result.shape.rank)]
    return tf.pad(output, padding, constant_values=tf.zeros([], output.dtype))
