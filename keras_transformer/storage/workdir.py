"""Where a run keeps things."""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from keras_transformer.errors import InputError, require_format
from keras_transformer.storage.atomic import write_atomically

FORMAT_VERSION = 2  # Format 1 has no records beside its versions.
_MARKER = "workdir.json"
MODEL_FILE = "model.keras"
VOCABULARY_FILE = "vocabulary.model"
HASHED = "[0-9a-f]" * 12  # Fits the folders that are named by a fingerprint.
# Added to the version folder's name: for the releases that await `promote`, which are served under
# the model's name with it too, and for what the registry knows of all releases.
CANARY_SUFFIX, RECORDS_SUFFIX = _BESIDE_VERSIONS = "-canary", "-records"


@dataclass(frozen=True)
class Workdir:
    root: Path

    @property
    def versions(self) -> Path:
        """TF Serving's `--model_base_path`."""
        return self.root / "serving" / "translator"

    @property
    def tensorboard(self) -> Path:
        return self.root / "tensorboard"

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def datasets(self) -> Path:
        return self.root / "datasets"

    @property
    def translations(self) -> Path:
        """Of back-translation and distillation, with a folder for each model."""
        return self.root / "translations"

    @property
    def reverse(self) -> "Workdir":
        """Has the checkpoints and curves of the model that back-translates."""
        return Workdir(self.root / "reverse")

    @property
    def trained(self) -> Path:
        """What `train` writes. No gate has seen it, so it is not among the versions."""
        return self.root / "trained"

    @property
    def trained_export(self) -> Path:
        return self.trained / "saved_model"

    @property
    def sweeps(self) -> Path:
        return self.root / "sweeps"

    @property
    def metadata(self) -> Path:
        return self.root / "metadata.sqlite"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def log(self) -> Path:
        return self.root / "pipeline.log"

    @property
    def scratch(self) -> Path:
        return self.root / ".scratch"

    @property
    def rejects(self) -> Path:
        return self.root / "rejects.csv"

    def of_worker(self, rank: int) -> "Workdir":
        """Each machine but the chief has a folder of its own, so they may share a disk."""
        return Workdir(self.root / "workers" / str(rank)) if rank else self

    def require_known_format(self) -> int:
        marker = self.root / _MARKER
        try:
            found = int(json.loads(marker.read_bytes())["format_version"])
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{marker} is damaged, or not a run's. Move it, and run again."
            ) from None
        require_format(found, FORMAT_VERSION, self.root)
        return found

    def exists(self) -> bool:
        """Whether a run has used this folder."""
        return os.path.isfile(self.root / _MARKER)

    def mark(self) -> None:
        if not self.exists() or self.require_known_format() < FORMAT_VERSION:
            self.root.mkdir(parents=True, exist_ok=True)
            marker = json.dumps({"format_version": FORMAT_VERSION})
            write_atomically(self.root / _MARKER, marker.encode())

    def overwritten_paths(self) -> list[Path]:
        """What a run may overwrite, or delete from. No input may lie there."""
        files = self.rejects, self.report, self.log, self.metadata
        folders = self.checkpoints, self.artifacts, self.sweeps, self.scratch
        reverse = self.reverse.checkpoints, self.reverse.scratch
        return [*files, *folders, *reverse, *self.translations.glob(HASHED)]

    def reserved_paths(self) -> list[Path]:
        """Where no other command may write."""
        beside = (self.versions.with_name(self.versions.name + each) for each in _BESIDE_VERSIONS)
        return [
            *self.overwritten_paths(),
            self.root / _MARKER,
            self.trained_export,
            self.versions,
            *beside,
        ]

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system lets go of the lock when the process ends, however it ends."""
        with (self.root / ".lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another run is using {self.root}. Wait for it, or pass another --workdir."
                ) from None
            for scratch in (self.scratch, self.reverse.scratch):
                shutil.rmtree(scratch, ignore_errors=True)  # What a killed run left.
            yield
