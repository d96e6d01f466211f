"""Keeps the highest version of a folder loaded, as TF Serving's default policy does."""

import contextlib
import logging
import threading
from pathlib import Path
from typing import NamedTuple

from serving.errors import ServingError
from serving.loaded_model import LoadedModel
from serving.versions import is_saved_model, list_versions

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0


class Version(NamedTuple):
    number: int
    model: LoadedModel


class VersionWatcher:
    """`path` is a version folder, or one SavedModel, which is served as version 1."""

    def __init__(self, path: Path) -> None:
        self._path = path
        highest = self._highest()
        if highest is None:
            raise ServingError(f"{path} holds no version of a model.")
        self._broken: object = None
        self.current = self._load(*highest)

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        """Requests that already hold the old version finish on it."""
        highest = self._highest()
        if highest is None or highest[0] == self.current.number:
            return
        # A version that is being copied in by hand fails now, and loads once its files are there.
        files = _file_states(highest[1])
        if files == self._broken:
            return
        try:
            self.current = self._load(*highest)
        except Exception as error:  # However a version is broken, the old one goes on serving.
            self._broken = files
            logger.error("Still serving version %d. %s", self.current.number, error)
        else:
            logger.info("Now serving version %d.", self.current.number)

    def _highest(self) -> tuple[int, Path] | None:
        if is_saved_model(self._path):
            return 1, self._path
        return max(list_versions(self._path).items(), default=None)

    @staticmethod
    def _load(number: int, path: Path) -> Version:
        model = LoadedModel(path)
        model.translate(["Warm up."])  # The first call optimizes the graph, which takes seconds.
        return Version(number, model)


def _file_states(folder: Path) -> dict[Path, tuple[int, int]]:
    states = {}
    with contextlib.suppress(OSError):  # Files may come and go meanwhile.
        for path in (folder, *folder.rglob("*")):
            status = path.stat()
            states[path] = status.st_size, status.st_mtime_ns
    return states
