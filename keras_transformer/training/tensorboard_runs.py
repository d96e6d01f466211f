"""A TensorBoard folder for each training, named for how it differs from the first: `003-heads=1`.

Nothing here runs a TensorFlow op, so a sweep may still fork afterwards.
"""

import contextlib
import json
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboard.util.tensor_util import make_ndarray

from keras_transformer.config.architecture import Architecture, TransformerConfig
from keras_transformer.config.settings import TrainSettings
from keras_transformer.errors import InputError, require_format
from keras_transformer.storage.mirror import fetch, push
from keras_transformer.text.user_text import printable

FORMAT_VERSION = 1
MAX_NAMED_CHANGES = 4
_RECORD = "run.json"
# Defaults for the keys that older `run.json` files lack.
_LATER_DEFAULTS = {f"model.{key}": getattr(Architecture(), key) for key in Architecture.later_keys}

Curve = dict[int, float]  # By step, in order.


def open_run(
    logdir: Path, training: str, model: TransformerConfig, train: TrainSettings, *, resumed: bool
) -> Path:
    """Returns a training's folder: a new one, unless the training is resumed.

    `training` is the fingerprint of its checkpoints.
    """
    if resumed and (own := _folder_of(logdir, training)):
        return own

    settings = {
        f"{name}.{key}": value
        for name, table in (("model", model), ("train", train))
        for key, value in table
        if key != "special_ids"
    }
    first = next(iter(_read_records(logdir).values()), None)
    label = _describe_changes(settings, _LATER_DEFAULTS | first["settings"]) if first else "first"
    folder = logdir / f"{max(map(_run_number, _run_folders(logdir)), default=0) + 1:03d}-{label}"
    folder.mkdir(parents=True)
    record = {"format_version": FORMAT_VERSION, "training": training, "settings": settings}
    (folder / "unfinished").write_text(json.dumps(record, indent=2))
    (folder / "unfinished").replace(folder / _RECORD)
    log_hparams(folder, printable(f"{logdir.resolve().parent.name}/{folder.name}"), settings, {})
    return folder


def copy_curves(logdir: Path, training: str, folder: Path, until: int) -> None:
    """Copies another training's scalars into `folder`, up to the step where the two diverge."""
    if (source := _folder_of(logdir, training)) is None:
        return
    for split in ("train", "validation"):
        with contextlib.closing(EventFileWriter(str(folder / split))) as writer:
            for tag, curve in read_scalars(source / split).items():
                for step in (step for step in curve if step <= until):
                    summary = scalar_pb(tag, curve[step])
                    writer.add_event(Event(wall_time=time.time(), step=step, summary=summary))


def _read_records(logdir: Path) -> dict[Path, dict[str, Any]]:
    return {folder: _read(folder) for folder in _run_folders(logdir) if (folder / _RECORD).exists()}


def _folder_of(logdir: Path, training: str) -> Path | None:
    """The latest folder of a training, which may have run several times."""
    own = [
        folder for folder, record in _read_records(logdir).items() if record["training"] == training
    ]
    return own[-1] if own else None


def _run_folders(logdir: Path) -> list[Path]:
    return sorted((each for each in logdir.glob("*") if _run_number(each)), key=_run_number)


def _run_number(folder: Path) -> int:
    """The number that starts a run's folder name, or 0 for any other folder."""
    return int(found[1]) if (found := re.match("([0-9]+)-", folder.name)) else 0


def _read(folder: Path) -> dict[str, Any]:
    try:
        stored = json.loads((folder / _RECORD).read_bytes())
        version = int(stored["format_version"])
        record = {"training": stored.get("training"), "settings": dict(stored.get("settings", {}))}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / _RECORD} is damaged. Delete it and run again.") from None
    require_format(version, FORMAT_VERSION, folder / _RECORD)
    return record


def _describe_changes(settings: Mapping[str, object], first: Mapping[str, object]) -> str:
    labels = {"train.init_from": "fine-tuned", "train.callbacks": "callbacks"}  # For their paths.
    changes = [
        labels[key] if key in labels and value else f"{key.partition('.')[2]}={value}"
        for key, value in settings.items()
        if first.get(key, value) != value
    ]
    if len(changes) > MAX_NAMED_CHANGES:
        changes[MAX_NAMED_CHANGES:] = [f"and-{len(changes) - MAX_NAMED_CHANGES}-more"]
    return ",".join(changes) or "same-settings"


def log_hparams(
    folder: Path, name: str, settings: Mapping[str, object], figures: Mapping[str, float]
) -> None:
    """Writes one row of TensorBoard's HParams view. Rows with equal names merge.

    The row also shows the scalars of the folders inside `folder`.
    """
    plain = {
        key: value if isinstance(value, int | float) else str(value)
        for key, value in settings.items()
        if value is not None
    }
    row = hparams_pb(plain, trial_id=name)
    with contextlib.closing(EventFileWriter(str(folder))) as writer:
        for summary in (row, *map(scalar_pb, figures, figures.values())):
            writer.add_event(Event(wall_time=time.time(), summary=summary))


def log_gate(folder: Path, step: int, figures: Mapping[str, float], verdict: str) -> None:
    """Writes the run `gate`, whose points lie at the end of the training's curves."""
    as_text = text_pb("verdict", f"    {printable(verdict)}")  # Indented, or it would be Markdown.
    with contextlib.closing(EventFileWriter(str(folder / "gate"))) as writer:
        for summary in (as_text, *map(scalar_pb, figures, figures.values())):
            writer.add_event(Event(wall_time=time.time(), step=step, summary=summary))
    push(folder)


def read_scalars(folder: Path) -> dict[str, Curve]:
    """Curves by tag. If a resumed training repeated a step, the later value counts."""
    curves: dict[str, Curve] = {}
    for path in sorted(folder.glob("events.out.tfevents.*")):
        for event in EventFileLoader(str(fetch(path))).Load():
            for value in event.summary.value:
                if value.metadata.plugin_data.plugin_name == "scalars":
                    curves.setdefault(value.tag, {})[event.step] = float(make_ndarray(value.tensor))
    return {tag: dict(sorted(curve.items())) for tag, curve in curves.items()}
