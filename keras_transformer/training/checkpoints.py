"""Checkpoints: all that it takes to go on training, and the weights to average (section 6.1)."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import keras
import numpy as np

from keras_transformer.errors import require_format

FORMAT_VERSION = 1
_INTERRUPTED = "interrupted.npz"


@dataclass
class TrainingState:
    """What is neither the model's nor the optimizer's."""

    step: int = 0
    epoch_starts: list[int] = field(default_factory=lambda: [0])
    best_step: int = 0
    best_score: float = -1.0
    best_perplexity: float = 0.0
    checkpoints_since_best: int = 0
    seconds: float = 0.0  # Of training and validating, up to this step.

    def record(self, step: int, score: float, perplexity: float) -> None:
        """Of equal scores, the later is the best, but only a higher one renews the patience."""
        self.step = step
        self.checkpoints_since_best += 1
        if score > self.best_score:
            self.checkpoints_since_best = 0
        if score >= self.best_score:
            self.best_step, self.best_score, self.best_perplexity = step, score, perplexity


class Checkpoints:
    """A folder of `step-<n>.npz` files: the last `keep`, and the one with the best score."""

    def __init__(self, folder: Path, keep: int) -> None:
        self.folder = folder
        self.keep = keep

    def steps(self) -> list[int]:
        return sorted(int(path.stem[len("step-") :]) for path in self.folder.glob("step-*.npz"))

    def save(self, model: keras.Model, optimizer: keras.Optimizer, state: TrainingState) -> None:
        self._write(self._path(state.step), model, optimizer, state)
        (self.folder / _INTERRUPTED).unlink(missing_ok=True)
        for step in self.steps()[: -self.keep]:
            if step != state.best_step:
                self._path(step).unlink()

    def save_interrupted(
        self, model: keras.Model, optimizer: keras.Optimizer, state: TrainingState
    ) -> None:
        """Only to go on from. It is not among the `steps`, so it changes no average."""
        self._write(self.folder / _INTERRUPTED, model, optimizer, state)

    def restore(self, model: keras.Model, optimizer: keras.Optimizer) -> TrainingState:
        """Loads the latest checkpoint, if there is one."""
        paths = [*map(self._path, self.steps()[-1:]), *self.folder.glob(_INTERRUPTED)]
        if not paths:
            return TrainingState()
        latest = max(paths, key=lambda path: _read_state(path).step)
        with np.load(latest) as stored:
            for name, variable in _named(model, optimizer).items():
                variable.assign(stored[name])
        return _read_state(latest)

    def load_average(self, model: keras.Model, steps: Sequence[int]) -> None:
        """Gives `model` the mean of the weights at `steps`."""
        totals = [np.zeros(weight.shape, np.float64) for weight in model.weights]
        for step in steps:
            with np.load(self._path(step)) as stored:
                for number, total in enumerate(totals):
                    total += stored[f"weights_{number}"]
        model.set_weights([(total / len(steps)).astype(np.float32) for total in totals])

    def _write(
        self, path: Path, model: keras.Model, optimizer: keras.Optimizer, state: TrainingState
    ) -> None:
        arrays = {name: variable.numpy() for name, variable in _named(model, optimizer).items()}
        header = json.dumps({"format_version": FORMAT_VERSION, **asdict(state)})
        self.folder.mkdir(parents=True, exist_ok=True)
        unfinished = self.folder / "unfinished"
        try:
            with unfinished.open("wb") as file:
                np.savez(file, state=header, **arrays)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)  # On a full disk, it would keep it full.

    def _path(self, step: int) -> Path:
        return self.folder / f"step-{step:08d}.npz"


def _read_state(path: Path) -> TrainingState:
    with np.load(path) as stored:
        state = json.loads(stored["state"].item())
    require_format(state.pop("format_version"), FORMAT_VERSION, path)
    return TrainingState(**state)


def _named(model: keras.Model, optimizer: keras.Optimizer) -> dict[str, keras.Variable]:
    groups = {"weights": model.weights, "optimizer": optimizer.variables}
    return {
        f"{group}_{number}": variable
        for group, variables in groups.items()
        for number, variable in enumerate(variables)
    }
