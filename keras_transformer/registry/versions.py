"""Reading a folder of versions as TF Serving does: served always means the highest number."""

import re
from pathlib import Path
from typing import NamedTuple

from keras_transformer.errors import InputError
from keras_transformer.registry.integrity import require_complete_files
from keras_transformer.registry.manifest import Manifest, read_manifest
from keras_transformer.storage.workdir import CANARY_SUFFIX, RECORDS_SUFFIX


class Release(NamedTuple):
    """A version or a canary."""

    number: int
    original: int  # Its own number or, after a rollback, that of the version first to hold it.
    path: Path
    manifest: Manifest
    damage: str  # Why it is broken.
    state: str = ""  # `Registry` knows it.


def list_versions(base: Path, prefix: str = "") -> dict[int, Path]:
    """The folders that are named by a whole number after `prefix`, lowest first."""
    folders = filter(Path.is_dir, base.iterdir()) if base.is_dir() else ()
    numbered = (path for path in folders if re.fullmatch(f"{prefix}[0-9]+", path.name))
    return dict(sorted((int(path.name.removeprefix(prefix)), path) for path in numbered))


def read_releases(folders: dict[int, Path]) -> list[Release]:
    """Oldest first."""
    releases: dict[int, Release] = {}
    for number, path in sorted(folders.items()):
        manifest, damage = Manifest(), ""
        try:
            manifest = read_manifest(path)
            require_complete_files(path)
        except InputError as error:
            damage = str(error)
        copied = manifest.restored_from or number
        original = releases[copied].original if copied in releases else copied
        releases[number] = Release(number, original, path, manifest, damage)
    return list(releases.values())


def canary_folder(versions: Path) -> Path:
    return _beside(versions, CANARY_SUFFIX)


def records_folder(versions: Path) -> Path:
    return _beside(versions, RECORDS_SUFFIX)


def versions_of(release: Path) -> Path:
    """The version folder that a version is in, or that a canary is beside."""
    folder = release.absolute().parent
    return folder.parent / folder.name.removesuffix(CANARY_SUFFIX)


def _beside(versions: Path, suffix: str) -> Path:
    named = versions.resolve() if versions.name in ("", "..") else versions
    return named.parent / f"{named.name}{suffix}"
