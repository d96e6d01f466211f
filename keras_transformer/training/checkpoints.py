"""Checkpoints: all that it takes to go on training, and the weights to average (section 6.1)."""

import contextlib
import json
import os
import shutil
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_transformer.config.settings import TrainSettings
from keras_transformer.errors import require_format
from keras_transformer.model import Transformer
from keras_transformer.runtime.private_apis import adam_moments
from keras_transformer.storage.atomic import write_atomically
from keras_transformer.storage.migrations import numbered_array_names
from keras_transformer.storage.mirror import fetch, push
from keras_transformer.storage.ownership import remove_own
from keras_transformer.training.optimizers import without_loss_scaling

FORMAT_VERSION = 2  # Format 1 numbered its arrays, and did not record the schedule.
_INTERRUPTED = "interrupted.npz"
_ENDED = "ended"  # An empty file.
IDENTITY_FILE = "training.json"
_STEP_FILES = f"step-{'[0-9]' * 8}.npz"
CHECKPOINT_FILES = _STEP_FILES, _INTERRUPTED, _ENDED, IDENTITY_FILE, "unfinished"
_UNREADABLE = OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile


@dataclass
class TrainingState:
    """How far a training has come, and its best checkpoint so far."""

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


def is_finished(state: TrainingState, settings: TrainSettings) -> bool:
    out_of_patience = 0 < settings.patience <= state.checkpoints_since_best
    return state.step >= settings.max_steps or out_of_patience


class Checkpoints:
    """A folder of `step-<n>.npz` files, for one training.

    It keeps the last `train.average_checkpoints` and the best. It also keeps those that it had when
    the cooldown began, for a longer run to go on from.
    """

    def __init__(self, folder: Path, settings: TrainSettings) -> None:
        self.folder = folder
        self._settings = settings

    def steps(self) -> list[int]:
        return sorted(int(path.stem[len("step-") :]) for path in self.folder.glob(_STEP_FILES))

    def steps_to_average(self) -> list[int]:
        return self.steps()[-self._settings.average_checkpoints :]

    def save(self, model: Transformer, optimizer: keras.Optimizer, state: TrainingState) -> None:
        self._write(self._path(state.step), model, optimizer, state)
        (self.folder / _INTERRUPTED).unlink(missing_ok=True)
        kept = {*self.steps_to_average(), state.best_step}
        for step in self._regular_steps(_steps_before_cooldown(self._settings))[-1:]:
            if self._path(step).exists():
                kept |= self._steps_needed(_read_state(self._path(step)))
        for step in set(self.steps()) - kept:
            self._path(step).unlink()
        push(self.folder)

    def save_interrupted(
        self, model: Transformer, optimizer: keras.Optimizer, state: TrainingState
    ) -> None:
        """Only to go on from. It is not among the `steps`, so it changes no average."""
        self._write(self.folder / _INTERRUPTED, model, optimizer, state)
        push(self.folder)

    def describe(self, identity: Mapping[str, Any]) -> None:
        """So that a later training can say how it differs."""
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / IDENTITY_FILE, json.dumps(identity, indent=2).encode())
        push(self.folder)

    def mark_ended(self) -> None:
        """Only then may they be pruned."""
        if self.folder.exists():
            (self.folder / _ENDED).touch()
            push(self.folder)

    def restore(self, model: Transformer, optimizer: keras.Optimizer) -> TrainingState:
        """Loads the latest checkpoint, if there is one."""
        if not (states := self._states()):
            return TrainingState()
        latest = max(states, key=lambda path: states[path].step)
        variables = _named_variables(model, optimizer)
        for name, array in _read_arrays(latest, model, optimizer).items():
            variables[name].assign(array)
        return states[latest]

    def load_average(self, model: Transformer, steps: Sequence[int]) -> None:
        """Gives `model` the mean of the weights at `steps`."""
        totals = [np.zeros(weight.shape, np.float64) for weight in model.weights]
        for step in steps:
            arrays = _read_arrays(self._path(step), model).values()
            for total, array in zip(totals, arrays, strict=True):
                total += array
        model.set_weights([(total / len(steps)).astype(np.float32) for total in totals])

    def branch(self, names_of: Callable[[TrainSettings], list[str]], scratch: Path) -> str | None:
        """Starts this folder from the last checkpoint that it would share with one beside it.

        Trainings that differ only in `max_steps` and `cooldown` are the same until the first of
        them cools down or ends. `names_of` gives the folder's names for any settings. Returns the
        name of the folder that it took from, if any.
        """
        choices: dict[int, list[Path]] = {}
        for folder in self.folder.parent.glob("*"):
            # A damaged or foreign folder is no reason to stop this training.
            with contextlib.suppress(*_UNREADABLE):
                choices |= self._shared_files(folder, names_of)
        if not choices:
            return None
        files, unfinished = choices[max(choices)], scratch / "branch"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        for path in files:
            shutil.copyfile(fetch(path), unfinished / path.name)
        remove_own(self.folder, CHECKPOINT_FILES)  # Of a training that was killed at its start.
        unfinished.rename(self.folder)
        return files[0].parent.name

    def _shared_files(
        self, folder: Path, names_of: Callable[[TrainSettings], list[str]]
    ) -> dict[int, list[Path]]:
        """For each step of that folder's at which this training could go on, the files to take."""
        other, own = Checkpoints(folder, self._settings), self._settings
        if folder.name not in names_of(theirs := own.model_copy(update=other._schedule())):
            return {}
        states = other._states()
        last_shared = min(map(_steps_before_cooldown, (own, theirs)))
        shared = {}
        for path, state in states.items():
            # A training also validates at its last step. If this one would not validate there,
            # that checkpoint's best score and patience are not what this one would have.
            is_regular = state.step % own.checkpoint_steps == 0
            fits = state.step < own.max_steps if path.name == _INTERRUPTED else is_regular
            files = {path, *map(other._path, self._steps_needed(state))}
            if fits and state.step <= last_shared and files <= states.keys():
                shared[state.step] = sorted(files)
        return shared

    def _schedule(self) -> dict[str, Any]:
        """Of the training in this folder. Its description spares reading a checkpoint."""
        if (self.folder / IDENTITY_FILE).exists():
            described = json.loads((self.folder / IDENTITY_FILE).read_bytes())["train"]
            return {key: described[key] for key in ("max_steps", "cooldown")}
        states = self._states()
        header = _read_header(max(states, key=lambda path: states[path].step))
        # For format 1 this is a guess, which the folder's name confirms or refutes.
        return dict(header.get("schedule", {"max_steps": header["step"]}))

    def _steps_needed(self, state: TrainingState) -> set[int]:
        """The checkpoints up to this state that the final model may be made of."""
        last = self._regular_steps(state.step)[-self._settings.average_checkpoints :]
        return {*last, state.best_step} - {0}

    def _regular_steps(self, until: int) -> range:
        return range(self._settings.checkpoint_steps, until + 1, self._settings.checkpoint_steps)

    def _states(self) -> dict[Path, TrainingState]:
        paths = [*map(self._path, self.steps()), *self.folder.glob(_INTERRUPTED)]
        return {path: _read_state(path) for path in paths}

    def _write(
        self, path: Path, model: Transformer, optimizer: keras.Optimizer, state: TrainingState
    ) -> None:
        arrays = {name: each.numpy() for name, each in _named_variables(model, optimizer).items()}
        schedule = self._settings.model_dump(include={"max_steps", "cooldown"})
        header = json.dumps(
            {"format_version": FORMAT_VERSION, "schedule": schedule, **asdict(state)}
        )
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


