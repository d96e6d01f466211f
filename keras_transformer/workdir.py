"""Where a run keeps things."""

import contextlib
import fcntl
import json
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
            raise InputError(f"{marker} is damaged. Delete it and run again.") from None
        require_format(found, FORMAT_VERSION, self.root)
        return found

    def create(self) -> None:
        marker = self.root / _MARKER
        if not marker.exists():
            self._require_nothing_to_lose()
        elif self.require_known_format() == FORMAT_VERSION:
            return
        self.root.mkdir(parents=True, exist_ok=True)
        write_atomically(marker, json.dumps({"format_version": FORMAT_VERSION}).encode())

    def _require_nothing_to_lose(self) -> None:
        folders = self.checkpoints, self.artifacts, self.trained, self.sweeps, self.scratch
        for path in (*folders, self.rejects, self.report):
            if path.exists():
                raise InputError(
                    f"{self.root} is no work folder, and a run would delete from its {path.name}. "
                    "Choose another --workdir."
                )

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

    def discard(self, folder: Path) -> None:
        """Moves it away first, so that a kill leaves no half of it to be taken for the whole."""
        self.scratch.mkdir(exist_ok=True)
        shutil.rmtree(folder.rename(self.scratch / "discarded"))

    def prune_checkpoints(self, keep_runs: int) -> None:
        self._prune(self.checkpoints, keep_runs)
        self._prune(self.reverse.checkpoints, keep_runs)
        self._prune(self.translations, 2 * keep_runs)  # A run may back-translate and distil.

    def _prune(self, parent: Path, keep: int) -> None:
        folders = sorted(parent.glob("[0-9a-f]" * 12), key=lambda folder: folder.stat().st_mtime_ns)
        for folder in filter(Path.is_dir, folders[:-keep]):
            self.discard(folder)
