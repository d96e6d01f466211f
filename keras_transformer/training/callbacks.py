"""What happens between training steps. One Keras epoch is the stretch between two checkpoints."""

import dataclasses
import logging
import math
import threading
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_transformer.config.settings import TrainSettings
from keras_transformer.errors import InputError
from keras_transformer.evaluation.metric import Metric
from keras_transformer.training.checkpoints import Checkpoints, TrainingState
from keras_transformer.training.machines import on_any_machine
from keras_transformer.training.progress import TrainingProgress
from keras_transformer.training.validation import Validator, perplexity

logger = logging.getLogger(__name__)

REPORT_STEPS = 20


def is_finished(state: TrainingState, settings: TrainSettings) -> bool:
    out_of_patience = 0 < settings.patience <= state.checkpoints_since_best
    return state.step >= settings.max_steps or out_of_patience


def _diverged(step: int) -> InputError:
    return InputError(
        f"The loss is no longer a number at step {step:,}, so training stopped. "
        "Lower train.learning_rate, or raise train.warmup_steps."
    )


class Supervisor(keras.callbacks.Callback):
    """Validates, saves a checkpoint, and ends training: on time, early, on a NaN or if asked.

    Without a `validator`, it is not on the chief, and only stops when that does.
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
        self.began = time.monotonic() - state.seconds

    def on_train_batch_end(self, batch: int, logs: dict[str, Any]) -> None:
        self.step += 1
        if not math.isfinite(logs["loss"]):
            raise _diverged(self.step)
        if self.step >= self.settings.max_steps:
            self.model.stop_training = True
        # A step that is due a checkpoint gets that first.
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
            logs["validation"] = scores = self.validator()
            if not math.isfinite(scores.loss):
                raise _diverged(self.step)
            logger.info("step %d: %s", self.step, scores)
            self.state.seconds = time.monotonic() - self.began
            self.state.record(self.step, scores.score)
            self.checkpoints.save(self.model.transformer, self.model.optimizer, self.state)
        finished = self.validator is not None and is_finished(self.state, self.settings)
        self.model.stop_training = on_any_machine(finished) or self._is_interrupted()

    def _is_interrupted(self) -> bool:
        """A signal to one machine stops all of them at the same step."""
        if interrupted := on_any_machine(self.interrupted.is_set()):
            self.interrupted.set()
        return interrupted


class Reporter(keras.callbacks.Callback):
    """Writes TensorBoard's scalars and reports progress. It goes after the `Supervisor`."""

    def __init__(self, folder: Path, step: int, max_steps: int, metric: Metric) -> None:
        super().__init__()
        self.writers = {
            name: tf.summary.create_file_writer(str(folder / name))
            for name in ("train", "validation")
        }
        self.first_step = self.step = step
        self.max_steps = max_steps
        self.metric = metric
        self.score: float | None = None
        self.window: defaultdict[str, float] = defaultdict(float)  # Sums since the last report.
        self.first_step_done = self.step_began = 0.0

    def on_train_batch_begin(self, batch: int, logs: object = None) -> None:
        self.step_began = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: dict[str, Any]) -> None:
        self.step += 1
        if self.step == self.first_step + 1:  # Mostly tracing, which says nothing about speed.
            self.first_step_done = time.monotonic()
            return
        tokens = float(logs["tokens"])
        for name in ("loss", "cross_entropy"):
            self.window[name] += float(logs[name]) * tokens
        self.window["tokens"] += tokens
        self.window["seconds"] += time.monotonic() - self.step_began
        if self.step % REPORT_STEPS == 0 or self.step == self.max_steps:
            self._report_window()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        scores = logs["validation"]._asdict()
        self.score = scores[self.metric.key] = scores.pop("score")
        self._write("validation", **scores)

    def _report_window(self) -> None:
        window, self.window = self.window, defaultdict(float)
        loss, speed = window["loss"] / window["tokens"], window["tokens"] / window["seconds"]
        self._write(
            "train",
            loss=loss,
            perplexity=perplexity(window["cross_entropy"] / window["tokens"]),
            learning_rate=float(self.model.optimizer.learning_rate),
            tokens_per_second=speed,
        )
        pace = (time.monotonic() - self.first_step_done) / (self.step - self.first_step - 1)
        left = pace * (self.max_steps - self.step)
        TrainingProgress(
            self.step, self.max_steps, loss, speed, left, self.metric.name, self.score
        ).report()

    def _write(self, run: str, **scalars: float) -> None:
        with self.writers[run].as_default(self.step):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)
        self.writers[run].flush()
