"""Writes to TensorBoard while training runs, and reports progress."""

import math
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_transformer.training.board import views
from keras_transformer.training.progress import TrainingProgress
from keras_transformer.training.validation import Validator, perplexity

REPORT_STEPS = 20
SAMPLES = 8


class Reporter(keras.callbacks.Callback):
    """It goes after the `Supervisor`, which gives `validator` the checkpoint's weights."""

    def __init__(self, folder: Path, step: int, max_steps: int, validator: Validator) -> None:
        super().__init__()
        self.folder = folder
        self.writers = {
            name: tf.summary.create_file_writer(str(folder / name))
            for name in ("train", "validation")
        }
        self.first_step = self.step = step
        self.max_steps = max_steps
        self.validator = validator
        self.score: float | None = None
        self.window: defaultdict[str, float] = defaultdict(float)  # Sums since the last report.
        self.norms: list[float] = []
        self.first_step_done = self.step_began = self.learning_rate = 0.0

    def on_train_batch_begin(self, batch: int, logs: object = None) -> None:
        if self._is_reported(self.step + 1):  # After the step, the optimizer has the next rate.
            self.learning_rate = float(self.model.optimizer.learning_rate)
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
        self.norms.append(float(logs["gradient_norm"]))
        if self._is_reported(self.step):
            self._report_window()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        model, tokenizer = self.validator.model, self.validator.tokenizer
        samples = self.validator.samples(SAMPLES)
        with self.writers["validation"].as_default(self.step):
            views.write_samples(samples)
            views.write_attention(model, tokenizer, samples)
        views.write_embeddings(model, tokenizer, self.folder / "validation", self.step)
        scores = logs["validation"]._asdict()
        self.score = scores[self.validator.metric.key] = scores.pop("score")
        self._write("validation", **scores)

    def _is_reported(self, step: int) -> bool:
        return step % REPORT_STEPS == 0 or step == self.max_steps

    def _report_window(self) -> None:
        window, self.window = self.window, defaultdict(float)
        norms, self.norms = self.norms, []
        loss, speed = window["loss"] / window["tokens"], window["tokens"] / window["seconds"]
        self._write(
            "train",
            loss=loss,
            perplexity=perplexity(window["cross_entropy"] / window["tokens"]),
            # The highest, to show spikes. In float16, a step that overflows is skipped.
            gradient_norm=max(filter(math.isfinite, norms), default=math.nan),
            learning_rate=self.learning_rate,
            tokens_per_second=speed,
        )
        pace = (time.monotonic() - self.first_step_done) / (self.step - self.first_step - 1)
        left = pace * (self.max_steps - self.step)
        TrainingProgress(
            self.step, self.max_steps, loss, speed, left, self.validator.metric.name, self.score
        ).report()

    def _write(self, run: str, **scalars: float) -> None:
        with self.writers[run].as_default(self.step):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)
        self.writers[run].flush()
