"""A folder for each training, named for how it differs from the first: `003-heads=1`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_transformer.config.architecture import TransformerConfig
from keras_transformer.config.settings import TrainSettings
from keras_transformer.errors import InputError, require_format
from keras_transformer.text.printable import printable
from keras_transformer.training.board.hparams import log_hparams

FORMAT_VERSION = 1
MAX_NAMED_CHANGES = 4
_RECORD = "run.json"


def open_run(
    logdir: Path, training: str, model: TransformerConfig, train: TrainSettings, *, resumed: bool
) -> Path:
    """`training` is the fingerprint of its checkpoints. A resumed one goes on in its folder."""
    earlier = {folder: _read(folder) for folder in _numbered(logdir) if (folder / _RECORD).exists()}
    own = [folder for folder, record in earlier.items() if record["training"] == training]
    if resumed and own:
        return own[-1]

    settings = {
        f"{name}.{key}": value
        for name, table in (("model", model), ("train", train))
        for key, value in table
    }
    first = next(iter(earlier.values()), None)
    label = _changes(settings, first["settings"]) if first else "first"
    folder = logdir / f"{max(map(_number, _numbered(logdir)), default=0) + 1:03d}-{label}"
    folder.mkdir(parents=True)
    record = {"format_version": FORMAT_VERSION, "training": training, "settings": settings}
    (folder / "unfinished").write_text(json.dumps(record, indent=2))
    (folder / "unfinished").replace(folder / _RECORD)
    log_hparams(folder, printable(f"{logdir.resolve().parent.name}/{folder.name}"), settings, {})
    return folder


def _numbered(logdir: Path) -> list[Path]:
    return sorted((each for each in logdir.glob("*") if _number(each)), key=_number)


def _number(folder: Path) -> int:
    """0 for what is not ours."""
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


def _changes(settings: Mapping[str, object], first: Mapping[str, object]) -> str:
    changes = [
        "fine-tuned" if key == "train.init_from" and value else f"{key.partition('.')[2]}={value}"
        for key, value in settings.items()
        if first.get(key, value) != value
    ]
    if len(changes) > MAX_NAMED_CHANGES:
        changes[MAX_NAMED_CHANGES:] = [f"and-{len(changes) - MAX_NAMED_CHANGES}-more"]
    return ",".join(changes) or "same-settings"
