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


@dataclass
class TrainingState:
    """What is neither the model's nor the optimizer's."""

    step: int = 0
    epoch_starts: list[int] = field(default_factory=lambda: [0])
    best_step: int = 0
    best_bleu: float = -1.0
    checkpoints_since_best: int = 0

    def record(self, step: int, bleu: float) -> None:
        self.step = step
        if bleu > self.best_bleu:
            self.best_step, self.best_bleu, self.checkpoints_since_best = step, bleu, 0
        else:
            self.checkpoints_since_best += 1


class Checkpoints:
    """A folder of `step-<n>.npz` files: the last `keep`, and the one with the best BLEU."""

    def __init__(self, folder: Path, keep: int) -> None:
        self.folder = folder
        self.keep = keep

    def steps(self) -> list[int]:
        return sorted(int(path.stem[len("step-") :]) for path in self.folder.glob("step-*.npz"))

    def save(self, model: keras.Model, optimizer: keras.Optimizer, state: TrainingState) -> None:
        arrays = {name: variable.numpy() for name, variable in _named(model, optimizer).items()}
        header = json.dumps({"format_version": FORMAT_VERSION, **asdict(state)})
        self.folder.mkdir(parents=True, exist_ok=True)
        unfinished = self.folder / "unfinished"
        with unfinished.open("wb") as file:
            np.savez(file, state=header, **arrays)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(self._path(state.step))
        for step in self.steps()[: -self.keep]:
            if step != state.best_step:
                self._path(step).unlink()

    def restore(self, model: keras.Model, optimizer: keras.Optimizer) -> TrainingState:
        """Loads the latest checkpoint, if there is one."""
        if not (steps := self.steps()):
            return TrainingState()
        with np.load(self._path(steps[-1])) as stored:
            state = json.loads(stored["state"].item())
            require_format(state.pop("format_version"), FORMAT_VERSION, self._path(steps[-1]))
            for name, variable in _named(model, optimizer).items():
                variable.assign(stored[name])
        return TrainingState(**state)

    def load_average(self, model: keras.Model, steps: Sequence[int]) -> None:
        """Gives `model` the mean of the weights at `steps`."""
        totals = [np.zeros(weight.shape, np.float64) for weight in model.weights]
        for step in steps:
            with np.load(self._path(step)) as stored:
                for number, total in enumerate(totals):
                    total += stored[f"weights_{number}"]
        model.set_weights([(total / len(steps)).astype(np.float32) for total in totals])

    def _path(self, step: int) -> Path:
        return self.folder / f"step-{step:08d}.npz"


def _named(model: keras.Model, optimizer: keras.Optimizer) -> dict[str, keras.Variable]:
    groups = {"weights": model.weights, "optimizer": optimizer.variables}
    return {
        f"{group}_{number}": variable
        for group, variables in groups.items()
        for number, variable in enumerate(variables)
    }
