"""Users' files: local or in an object store, compressed or not."""

import bz2
import contextlib
import fnmatch
import glob
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from keras_transformer.errors import InputError
from keras_transformer.storage import object_store

DECOMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_UNREADABLE = OSError, EOFError, zlib.error, lzma.LZMAError


def is_remote(path: str) -> bool:
    return "://" in path


def locate(path: str, folder: str) -> str:
    """A path as a user wrote it, seen from `folder`."""
    return path if is_remote(path) else os.path.join(folder, os.path.expanduser(path))


def absolute(path: str) -> str:
    return path if is_remote(path) else os.path.realpath(path)


def without_compression(path: str) -> str:
    stem, suffix = os.path.splitext(path)
    return stem if suffix.lower() in DECOMPRESSORS else path


def matches(pattern: str) -> list[str]:
    """The files that fit, in order. Only * is a wildcard."""
    if is_remote(pattern):
        return _matching_objects(pattern)
    return [path for path in _expand(pattern) if not os.path.isdir(path)]


def matching_folders(pattern: str) -> list[str]:
    return [] if is_remote(pattern) else list(filter(os.path.isdir, _expand(pattern)))


def require_regular(path: str) -> None:
    """For a file that is read more than once."""
    if not (is_remote(path) or os.path.isfile(path)):
        cause = "is a pipe or a device. Save its text as a file"
        if not os.path.exists(path):
            cause = f"is a link to {os.readlink(path)}, which does not exist"
        raise InputError(f"{path} {cause}.")


def describe(path: str) -> object_store.Stored:
    """Quickly, without reading it."""
    if is_remote(path):
        return object_store.describe(path)
    with _naming(path):
        status = os.stat(path)
    return object_store.Stored(status.st_size, str(status.st_ctime_ns), status.st_mtime)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "keras-transformer")


def _matching_objects(pattern: str) -> list[str]:
    if "*" not in pattern:
        return [pattern] if object_store.exists(pattern) else []
    fits = re.compile("[^/]*".join(map(re.escape, pattern.split("*")))).fullmatch
    folder = pattern.partition("*")[0].rpartition("/")[0]
    return sorted(filter(fits, object_store.list_objects(folder)))


def _expand(pattern: str) -> list[str]:
    """`glob` would say nothing of a folder that it cannot read, or of a link that leads nowhere."""
    folder, name = os.path.split(pattern)
    folders = _expand(folder) if "*" in folder else [folder]
    found = []
    for each in folders:
        if os.path.islink(each) and not os.path.exists(each):
            require_regular(each)
        with _naming(each), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if "*" in name:
                fitting = fnmatch.filter(
                    os.listdir(each or "."), glob.escape(name).replace("[*]", "*")
                )
                shown = (one for one in fitting if name[0] == "." or one[0] != ".")
                found += [os.path.join(each, one) for one in shown]
            else:
                os.lstat(os.path.join(each, name))
                found.append(os.path.join(each, name))
    return sorted(found)


@contextlib.contextmanager
def open_stored(path: str) -> Iterator[BinaryIO]:
    """The bytes as they are stored."""
    with (
        _naming(path),
        object_store.open_object(path) if is_remote(path) else open(path, "rb") as stream,
    ):
        yield stream


@contextlib.contextmanager
def open_content(path: str) -> Iterator[BinaryIO]:
    """The bytes, decompressed if the name says so."""
    decompress = DECOMPRESSORS.get(os.path.splitext(path)[1].lower(), contextlib.nullcontext)
    with open_stored(path) as stored, decompress(stored) as stream:
        yield stream


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise InputError(f"{path} cannot be read: {cause}.") from None
