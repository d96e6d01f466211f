"""Training on several machines: the rendezvous at the start, and keeping them in agreement.

Every machine must make these calls, in the same order.
"""

import contextlib
import socket
import time
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike, NDArray

from keras_transformer.config.tf_config import Worker, current_worker
from keras_transformer.errors import InputError
from keras_transformer.training.checkpoints import TrainingState
from keras_transformer.training.devices import mirrored_strategy

_GO = b"go\n"
_SOCKET_TIMEOUT_SECONDS = 5


def wait_for_workers(worker: Worker) -> None:
    """Waits until every machine has started. TensorFlow's own wait ignores Ctrl-C and SIGTERM.

    This uses the chief's port, and frees it before returning.
    """
    if worker.is_chief:
        _await_workers(worker)
    else:
        while not _report_to_chief(worker):
            time.sleep(0.5)


def _await_workers(worker: Worker) -> None:
    dual_stack = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if dual_stack else socket.AF_INET
    missing = {b"%d\n" % rank for rank in range(1, worker.machines)}
    with contextlib.ExitStack() as held:
        present = []
        with socket.create_server(
            ("", worker.chief[1]), family=family, dualstack_ipv6=dual_stack
        ) as listener:
            while missing:
                # Ignores connections that send no rank, such as health checks.
                with contextlib.suppress(OSError, KeyError), listener.accept()[0] as connection:
                    connection.settimeout(_SOCKET_TIMEOUT_SECONDS)
                    missing.remove(connection.recv(32))
                    present.append(held.enter_context(connection.dup()))
        for connection in present:
            with contextlib.suppress(OSError):
                connection.sendall(_GO)


def _report_to_chief(worker: Worker) -> bool:
    try:
        with socket.create_connection(worker.chief, _SOCKET_TIMEOUT_SECONDS) as connection:
            connection.sendall(b"%d\n" % worker.rank)
            connection.settimeout(None)
            return connection.recv(len(_GO)) == _GO
    except OSError:  # The chief has not started, or its host name does not resolve yet.
        return False


def on_any_machine(condition: bool) -> bool:
    return bool(_sum_over_replicas(np.float32(condition), np.float32(condition)))


def require_same_training(run: str) -> None:
    """Checks that all machines have the same `run`, the name of the training's identity."""
    own = np.array(list(run.encode()), np.int64)
    if on_any_machine(not np.array_equal(_chief_value(own), own)):
        raise InputError(
            "The machines in TF_CONFIG differ in their corpus, config, kind of GPU or release of "
            "this library. Give them all the same."
        )


def sync_from_chief(variables: Sequence[keras.Variable], state: TrainingState) -> None:
    """Copies the chief's restored state, so that other workers need no persistent disk."""
    if current_worker().machines == 1:
        return
    for variable in variables:
        variable.assign(_chief_value(variable.numpy()))
    counters = [state.step, state.checkpoints_since_best, len(state.epoch_starts)]
    state.step, state.checkpoints_since_best, epochs = _chief_value(counters).tolist()
    state.epoch_starts = _chief_value(np.resize(state.epoch_starts, epochs)).tolist()


@contextlib.contextmanager
def reporting_lost_workers() -> Iterator[None]:
    try:
        yield
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        if current_worker().machines == 1:
            raise
        raise ConnectionError(
            "A machine in TF_CONFIG has stopped. Start the same command on all of them again"
        ) from error


def _chief_value(value: ArrayLike) -> NDArray[Any]:
    return _sum_over_replicas(np.asarray(value), np.zeros_like(value))


def _sum_over_replicas(first: ArrayLike, other: ArrayLike) -> NDArray[Any]:
    """Sums `first` on the chief's first replica with `other` on every other replica."""
    if current_worker().machines == 1:
        return np.asarray(first)
    strategy = mirrored_strategy()
    values = strategy.experimental_distribute_values_from_function(
        lambda replica: tf.constant(other if replica.replica_id_in_sync_group else first)
    )
    return np.asarray(strategy.reduce("SUM", values, axis=None))
