"""Releases that have passed the gate, and wait beside the served version until one is promoted.

Canaries have a version folder and numbers of their own. As there, a server takes the highest.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from serving.errors import ServingError
from serving.manifest import extra_asset
from serving.versions import Release, canary_folder, list_versions, publish, read_history

_REFUSAL_FILE = "refusal.txt"


class Canary(NamedTuple):
    number: int
    state: str  # waiting, promoted, refused, outdated, replaced or broken
    path: Path
    manifest: dict[str, Any]
    damage: str  # Why it is broken.
    promoted_as: int | None  # The version that it became.

    @property
    def compared_with(self) -> int:
        """The version that was served when the gate passed it, or 0."""
        served = self.manifest.get("compared_with")
        return served.get("version", 0) if isinstance(served, dict) else 0


def publish_canary(
    model: Path, versions: Path, compared_with: int, /, *extra_assets: Path, **manifest: object
) -> Path:
    """Publishes a model that the gate has compared with that one of `versions`, or with 0: none."""
    folder = canary_folder(versions)
    number = max(list_versions(folder), default=0) + 1
    served = _served([each for each in read_history(versions) if each.version == compared_with])
    return publish(model, folder, number, *extra_assets, **manifest, compared_with=served)


def refuse_canary(canary: Path, reason: str) -> None:
    """Bars its promotion, when a later gate has judged the same model and refused it."""
    extra_asset(canary, _REFUSAL_FILE).write_text(reason, "utf-8")


def read_canaries(versions: Path) -> list[Canary]:
    """Oldest first. Only the last can be waiting, and only while the served version stays."""
    history, canaries = read_history(versions), read_history(canary_folder(versions))

    def read(canary: Release) -> Canary:
        origin = _origin(canary.version, canary.manifest)
        copies = (each.version for each in history if each.manifest.get("promoted_from") == origin)
        promoted_as = next(copies, None)
        if canary.damage:
            state = "broken"
        elif promoted_as:
            state = "promoted"
        elif extra_asset(canary.path, _REFUSAL_FILE).exists():
            state = "refused"
        elif canary is not canaries[-1]:
            state = "replaced"
        elif canary.manifest.get("compared_with") != _served(history):
            state = "outdated"
        else:
            state = "waiting"
        return Canary(
            canary.version, state, canary.path, canary.manifest, canary.damage, promoted_as
        )

    return list(map(read, canaries))


def choose_promotion(versions: Path) -> Canary:
    """The canary that is waiting, or an error that says why none is."""
    if not (canaries := read_canaries(versions)):
        raise ServingError(
            f"{canary_folder(versions)} has no canary. A run with release.canary = true "
            "publishes one."
        )
    canary = canaries[-1]
    again = "Run the pipeline again, for a new canary: training comes from the cache."
    if canary.promoted_as:
        raise ServingError(
            f"Canary {canary.number} was already promoted, as version {canary.promoted_as}."
        )
    if canary.damage:
        raise ServingError(f"Canary {canary.number} is broken: {canary.damage} {again}")
    if canary.state == "refused":
        reason = extra_asset(canary.path, _REFUSAL_FILE).read_text("utf-8")
        raise ServingError(f"The gate has since refused canary {canary.number}: {reason}.")
    if canary.state != "waiting":
        raise ServingError(
            f"The gate did not compare canary {canary.number} with what is now served from "
            f"{versions}, so it may be worse. {again}"
        )
    return canary


def promote_canary(canary: Canary, versions: Path) -> int:
    """Copies it in as the version after the one that it was compared with.

    If a release or a rollback has come since `choose_promotion`, that number is taken.
    """
    version = canary.compared_with + 1
    if version in list_versions(versions):
        raise ServingError(f"{versions} has just changed, so canary {canary.number} may be worse.")
    publish(canary.path, versions, version, promoted_from=_origin(canary.number, canary.manifest))
    return version


def _served(history: Sequence[Release]) -> dict[str, Any]:
    """More than a number, which comes again if a user deletes a folder. Version 0 is none."""
    if not history:
        return {"version": 0, "model_id": None}
    return {"version": history[-1].version, "model_id": history[-1].manifest.get("model_id")}


def _origin(number: int, manifest: dict[str, Any]) -> dict[str, Any]:
    """What a promoted version records of its canary. Here too, a number may come again."""
    return {"canary": number, **{key: manifest.get(key) for key in ("released_at", "run_id")}}
