"""What a version folder says of its past, and going back in it."""

from pathlib import Path
from typing import Any, NamedTuple

from serving.errors import ServingError
from serving.manifest import read_manifest
from serving.versions import list_versions, publish, require_whole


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


def restore(release: Release) -> int:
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
