"""What a version folder says of its past, and going back in it."""

from pathlib import Path
from typing import Any, NamedTuple

from serving.errors import ServingError
from serving.manifest import read_manifest
from serving.versions import list_versions, publish


class Release(NamedTuple):
    version: int
    state: str  # served, replaced, or withdrawn by a rollback
    path: Path
    manifest: dict[str, Any]
    damage: str  # Why the manifest could not be read. Such a version can still be withdrawn.


def read_history(base: Path) -> list[Release]:
    """Oldest first."""
    history: list[Release] = []
    for version, path in list_versions(base).items():
        try:
            manifest, damage = read_manifest(path), ""
        except ServingError as error:
            manifest, damage = {}, str(error)
        if history:
            state = "withdrawn" if "restored_from" in manifest else "replaced"
            history[-1] = history[-1]._replace(state=state)
        history.append(Release(version, "served", path, manifest, damage))
    return history


def choose_rollback(base: Path, version: int | None) -> Release:
    """By default, what was served before the served model's first release."""
    history = {release.version: release for release in read_history(base)}
    served = max(history)
    origin = _first_release(history, served)
    if version is None:
        version = max((number for number in history if number < origin), default=None)
        if version is None:
            raise ServingError(f"{base} has no model from before the one that is served.")
    if version not in history:
        raise ServingError(
            f"{base} has no version {version}. It has {', '.join(map(str, history))}."
        )
    if version == served:
        raise ServingError(f"Version {version} is the one that is served.")
    return history[version]


def restore(release: Release) -> int:
    """Publishes a version again under the next number, which is all that a server looks at."""
    base = release.path.parent
    version = max(list_versions(base)) + 1
    publish(release.path, base, version, restored_from=release.version)
    return version


def _first_release(history: dict[int, Release], version: int) -> int:
    while version in history:
        earlier = history[version].manifest.get("restored_from")
        if not isinstance(earlier, int) or earlier >= version:
            break
        version = earlier
    return version
