"""Turns off tf.data's autotuner, which has nothing to tune in these datasets.

On a busy core its thread misses the signal to stop, and closing an iterator then waits until the
thread wakes: up to a minute, at the end of every epoch.
"""

import tensorflow as tf


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
