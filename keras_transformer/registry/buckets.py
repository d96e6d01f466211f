"""Versions in a bucket, seen through their local copies."""

import contextlib
import functools
import re
from collections.abc import Collection
from pathlib import Path

from keras_transformer.registry.versions import canary_folder, records_folder
from keras_transformer.storage import mirror, object_store
from keras_transformer.storage.transactions import transaction
from keras_transformer.storage.workdir import CANARY_SUFFIX, VERSIONS_NAME, Workdir

_GRAPH_FILE = "saved_model.pb"  # A version has it only once it is whole.
_LOG = "changes"


def model_path(location: str | Path) -> Path:
    """The path for what `--model` takes. Of a bucket, it has the outline: `fetch` what you load."""
    if not mirror.is_copy(path := mirror.local_path(location)):
        return path
    if not path.exists():
        folder = path.parent if path.name.isdigit() else path
        if folder.name.removesuffix(CANARY_SUFFIX) == VERSIONS_NAME:
            refresh(folder.with_name(VERSIONS_NAME))
        elif VERSIONS_NAME in map(
            _without_suffix, object_store.list_folders(mirror.location_of(path))
        ):
            refresh(path / VERSIONS_NAME)
        else:
            outline_versions(path)
    return path


def versions_in(path: Path) -> Path:
    """The version folder of a work folder or of a `release.directory`, whichever `path` is."""
    if (workdir := Workdir.at(path)).exists():
        return model_path(workdir.versions)
    has_versions = any(path.glob(f"{VERSIONS_NAME}*/[0-9]*"))
    return path / VERSIONS_NAME if has_versions else workdir.versions


def refresh(versions: Path) -> None:
    """Brings up to date the outline of a version folder, and of those beside it."""
    outline_versions(versions)
    outline_versions(canary_folder(versions))
    log = f"{mirror.location_of(records_folder(versions))}/{_LOG}/"
    mirror.outline(
        records_folder(versions), lambda listed: [a for a in listed if not a.startswith(log)]
    )


def outline_versions(folder: Path) -> None:
    """Leaves out a version that is still being written."""
    if not mirror.is_copy(folder):
        return
    numbered = re.compile(rf"{re.escape(mirror.location_of(folder))}/[0-9]+/")

    def is_whole(listed: Collection[str], address: str) -> bool:
        version = numbered.match(address)
        return not version or f"{version[0]}{_GRAPH_FILE}" in listed

    mirror.outline(folder, lambda listed: [each for each in listed if is_whole(listed, each)])


def changing(versions: Path) -> contextlib.AbstractContextManager[None]:
    folders = versions, canary_folder(versions), records_folder(versions)
    log = records_folder(versions) / _LOG
    return transaction(folders, log, functools.partial(refresh, versions), last=_GRAPH_FILE)


def _without_suffix(name: str) -> str:
    return name.removesuffix(CANARY_SUFFIX)
