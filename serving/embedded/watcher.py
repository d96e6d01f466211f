"""Keeps the highest version of a folder loaded, as TF Serving's default policy does."""

import contextlib
import gc
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError, StoreError
from keras_transformer.export.warmup import read_warmup, warm_up
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.signature import DEFAULT_SIGNATURE, MODEL_NAME
from keras_transformer.inference.signature_tensors import predict_request
from keras_transformer.registry.buckets import outline_versions
from keras_transformer.registry.integrity import is_saved_model
from keras_transformer.registry.manifest import MANIFEST, read_manifest
from keras_transformer.registry.versions import list_versions
from keras_transformer.storage import mirror

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
# For a model that has no warm-up requests.
_DEFAULT_WARMUP_REQUEST = predict_request(MODEL_NAME, DEFAULT_SIGNATURE, {"text": [b"A"]})


class Version(NamedTuple):
    number: int
    engine: Engine
    decode: DecodeSettings  # These settings determine a request's work limits.
    signatures_used: set[str]


class BrokenVersion(NamedTuple):
    number: int
    cause: str
    files: dict[Path, tuple[int, int]]


class VersionWatcher:
    """`path` is a version folder, or one exported model, which is served as version 1.

    A canary's folder may be missing or empty at any time, and nothing loads before `refresh`.
    """

    def __init__(
        self, path: Path, load_engine: Callable[[Path], Engine], is_canary: bool = False
    ) -> None:
        self._path = path
        self._load_engine = load_engine
        self._is_canary = is_canary
        self._noun = "canary version" if is_canary else "version"
        self.current: Version | None = None
        self.broken: BrokenVersion | None = None
        if not is_canary:
            if (highest := self._highest()) is None:
                raise InputError(f"{path} holds no version of a model.")
            self.current = self._load(*highest)

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            try:
                self.refresh()
            except (OSError, InputError, StoreError) as error:  # A drive or a bucket is away.
                self._report(error)

    def refresh(self) -> None:
        """Loads the highest version if it has changed. Running requests finish on the old one."""
        highest = self._highest()
        if highest is None and self._is_canary and self.current:
            logger.info("No longer serving canary version %d.", self.current.number)
            self.current = None
            gc.collect()
        if highest is None or (self.current and highest[0] == self.current.number):
            self.broken = None
            return
        # A version that is still being copied fails to load, and is retried when its files change.
        number, path = highest
        if self.broken and _file_states(path) == self.broken.files:
            return
        # Graphs have reference cycles, so the version before last may still be in memory.
        gc.collect()
        mirror.fetch(path)  # A bucket that fails here is no fault of the version.
        files = _file_states(path)
        try:
            version = self._load(number, path)
        except Exception as error:  # Whatever the failure, the old version keeps serving.
            self.broken = BrokenVersion(number, str(error), files)
            self._report(error)
        else:
            if self.current:
                mirror.discard(self._path / str(self.current.number))
            self.current, self.broken = version, None
            logger.info("Now serving %s %d.", self._noun, number)

    def _report(self, failure: Exception) -> None:
        error = mirror.with_addresses(str(failure))
        if self.current:
            logger.error("Still serving %s %d. %s", self._noun, self.current.number, error)
        else:
            logger.error("Serving no canary. %s", error)

    def _load(self, number: int, path: Path) -> Version:
        """Warms up only the first signature and those in use, since each takes seconds."""
        engine = self._load_engine(mirror.fetch(path))
        in_use = self.current.signatures_used & set(engine.signatures) if self.current else set()
        first, *others = read_warmup(path) or [_DEFAULT_WARMUP_REQUEST]
        wanted = [first, *(each for each in others if each.model_spec.signature_name in in_use)]
        warm_up(engine, wanted)
        used = {request.model_spec.signature_name for request in wanted}
        return Version(number, engine, read_manifest(path).decode or DecodeSettings(), used)

    def _highest(self) -> tuple[int, Path] | None:
        if is_one_model(self._path):
            return 1, self._path
        outline_versions(self._path)
        return max(list_versions(self._path).items(), default=None)


def is_one_model(path: Path) -> bool:
    """A CTranslate2 export is not a SavedModel, but it also has a manifest."""
    return is_saved_model(path) or (path / MANIFEST).is_file()


def _file_states(folder: Path) -> dict[Path, tuple[int, int]]:
    states = {}
    with contextlib.suppress(OSError):  # Files may come and go meanwhile.
        for path in (folder, *folder.rglob("*")):
            status = path.stat()
            states[path] = status.st_size, status.st_mtime_ns
    return states
