"""Reports on a training while it runs: to TensorBoard, and in log records for the screen."""

import io
import logging
import math
import time
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import matplotlib
import tensorflow as tf
from tensorboard.plugins import projector
from tensorboard.plugins.image.metadata import create_summary_metadata

from keras_transformer.evaluation.attention import choose_row_to_plot, read_attention
from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.model import Transformer
from keras_transformer.storage.mirror import push
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.text.user_text import printable
from keras_transformer.training.checkpointer import Checkpointer
from keras_transformer.training.validation import ValidationScores, Validator, perplexity

logger = logging.getLogger(__name__)

PUSH_SECONDS = 60  # How often a bucket gets the logs, each of which it takes anew as a whole.
REPORT_STEPS = 20
SAMPLES = 8

# The projector's own limit. SentencePiece gives its commonest merges the lowest ids.
MAX_PROJECTED_PIECES = 10_000
_LABELS = "pieces.tsv"


def time_left(seconds: float) -> str:
    minutes = seconds / 60
    return f"{minutes:,.0f} min left" if minutes >= 1.5 else f"{seconds:.0f} s left"


class TrainingProgress(NamedTuple):
    step: int
    max_steps: int
    loss: float
    tokens_per_second: float
    seconds_left: float
    metric: str
    score: float | None  # At the last checkpoint.

    def __str__(self) -> str:
        score = "" if self.score is None else f"  {self.metric} {self.score:.1f}"
        return (
            f"step {self.step:,}/{self.max_steps:,}  loss {self.loss:.2f}{score}  "
            f"{self.tokens_per_second:,.0f} tokens/s  {time_left(self.seconds_left)}"
        )

    def report(self) -> None:
        logger.info("%s", self, extra={"progress": self})


class Reporter(keras.callbacks.Callback):
    """Must follow the `checkpointer`, which scores each checkpoint with `validator`."""

    def __init__(self, folder: Path, checkpointer: Checkpointer, validator: Validator) -> None:
        super().__init__()
        self.folder = folder
        self.writers = {
            name: tf.summary.create_file_writer(str(folder / name))
            for name in ("train", "validation")
        }
        self.first_step = self.step = checkpointer.step
        self.max_steps = checkpointer.settings.max_steps
        self.checkpointer = checkpointer
        self.validator = validator
        self.score: float | None = None
        self.window: defaultdict[str, float] = defaultdict(float)  # Sums since the last report.
        self.norms: list[float] = []
        self.first_step_done = self.step_began = self.learning_rate = self.pushed = 0.0

    def on_train_batch_begin(self, batch: int, logs: object = None) -> None:
        if self._is_reported(self.step + 1):  # After the step, the optimizer has the next rate.
            self.learning_rate = float(self.model.optimizer.learning_rate)
        self.step_began = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: dict[str, Any]) -> None:
        self.step += 1
        # The first step is mostly tracing, so it is not timed.
        if self.step == self.first_step + 1:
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

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        assert self.checkpointer.scores
        self.report_validation(self.checkpointer.scores)

    def report_validation(self, scores: ValidationScores) -> None:
        model, tokenizer = self.validator.model, self.validator.tokenizer
        # The same sentences each time, spread evenly over the split.
        samples = scores.rows[:: max(math.ceil(len(scores.rows) / SAMPLES), 1)]
        with self.writers["validation"].as_default(self.step):
            write_samples(samples)
            write_attention(model, tokenizer, samples)
        write_embeddings(model, tokenizer, self.folder / "validation", self.step)
        self.score = scores.score
        self._write("validation", **scores.scalars())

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
            # The maximum, to show spikes. A float16 step that overflows is skipped, and left out.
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
        if run == "validation" or time.monotonic() - self.pushed > PUSH_SECONDS:
            push(self.folder)
            self.pushed = time.monotonic()


def write_samples(samples: Sequence[ScoredRow]) -> None:
    """TensorBoard reads text as Markdown, and leaves an indented block as it is."""
    lines = [
        line
        for row in samples
        for line in (
            f"    source     {printable(row.source)}",
            f"    reference  {printable(row.reference)}",
            f"    output     {printable(row.translation)}",
            "",
        )
    ]
    tf.summary.text("samples", "\n".join(lines))


def write_attention(model: Transformer, tokenizer: Tokenizer, samples: Sequence[ScoredRow]) -> None:
    """Plots attention for the reference, so that the axes stay the same from step to step."""
    row = choose_row_to_plot(samples, tokenizer)
    figure = read_attention(model, tokenizer, row.source, row.reference).plot()
    # As SVG, whose labels the browser sets. Matplotlib's own font lacks most scripts.
    picture = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture, format="svg", bbox_inches="tight", pad_inches=0.4)
    size = [f"{pixels:.0f}" for pixels in figure.bbox.size]
    described = create_summary_metadata(display_name="", description="")
    tf.summary.write("attention", [*size, picture.getvalue()], metadata=described)


def write_embeddings(model: Transformer, tokenizer: Tokenizer, folder: Path, step: int) -> None:
    """Writes the embeddings for TensorBoard's projector, replacing the previous ones."""
    pieces = tokenizer.pieces()[:MAX_PROJECTED_PIECES]
    # The projector skips a line that is only white space.
    labels = (printable(piece).replace("\xa0", "\\xa0") for piece in pieces)
    (folder / _LABELS).write_text("".join(f"{label}\n" for label in labels), "utf-8")
    config = projector.ProjectorConfig()
    config.embeddings.add(tensor_name="embedding/.ATTRIBUTES/VARIABLE_VALUE", metadata_path=_LABELS)
    projector.visualize_embeddings(str(folder), config)
    table = tf.Variable(model.embedding.table.numpy()[: len(pieces)])
    checkpoint = tf.train.Checkpoint(embedding=table)
    tf.train.CheckpointManager(checkpoint, folder, 1, checkpoint_name="embedding").save(step)
