"""What machines that train together must agree on. All of them make these calls, in one order."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike, NDArray

from keras_transformer.config.tf_config import find_place
from keras_transformer.errors import InputError
from keras_transformer.training.checkpoints import TrainingState
from keras_transformer.training.strategy import mirrored_strategy


def on_any_machine(holds: bool) -> bool:
    return bool(_sum(np.float32(holds), np.float32(holds)))


def require_same_training(run: str) -> None:
    """`run` is the hash of the token ids, the settings and the code."""
    own = np.array(list(run.encode()), np.int64)
    if on_any_machine(not np.array_equal(_chiefs(own), own)):
        raise InputError(
            "The machines in TF_CONFIG differ in their corpus, config, kind of GPU or release of "
            "this library. Give them all the same."
        )


def follow_chief(variables: Sequence[keras.Variable], state: TrainingState) -> None:
    """Takes on what the chief restored, so that the others need no disk that lasts."""
    if find_place().machines == 1:
        return
    for variable in variables:
        variable.assign(_chiefs(variable.numpy()))
    counters = [state.step, state.checkpoints_since_best, len(state.epoch_starts)]
    state.step, state.checkpoints_since_best, epochs = _chiefs(counters).tolist()
    state.epoch_starts = _chiefs(np.resize(state.epoch_starts, epochs)).tolist()


@contextlib.contextmanager
def noticing_lost_machines() -> Iterator[None]:
    try:
        yield
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        if find_place().machines == 1:
            raise
        raise ConnectionError(
            "A machine in TF_CONFIG has stopped. Start the same command on all of them again"
        ) from error


def _chiefs(value: ArrayLike) -> NDArray[Any]:
    return _sum(np.asarray(value), np.zeros_like(value))


def _sum(first: ArrayLike, other: ArrayLike) -> NDArray[Any]:
    """Of `first` on the chief's first replica, and `other` on every other replica."""
    if find_place().machines == 1:
        return np.asarray(first)
    strategy = mirrored_strategy()
    values = strategy.experimental_distribute_values_from_function(
        lambda replica: tf.constant(other if replica.replica_id_in_sync_group else first)
    )
    return np.asarray(strategy.reduce("SUM", values, axis=None))
