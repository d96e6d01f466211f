"""What rollbacks have taken back. It is known by its weights, and outlives its folder."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict

from keras_transformer.registry.integrity import read_weights_id
from keras_transformer.registry.manifest import Manifest
from keras_transformer.registry.versions import Release

Scope = Literal["weights", "settings", "export"]


class Identity(BaseModel):
    """From the widest sense of "the same model" to the narrowest."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    weights_id: str | None
    model_id: str | None  # The weights with their vocabulary and `[decode]`.
    graph_version: int | None = None
    ctranslate2: str | None

    @classmethod
    def of(cls, manifest: Manifest) -> "Identity":
        return cls(**manifest.model_dump(include=set(cls.model_fields)))

    @classmethod
    def of_release(cls, release: Release, reads_weights: bool = False) -> "Identity":
        """With `reads_weights`, it is complete even if the manifest is not, but that is slow."""
        stated = cls.of(release.manifest)
        weights = stated.weights_id or (read_weights_id(release.path) if reads_weights else None)
        model = stated.model_id or f"version {release.original}"
        return stated.model_copy(update={"weights_id": weights, "model_id": model})

    def difference(self, other: "Identity") -> Scope | None:
        """The widest sense in which the two differ."""
        if self.model_id != other.model_id:
            same_weights = self.weights_id and self.weights_id == other.weights_id
            return "settings" if same_weights else "weights"
        is_same = (self.graph_version, self.ctranslate2) == (other.graph_version, other.ctranslate2)
        return None if is_same else "export"


class Withdrawal(BaseModel):
    version: int
    identity: Identity
    scope: Scope  # How it differed from the model that was restored. No more is withdrawn.

    def covers(self, other: Identity) -> bool:
        covered = {
            "weights": (None, "export", "settings"),
            "settings": (None, "export"),
            "export": (None,),
        }
        return self.identity.difference(other) in covered[self.scope]


def after_rollback(
    before: Sequence[Withdrawal],
    restored: Release,
    history: Sequence[Release],
    reads_weights: bool = True,
) -> list[Withdrawal]:
    """It withdraws every model that came after the restored one, and no longer that one."""
    kept = Identity.of_release(restored, reads_weights)
    identities = {each.number: Identity.of_release(each, reads_weights) for each in history}
    standing = [each for each in before if not each.covers(kept)]

    def withdraw(version: int, identity: Identity) -> None:
        scope = identity.difference(kept)
        if scope and all(each.identity != identity for each in standing):
            standing.append(Withdrawal(version=version, identity=identity, scope=scope))

    for withdrawal in before:
        withdraw(withdrawal.version, withdrawal.identity)
    for release in history:
        if release.original > restored.original:
            withdraw(release.number, identities[release.number])
    # An earlier version with those weights is named too, so that listing need not read weights.
    for number, identity in identities.items():
        if any(each.covers(identity) for each in standing):
            withdraw(number, identity)
    return standing


def replay_rollbacks(history: Sequence[Release], reads_weights: bool) -> list[Withdrawal]:
    """Before format 3, the versions' manifests were the only record."""
    withdrawals: list[Withdrawal] = []
    for index, release in enumerate(history):
        if release.manifest.restored_from:
            withdrawals = after_rollback(withdrawals, release, history[:index], reads_weights)
    return withdrawals
