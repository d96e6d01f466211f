"""Local copies of what lies in a bucket, for TensorFlow and all else that takes only a path.

A process has one temporary folder, in which `s3://bucket/key` has the path `s3/bucket/key`. Such a
path names its address on any machine, so Beam's workers can be given it. Every function here also
takes an ordinary path, and then does the local thing, or nothing.
"""

import contextlib
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from keras_transformer.storage import object_store
from keras_transformer.storage.atomic import atomic_file, is_unfinished, write_atomically
from keras_transformer.storage.object_store import Stored, is_address, split_address

_NAME = ".bucket-copies"
_COPY = re.compile(rf".*/{re.escape(_NAME)}/(\w+)/(.+)", re.DOTALL)
_SMALL_SUFFIXES = ".json", ".txt"  # These are read without a `fetch`.


class _Copy(NamedTuple):
    tag: str
    state: tuple[int, int]  # Of the local file, when it last equalled the object.
    has_content: bool


_known: dict[Path, _Copy] = {}
_lock = threading.RLock()
_folders: list[tempfile.TemporaryDirectory[str]] = []


def local_path(location: str | Path) -> Path:
    """For an address, or another machine's copy of it, the path of this process's copy."""
    if not is_address(address := location_of(location)):
        return Path(location)
    with _lock:
        if not _folders:
            _folders.append(tempfile.TemporaryDirectory(prefix="keras-transformer-"))
    bucket, key = split_address(address)
    return Path(_root(), *bucket.split("://"), key)


def location_of(path: str | Path) -> str:
    """What to store or show: the address of a copy, and any other path as it is."""
    found = _COPY.fullmatch(str(path))
    return f"{found[1]}://{found[2]}" if found else str(path)


def is_copy(path: str | Path) -> bool:
    return is_address(location_of(path))


def with_addresses(message: str) -> str:
    return re.sub(rf"{re.escape(_root())}/(\w+)/", r"\1://", message) if _folders else message


def outline(
    location: str | Path, choose: Callable[[Collection[str]], Iterable[str]] = list
) -> Path:
    """Makes a folder look as it does in the bucket. Most files stay hollow until they are fetched.

    `choose` picks among the objects' addresses.
    """
    if not is_copy(folder := local_path(location)):
        return folder
    with _lock:
        listed = object_store.list_objects(location_of(folder))
        stored = {local_path(each): listed[each] for each in choose(listed)}
        for path in _known_in(folder) - stored.keys():
            _forget(path)
        for path, each in sorted(stored.items(), key=lambda item: item[1].modified):
            if path not in _known or _known[path][:2] != (each.tag, _state(path)):
                _place(path, each)
            os.utime(path.parent, (each.modified, each.modified))  # Pruning goes by it.
    return folder


def fetch(path: Path) -> Path:
    """Gives a file that was outlined its content, or each file of such a folder."""
    with _lock:
        for each in _known_in(path) if is_copy(path) else ():
            if not _known[each].has_content and _known[each].state == _state(each):
                _download(each, each)
                _known[each] = _Copy(_known[each].tag, _state(each), True)
    return path


def fetch_folder(location: str | Path) -> Path:
    folder = fetch(outline(location))
    if is_copy(folder):  # A bucket has no empty folders.
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def changes(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files that were written since the last exchange with the bucket, and those deleted."""
    files = [
        path for path in (folder, *folder.rglob("*")) if path.is_file() and not is_unfinished(path)
    ]
    written = (path for path in files if path not in _known or _known[path].state != _state(path))
    return sorted(written), sorted(_known_in(folder) - set(files))


def push(folder: Path) -> None:
    """Makes in the bucket the changes that were made to a folder's copy. Deletions come last."""
    with _lock:
        written, deleted = changes(folder) if is_copy(folder) else ((), ())
        for path in written:
            state = _state(path)  # First, since a log may grow meanwhile.
            content = path.read_bytes() if "tfevents" in path.name else path
            _known[path] = _Copy(object_store.write(location_of(path), content), state, True)
        for path in deleted:
            object_store.delete(location_of(path))
            del _known[path]


def discard(folder: Path) -> None:
    """Deletes a folder's copy, and nothing in the bucket."""
    if is_copy(folder):
        with _lock:
            for path in _known_in(folder):
                del _known[path]
            shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def borrowed(file: Path) -> Iterator[Path]:
    """For a worker: a file to read, under its own name. A copy of it is deleted afterwards."""
    if not is_copy(file) or (file in _known and _known[file].has_content):
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        _download(file, Path(folder, file.name))
        yield Path(folder, file.name)


@contextlib.contextmanager
def delivering(folder: Path) -> Iterator[Path]:
    """For a worker: a folder to write in, whose files end up in `folder`."""
    if not is_copy(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as own:
        yield Path(own)
        for path in sorted(filter(Path.is_file, Path(own).rglob("*"))):
            object_store.write(location_of(folder / path.relative_to(own)), path)


def read_file(path: Path) -> bytes:
    return object_store.read(location_of(path)) if is_copy(path) else path.read_bytes()


def write_file(path: Path, content: bytes) -> None:
    """It appears whole or not at all."""
    if is_copy(path):
        object_store.write(location_of(path), content)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)


def file_exists(path: Path) -> bool:
    return object_store.exists(location_of(path)) if is_copy(path) else path.exists()


def file_names(folder: Path) -> set[str]:
    """As they are now, whoever wrote them. One in a folder below has a name with a slash."""
    if not is_copy(folder):
        return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    address = location_of(folder)
    return {each.removeprefix(f"{address}/") for each in object_store.list_objects(address)}


def _root() -> str:
    return os.path.join(os.path.realpath(_folders[0].name), _NAME)


def _place(path: Path, stored: Stored) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_small := path.suffix in _SMALL_SUFFIXES:
        _download(path, path)
    else:
        with path.open("wb") as file:
            file.truncate(stored.size)  # It takes no room.
    _known[path] = _Copy(stored.tag, _state(path), is_small)


def _download(source: Path, destination: Path) -> None:
    with object_store.open_object(location_of(source)) as stream, atomic_file(destination) as file:
        shutil.copyfileobj(stream, file, 2**20)


def _forget(path: Path) -> None:
    del _known[path]
    path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # Up to the first that is not empty.
        for folder in filter(is_copy, path.parents):
            folder.rmdir()


def _known_in(folder: Path) -> set[Path]:
    prefix = f"{folder}/"
    return {path for path in _known if path == folder or str(path).startswith(prefix)}


def _state(path: Path) -> tuple[int, int]:
    if not path.exists():
        return -1, 0
    return (status := path.stat()).st_size, status.st_mtime_ns