def has_ended(folder: Path) -> bool:
    """Earlier releases left no mark, but their last checkpoint may say so."""
    if (folder / _ENDED).exists():
        return True
    with contextlib.suppress(*_UNREADABLE):
        header = _read_header(max(folder.glob(_STEP_FILES)))
        return bool(header["step"] >= header["schedule"]["max_steps"])
    return False


def _steps_before_cooldown(settings: TrainSettings) -> int:
    """How many updates have the rate that they would have in an endless run."""
    return settings.max_steps - round(settings.cooldown * settings.max_steps)


def _read_header(path: Path) -> dict[str, Any]:
    with np.load(fetch(path)) as stored:
        header: dict[str, Any] = json.loads(stored["state"].item())
    require_format(header["format_version"], FORMAT_VERSION, path)
    return header


def _read_state(path: Path) -> TrainingState:
    header = _read_header(path)
    return TrainingState(**{each.name: header[each.name] for each in fields(TrainingState)})


def _read_arrays(
    path: Path, model: Transformer, optimizer: keras.Optimizer | None = None
) -> dict[str, NDArray[Any]]:
    """The value of each of the `_named_variables`."""
    variables = _named_variables(model, optimizer)
    keys = {name: name for name in variables}
    if _read_header(path)["format_version"] == 1:
        numbered = numbered_array_names(model.weights, optimizer.variables if optimizer else [])
        keys = {name: numbered[id(variable)] for name, variable in variables.items()}
    with np.load(path) as stored:
        return {name: stored[key] for name, key in keys.items()}


def _named_variables(
    model: Transformer, optimizer: keras.Optimizer | None
) -> dict[str, keras.Variable]:
    named = {f"weights/{name}": weight for name, weight in model.named_weights().items()}
    if optimizer is None:
        return named
    adam = without_loss_scaling(optimizer)
    for name, weight in model.named_weights().items():
        named[f"momentum/{name}"], named[f"velocity/{name}"] = adam_moments(adam, weight)
    # What is left are counters, such as the step and the loss scale.
    for group, owner in (("optimizer", adam), ("loss_scaling", optimizer)):
        known = set(map(id, named.values()))
        named |= {f"{group}/{each.name}": each for each in owner.variables if id(each) not in known}
    return named
