"""Releases that have passed the gate, and wait beside the served version until one is promoted.

Canaries have a version folder and numbers of their own. As there, a server takes the highest.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from keras_transformer.errors import InputError
from keras_transformer.registry.manifest import PromotedCanary, ServedVersion, extra_asset
from keras_transformer.registry.versions import Release, list_versions, read_releases
from keras_transformer.storage.mirror import fetch

RETIRED = "retired-"  # Before the number of a canary that no server may take.
_REFUSAL_FILE = "refusal.txt"
_RUN_AGAIN = "Run the pipeline again, for a new canary: training comes from the cache."


def list_canaries(folder: Path) -> dict[int, Path]:
    return list_versions(folder, RETIRED) | list_versions(folder)


def read_canaries(
    folder: Path, history: Sequence[Release], is_withdrawn: Callable[[Release], bool]
) -> list[Release]:
    """Oldest first. Only the last can be waiting, and only while the served version stays."""
    canaries = read_releases(list_canaries(folder))

    def state(canary: Release) -> str:
        if refusal_file(canary).exists():
            return "refused"
        if is_withdrawn(canary):
            return "withdrawn"
        if canary.damage:
            return "broken"
        if promoted_as(canary, history):
            return "promoted"
        if canary is not canaries[-1]:
            return "replaced"
        return "waiting" if canary.manifest.compared_with == served(history) else "outdated"

    return [canary._replace(state=state(canary)) for canary in canaries]


def require_waiting(folder: Path, canaries: Sequence[Release], history: Sequence[Release]) -> None:
    """Says why the last canary cannot be promoted, if it cannot."""
    if not canaries:
        raise InputError(f"{folder} has no canary. A run with release.canary = true publishes one.")
    canary = canaries[-1]
    if version := promoted_as(canary, history):
        raise InputError(f"Canary {canary.number} was already promoted, as version {version}.")
    if canary.damage:
        raise InputError(f"Canary {canary.number} is broken: {canary.damage} {_RUN_AGAIN}")
    if canary.state == "refused":
        reason = refusal_file(canary).read_text("utf-8")
        raise InputError(f"The gate has since refused canary {canary.number}: {reason}.")
    if canary.state == "withdrawn":
        raise InputError(f"Canary {canary.number} holds a model that a rollback has withdrawn.")
    if canary.state != "waiting":
        raise InputError(
            f"The gate did not compare canary {canary.number} with what is now served, "
            f"so it may be worse. {_RUN_AGAIN}"
        )


def retire_refused_or_withdrawn(canaries: Sequence[Release]) -> None:
    """Hides each refused or withdrawn canary from servers, and the lower ones with it."""
    barred = [each.number for each in canaries if each.state in ("refused", "withdrawn")]
    for canary in canaries:
        if canary.number <= max(barred, default=0) and not canary.path.name.startswith(RETIRED):
            fetch(canary.path).rename(canary.path.with_name(f"{RETIRED}{canary.number}"))


def refusal_file(canary: Release) -> Path:
    """It has the reason, once a later gate has judged the same model and refused it."""
    return extra_asset(canary.path, _REFUSAL_FILE)


def served(history: Sequence[Release]) -> ServedVersion:
    """A number alone is not unique: it is used again if a user deletes a folder."""
    if not history:
        return ServedVersion(version=0, model_id=None)
    return ServedVersion(version=history[-1].number, model_id=history[-1].manifest.model_id)


def as_promoted(canary: Release) -> PromotedCanary:
    """What a version records of the canary that it was."""
    manifest = canary.manifest
    return PromotedCanary(
        canary=canary.number, released_at=manifest.released_at, run_id=manifest.run_id
    )


def promoted_as(canary: Release, history: Sequence[Release]) -> int | None:
    copies = (each.number for each in history if each.manifest.promoted_from == as_promoted(canary))
    return next(copies, None)
