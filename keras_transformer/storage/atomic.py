"""Writing and deleting a folder or a file, so that it is seen whole or not at all."""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from keras_transformer.errors import InputError

_UNFINISHED = ".unfinished-"  # No server takes this for a version.


def require_unused(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and not a folder.")
    # The working folder counts as used: replacing it would strand the shell.
    if nearest == folder and (any(folder.iterdir()) or folder.samefile(Path.cwd())):
        raise InputError(f"{folder} already exists. Choose a new folder.")


@contextlib.contextmanager
def atomic_folder(destination: Path) -> Iterator[Path]:
    """Yields a folder to fill, and then renames it."""
    require_unused(destination)
    if destination.is_symlink():  # A rename would replace the link, and cannot.
        destination = Path(os.path.realpath(destination))
    staging = _hidden_beside(destination)
    staging.mkdir(parents=True)
    try:
        yield staging
        # Otherwise a power cut could keep the rename and lose the content.
        for path in (*staging.rglob("*"), staging):
            _sync(path)
        try:
            staging.rename(destination)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            raise InputError(
                f"Another {destination} appeared while this one was written."
            ) from None
        _sync(destination.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Yields a file to fill, and then renames it. So it never writes through a link."""
    staging = _hidden_beside(path)
    try:
        with staging.open("wb") as file:
            yield file
        _sync(staging)
        staging.replace(path)
        _sync(path.parent)
    finally:
        staging.unlink(missing_ok=True)


def copy_folder(source: Path, destination: Path) -> None:
    """`copytree` would go on after an error, such as a full disk, and raise a list of them all."""
    for path in sorted(source.iterdir()):
        if path.is_dir():
            (destination / path.name).mkdir()
            copy_folder(path, destination / path.name)
        else:
            shutil.copyfile(path, destination / path.name)


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder.rename(_hidden_beside(folder)))


def remove_unfinished(base: Path) -> None:
    """What killed processes left. Call it only while no other can be writing there."""
    for path in base.glob(f"{_UNFINISHED}*"):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


def is_unfinished(path: Path) -> bool:
    return any(part.startswith(_UNFINISHED) for part in path.parts)


def _hidden_beside(path: Path) -> Path:
    return path.with_name(f"{_UNFINISHED}{uuid.uuid4().hex}")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
