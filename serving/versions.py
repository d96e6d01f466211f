"""The version folder that TF Serving watches. Served always means the highest number."""

import contextlib
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError

from serving.errors import ServingError
from serving.manifest import (
    CTRANSLATE2_FOLDER,
    MANIFEST,
    extra_asset,
    read_manifest,
    write_manifest,
)
from serving.signature import CANARY_SUFFIX

_UNFINISHED = ".unfinished-"


def list_versions(base: Path) -> dict[int, Path]:
    """The whole-number folders, lowest first."""
    folders = base.iterdir() if base.is_dir() else ()
    numbered = (path for path in folders if re.fullmatch("[0-9]+", path.name) and path.is_dir())
    return dict(sorted((int(path.name), path) for path in numbered))


def canary_folder(versions: Path) -> Path:
    """The version folder, beside `versions`, of the releases that await promotion."""
    named = versions.resolve() if versions.name in ("", "..") else versions
    return named.parent / f"{named.name}{CANARY_SUFFIX}"


def is_saved_model(path: Path) -> bool:
    return (path / "saved_model.pb").is_file()


def require_whole(model: Path) -> None:
    """Refuses a SavedModel that has lost a file or the end of one, as when a copy is cut off."""
    if not is_saved_model(model):
        raise ServingError(f"{model} has no saved_model.pb.")
    sizes = read_manifest(model).get("file_sizes")
    if isinstance(sizes, dict):
        for name, size in sizes.items():
            if not (model / name).is_file() or (model / name).stat().st_size != size:
                raise ServingError(f"{model / name} is missing, or not of its size at release.")
        return
    # Format 1, or a version that was copied in by hand. Any whole message parses as an empty one.
    try:
        is_whole = bool(Empty().MergeFromString((model / "saved_model.pb").read_bytes()))
    except DecodeError:
        is_whole = False
    if not is_whole:
        raise ServingError(f"{model / 'saved_model.pb'} is cut off or damaged.")
    if not list(model.glob("variables/*.index")) or not list(model.glob("variables/*.data-*")):
        raise ServingError(f"{model / 'variables'} lacks a file.")


def publish(
    model: Path, base: Path, version: int, /, *extra_assets: Path, **manifest: object
) -> Path:
    """Copies a SavedModel in as `version`, adding to its manifest. Never replaces a version."""
    with appearing_whole(base / str(version)) as folder:
        shutil.copytree(model, folder, dirs_exist_ok=True)
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        converted = extra_asset(folder, CTRANSLATE2_FOLDER).rglob("*")
        weights = sorted(filter(Path.is_file, (*folder.glob("variables/*"), *converted)))
        files = [folder / "saved_model.pb", *weights]
        sizes = {str(path.relative_to(folder)): path.stat().st_size for path in files}
        write_manifest(folder, **manifest, released_at=now, file_sizes=sizes)
        for asset in extra_assets:
            shutil.copy(asset, folder / MANIFEST.parent)
    return base / str(version)


def remove_unfinished(base: Path) -> None:
    """What killed pushes left. An hour's age tells it from a rollback that is under way."""
    for folder in base.glob(f"{_UNFINISHED}*"):
        if time.time() - folder.stat().st_ctime > 3600:
            shutil.rmtree(folder, ignore_errors=True)


def require_unused(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise ServingError(f"{nearest} is a file, and not a folder.")
    # The working folder counts as used: replacing it would strand the shell.
    if nearest == folder and (any(folder.iterdir()) or folder.samefile(Path.cwd())):
        raise ServingError(f"{folder} already exists. Choose a new folder.")


@contextlib.contextmanager
def appearing_whole(destination: Path) -> Iterator[Path]:
    """Yields a folder to fill, under a name that no server takes for a version, then renames it."""
    require_unused(destination)
    staging = destination.with_name(f"{_UNFINISHED}{uuid.uuid4().hex}")
    staging.mkdir(parents=True)
    try:
        yield staging
        # Otherwise a power cut could keep the rename and lose the content.
        for path in (*staging.rglob("*"), staging):
            _sync(path)
        staging.rename(destination)
        _sync(destination.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Release(NamedTuple):
    version: int
    original: int  # Itself or, after a rollback, the version that first held its model.
    state: str  # served, replaced, withdrawn or broken
    path: Path
    manifest: dict[str, Any]
    damage: str  # Why it is broken.


def read_history(base: Path) -> list[Release]:
    """Oldest first. A rollback withdraws every model released after the one it restores."""
    releases: dict[int, Release] = {}
    for version, path in list_versions(base).items():
        manifest, damage = _inspect(path)
        copied = releases.get(manifest.get("restored_from", version))
        original = copied.original if copied else version
        releases[version] = Release(version, original, "", path, manifest, damage)
    standing = _standing(list(releases.values()))

    def state(release: Release) -> str:
        if release.damage:
            return "broken"
        if release.version == max(releases):
            return "served"
        return "replaced" if release.original in standing else "withdrawn"

    return [release._replace(state=state(release)) for release in releases.values()]


def choose_rollback(base: Path, version: int | None) -> Release:
    """By default, the latest model before the served one that was not withdrawn."""
    history = read_history(base)
    releases = {release.version: release for release in history}
    if version is None:
        earlier = [number for number in _standing(history)[:-1] if not releases[number].damage]
        if not earlier:
            raise ServingError(f"{base} has no model from before the one that is served.")
        version = earlier[-1]
    if version not in releases:
        raise ServingError(
            f"{base} has no version {version}. It has {', '.join(map(str, releases))}."
        )
    if version == max(releases):
        raise ServingError(f"Version {version} is the one that is served.")
    return releases[version]


def republish(release: Release) -> int:
    """Publishes a version again under the next number, which is all that a server looks at."""
    base = release.path.parent
    version = max(list_versions(base)) + 1
    publish(release.path, base, version, restored_from=release.version)
    return version


def _standing(history: list[Release]) -> list[int]:
    """The originals that no rollback has withdrawn, the served one last."""
    standing: list[int] = []
    for release in history:
        if release.original in standing:
            del standing[standing.index(release.original) :]
        standing.append(release.original)
    return standing


def _inspect(path: Path) -> tuple[dict[str, Any], str]:
    manifest = {}
    try:
        manifest = read_manifest(path)
        require_whole(path)
    except ServingError as error:
        return manifest, str(error)
    return manifest, ""
