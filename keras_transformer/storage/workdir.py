"""Where a run keeps things."""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from keras_transformer.errors import InputError, require_format
from keras_transformer.storage.atomic import write_atomically
from keras_transformer.storage.mirror import local_path

FORMAT_VERSION = 3  # Format 1 has no records beside its versions, and 2 no `Places`.
_MARKER = "workdir.json"
MODEL_FILE = "model.keras"
VOCABULARY_FILE = "vocabulary.model"
VERSIONS_NAME = "translator"
HASHED = "[0-9a-f]" * 12  # Fits the folders that are named by a fingerprint.
# Added to the version folder's name: for the releases that await `promote`, which are served under
# the model's name with it too, and for what the registry knows of all releases.
CANARY_SUFFIX, RECORDS_SUFFIX = _BESIDE_VERSIONS = "-canary", "-records"


class Places(NamedTuple):
    """Where a config puts what would otherwise be in the work folder."""

    runs: str | None = None  # `pipeline.root`
    serving: str | None = None  # `release.directory`
    database: str | None = None  # `pipeline.metadata`


@dataclass(frozen=True)
class Workdir:
    """For what lies in a bucket, its paths are those of the local copies."""

    root: Path
    places: Places = Places()  # noqa: RUF009 (it is immutable)

    @classmethod
    def at(cls, root: Path) -> "Workdir":
        """With the places of its last run."""
        if not (plain := cls(root)).exists():
            return plain
        return cls(root, Places(**plain._read_marker().get("places", {})))

    @property
    def runs(self) -> Path:
        """Holds all that steps hand on, or keep for later runs."""
        return local_path(self.places.runs or self.root)

    @property
    def versions(self) -> Path:
        """TF Serving's `--model_base_path`."""
        return local_path(self.places.serving or self.root / "serving") / VERSIONS_NAME

    @property
    def tensorboard(self) -> Path:
        return self.runs / "tensorboard"

    @property
    def checkpoints(self) -> Path:
        return self.runs / "checkpoints"

    @property
    def artifacts(self) -> Path:
        return self.runs / "artifacts"

    @property
    def datasets(self) -> Path:
        return self.root / "datasets"

    @property
    def translations(self) -> Path:
        """Of back-translation and distillation, with a folder for each model."""
        return self.runs / "translations"

    @property
    def reverse(self) -> "Workdir":
        """Has the checkpoints and curves of the model that back-translates."""
        return Workdir(self.runs / "reverse")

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
        own = Workdir(self.root / "workers" / str(rank), Places(serving=self.places.serving))
        return own if rank else self

    def require_known_format(self) -> None:
        self._read_marker()

    def _read_marker(self) -> dict[str, Any]:
        marker = self.root / _MARKER
        try:
            stored = dict(json.loads(marker.read_bytes()))
            found = int(stored["format_version"])
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{marker} is damaged, or not a run's. Move it, and run again."
            ) from None
        require_format(found, FORMAT_VERSION, self.root)
        return stored

    def exists(self) -> bool:
        """Whether a run has used this folder."""
        return os.path.isfile(self.root / _MARKER)

    def mark(self) -> None:
        places = {name: place for name, place in self.places._asdict().items() if place}
        marker = {"format_version": FORMAT_VERSION} | ({"places": places} if places else {})
        if not self.exists() or self._read_marker() != marker:
            self.root.mkdir(parents=True, exist_ok=True)
            write_atomically(self.root / _MARKER, json.dumps(marker).encode())

    def overwritten_paths(self) -> list[Path]:
        """What a run may overwrite, or delete from. No input may lie there."""
        files = self.rejects, self.report, self.log, self.metadata
        folders = self.checkpoints, self.artifacts, self.sweeps, self.scratch
        reverse = self.reverse.checkpoints, self.reverse.scratch
        return [*files, *folders, *reverse, *self.translations.glob(HASHED)]

    def reserved_paths(self) -> list[Path]:
        """Where no other command may write."""
        own = self.root / _MARKER, self.trained_export
        return [*self.overwritten_paths(), *own, *self.registry_paths()]

    def registry_paths(self) -> list[Path]:
        return [self.versions.with_name(VERSIONS_NAME + each) for each in ("", *_BESIDE_VERSIONS)]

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
