"""Validation, checkpoints and stopping. One Keras epoch is the steps between two checkpoints."""

import contextlib
import dataclasses
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import keras

from keras_transformer.config.settings import TrainSettings
from keras_transformer.errors import InputError
from keras_transformer.training.checkpoints import Checkpoints, TrainingState, is_finished
from keras_transformer.training.multi_worker import on_any_machine
from keras_transformer.training.validation import ValidationScores, Validator

logger = logging.getLogger(__name__)

_SIGNALS = signal.SIGINT, signal.SIGTERM


def _divergence_error(step: int) -> InputError:
    return InputError(
        f"The loss is no longer a number at step {step:,}, so training stopped. "
        "Lower train.learning_rate, or raise train.warmup_steps."
    )


class Checkpointer(keras.callbacks.Callback):
    """Validates and saves checkpoints, and stops at the last step, early, on NaN or on a signal.

    Workers other than the chief have no `validator`, and only stop when the chief does.
    """

    def __init__(
        self,
        settings: TrainSettings,
        state: TrainingState,
        validator: Validator | None,
        checkpoints: Checkpoints,
        interrupted: threading.Event,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.state = state
        self.validator = validator
        self.checkpoints = checkpoints
        self.interrupted = interrupted
        self.step = state.step
        self.scores: ValidationScores | None = None  # At the last checkpoint.
        self.began = time.monotonic() - state.seconds

    def on_train_batch_end(self, batch: int, logs: dict[str, Any]) -> None:
        self.step += 1
        if not math.isfinite(logs["loss"]):
            raise _divergence_error(self.step)
        if self.step >= self.settings.max_steps:
            self.model.stop_training = True
        # On a checkpoint step, `on_epoch_end` saves first and handles the signal afterwards.
        elif self.step % self.settings.checkpoint_steps and self._is_interrupted():
            if self.validator:
                model, optimizer = self.model.transformer, self.model.optimizer
                state = dataclasses.replace(
                    self.state, step=self.step, seconds=time.monotonic() - self.began
                )
                self.checkpoints.save_interrupted(model, optimizer, state)
            raise KeyboardInterrupt

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        self.state.step = self.step
        if self.validator:
            self.validator.model.set_weights(self.model.transformer.get_weights())
            self.scores = scores = self.validator()
            logs.update({f"val_{name}": value for name, value in scores.scalars().items()})
            if not math.isfinite(scores.loss):
                raise _divergence_error(self.step)
            logger.info("step %d: %s", self.step, scores)
            self.state.seconds = time.monotonic() - self.began
            self.state.record(self.step, scores.score, scores.perplexity)
            self.checkpoints.save(self.model.transformer, self.model.optimizer, self.state)
        finished = self.validator is not None and is_finished(self.state, self.settings)
        finished |= self.model.stop_training  # A user's callback may have asked.
        self.model.stop_training = on_any_machine(finished) or self._is_interrupted()

    def _is_interrupted(self) -> bool:
        """A signal to one machine stops all of them at the same step."""
        if interrupted := on_any_machine(self.interrupted.is_set()):
            self.interrupted.set()
        return interrupted


@contextlib.contextmanager
def deferred_signals() -> Iterator[threading.Event]:
    """Defers Ctrl-C and SIGTERM to the end of the step, so that the step can be saved.

    Yields an event that the first signal sets. A second signal acts as usual.
    """
    received = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # Only it can handle signals.
        yield received
        return

    def restore_handlers() -> None:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)

    def defer(*_: object) -> None:
        received.set()
        restore_handlers()

    previous_handlers = {number: signal.signal(number, defer) for number in _SIGNALS}
    try:
        yield received
    finally:
        restore_handlers()
    if received.is_set():
        raise KeyboardInterrupt
