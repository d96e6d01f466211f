"""Keeps the highest version of a folder loaded, as TF Serving's default policy does."""

import contextlib
import gc
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from serving.engine import Engine
from serving.errors import ServingError
from serving.manifest import read_manifest
from serving.versions import is_saved_model, list_versions
from serving.warmup import read_warmup, warm_up

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0


class Version(NamedTuple):
    number: int
    engine: Engine
    decode: dict[str, Any]  # Its `[decode]` settings, which bound a request's work.
    signatures_used: set[str]


class BrokenVersion(NamedTuple):
    number: int
    cause: str
    files: dict[Path, tuple[int, int]]


class VersionWatcher:
    """`path` is a version folder, or one SavedModel, which is served as version 1."""

    def __init__(self, path: Path, load_engine: Callable[[Path], Engine]) -> None:
        self._path = path
        self._load_engine = load_engine
        highest = self._highest()
        if highest is None:
            raise ServingError(f"{path} holds no version of a model.")
        self.broken: BrokenVersion | None = None
        self.current = self._load(*highest, in_use=set())

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            try:
                self.refresh()
            except OSError as error:  # As when a network drive is away for a moment.
                logger.error("Still serving version %d. %s", self.current.number, error)

    def refresh(self) -> None:
        """Requests that already hold the old version finish on it."""
        highest = self._highest()
        if highest is None or highest[0] == self.current.number:
            self.broken = None
            return
        # A version that is being copied in by hand fails now, and loads once its files are there.
        number, path = highest
        files = _file_states(path)
        if self.broken and files == self.broken.files:
            return
        gc.collect()  # A graph is full of cycles, so the version before last may still be there.
        try:
            version = self._load(number, path, self.current.signatures_used)
        except Exception as error:  # However a version is broken, the old one goes on serving.
            self.broken = BrokenVersion(number, str(error), files)
            logger.error("Still serving version %d. %s", self.current.number, error)
        else:
            self.current, self.broken = version, None
            logger.info("Now serving version %d.", number)

    def _load(self, number: int, path: Path, in_use: set[str]) -> Version:
        """A signature takes seconds to warm up, so only the first and those in use do so ahead."""
        engine, requests = self._load_engine(path), read_warmup(path)
        wanted = requests[:1] + [r for r in requests[1:] if r.model_spec.signature_name in in_use]
        warm_up(engine, wanted)
        used = {request.model_spec.signature_name for request in wanted}
        return Version(number, engine, read_manifest(path).get("decode", {}), used)

    def _highest(self) -> tuple[int, Path] | None:
        if is_saved_model(self._path):
            return 1, self._path
        return max(list_versions(self._path).items(), default=None)


def _file_states(folder: Path) -> dict[Path, tuple[int, int]]:
    states = {}
    with contextlib.suppress(OSError):  # Files may come and go meanwhile.
        for path in (folder, *folder.rglob("*")):
            status = path.stat()
            states[path] = status.st_size, status.st_mtime_ns
    return states
