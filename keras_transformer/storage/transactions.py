"""Changing many objects of a bucket as one, with no rename and no lock.

The new files are first uploaded beside the rest. Then one conditional write adds the change to a
numbered log, which only one of several writers can do. Only then are the files copied to their
places. Whoever comes next finishes that, if the writer has died.
"""

import contextlib
import re
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from keras_transformer.errors import InputError
from keras_transformer.storage import mirror, object_store

ABANDONED_SECONDS = 24 * 3600  # After this, an upload that never reached the log is deleted.


class _Change(BaseModel):
    """Names start from the folder that holds the log's parent. Both lists are in order."""

    upload: str
    written: list[str]
    deleted: list[str]


@contextlib.contextmanager
def transaction(
    folders: Sequence[Path], log: Path, refresh: Callable[[], object], last: str
) -> Iterator[None]:
    """What the block does to the copies of these sibling folders happens wholly, or not at all.

    `refresh` brings them up to date. A file named `last` is written after the others, and deleted
    before them, so that it shows a folder to be whole.
    """
    base, journal = folders[0].parent, _Journal(folders[0].parent, log)
    number = journal.finish_last()
    refresh()
    try:
        yield
        written, deleted = ([path for each in side for path in each] for side in _changes(folders))
        # Deepest last, so that records are in place before the version that they speak of.
        written.sort(key=lambda path: (path.name == last, len(path.parts)))
        deleted.sort(key=lambda path: path.name != last)
        names = ([str(path.relative_to(base)) for path in each] for each in (written, deleted))
        if written or deleted:
            journal.commit(number + 1, *names)
    except BaseException:
        for folder in folders:
            mirror.discard(folder)
        with contextlib.suppress(Exception):  # The first error is the one to report.
            refresh()
        raise
    refresh()


def _changes(folders: Sequence[Path]) -> list[tuple[list[Path], ...]]:
    return list(zip(*map(mirror.changes, folders), strict=True))


class _Journal:
    def __init__(self, base: Path, log: Path) -> None:
        self._base, self._address, self._log = base, *map(mirror.location_of, (base, log))

    def finish_last(self) -> int:
        """Gives the number of the last change."""
        listed = object_store.list_objects(f"{self._log}/committed")
        if entries := [each for each in listed if re.search(r"/committed/\d{9}\.json$", each)]:
            try:
                self._apply(_Change.model_validate_json(object_store.read(max(entries))))
            except ValidationError:
                raise InputError(f"{max(entries)} is damaged. Delete it.") from None
        for address, stored in object_store.list_objects(f"{self._log}/uploads").items():
            if time.time() - stored.modified > ABANDONED_SECONDS:
                object_store.delete(address)
        return int(Path(max(entries, default="0")).stem)

    def commit(self, number: int, written: list[str], deleted: list[str]) -> None:
        change = _Change(upload=uuid.uuid4().hex, written=written, deleted=deleted)
        for name in written:
            object_store.write(self._uploaded(change, name), self._base / name)
        object_store.write(self._uploaded(change, "pending"), b"")
        entry = f"{self._log}/committed/{number:09d}.json"
        if not object_store.create(entry, change.model_dump_json().encode()):
            self._clear(change)
            raise InputError(
                f"Another version appeared in {self._address} meanwhile, or another command "
                "changed it. Nothing was written. Run the command again."
            )
        self._apply(change)

    def _apply(self, change: _Change) -> None:
        """Several may do this at once. An upload is missing only once one of them has finished."""
        if not object_store.exists(self._uploaded(change, "pending")):
            return
        with contextlib.suppress(FileNotFoundError):
            for name in change.written:
                object_store.copy(self._uploaded(change, name), f"{self._address}/{name}")
            for name in change.deleted:
                object_store.delete(f"{self._address}/{name}")
        self._clear(change)

    def _clear(self, change: _Change) -> None:
        for name in ("pending", *change.written):
            object_store.delete(self._uploaded(change, name))

    def _uploaded(self, change: _Change, name: str) -> str:
        return f"{self._log}/uploads/{change.upload}/{name}"
