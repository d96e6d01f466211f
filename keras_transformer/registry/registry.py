"""The one owner of a model's versions, canaries, withdrawals and passed sets."""

import contextlib
import fcntl
import itertools
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from more_itertools import take, unique_everseen
from pydantic import BaseModel, ValidationError

from keras_transformer.errors import InputError, require_format
from keras_transformer.registry import buckets, canaries
from keras_transformer.registry.corpus_records import (
    move_corpus_records,
    prune_corpus_records,
    store_corpus_records,
)
from keras_transformer.registry.integrity import describe_files, find_damage
from keras_transformer.registry.manifest import Manifest, read_manifest, write_manifest
from keras_transformer.registry.passed_sets import (
    PassedSet,
    limit_set_count,
    merge_sets,
    with_results,
)
from keras_transformer.registry.versions import (
    Release,
    canary_folder,
    list_versions,
    read_releases,
    records_folder,
    versions_of,
)
from keras_transformer.registry.withdrawals import (
    Identity,
    Withdrawal,
    after_rollback,
    replay_rollbacks,
)
from keras_transformer.storage import mirror
from keras_transformer.storage.atomic import (
    atomic_folder,
    copy_folder,
    remove_folder,
    remove_unfinished,
    write_atomically,
)
from keras_transformer.storage.ownership import SAVED_MODEL_FILES, foreign_files

FORMAT_VERSION = 1  # Of the records.
# Raises `InputError` if a model does not load. No server would start on it.
LoadCheck = Callable[[Path], object]


class Records(BaseModel):
    """What must outlive the versions' folders, or must not be handed on with a model."""

    format_version: int = FORMAT_VERSION
    withdrawals: list[Withdrawal] = []
    passed_sets: list[PassedSet] = []


class Rollback(NamedTuple):
    version: int  # The new one.
    restored: int
    skipped: list[str]  # What is damaged in the later versions that it passed over.


class Registry:
    """`versions` is the folder that a server watches. Canaries and records lie beside it.

    A release appears whole or not at all, and never replaces another.
    """

    def __init__(self, versions: str | Path) -> None:
        self.versions = versions = buckets.model_path(versions)
        self.canary_folder = canary_folder(versions)
        self._records_file = records_folder(versions) / "records.json"

    def history(self) -> list[Release]:
        """Oldest first, each as served, replaced, withdrawn or broken."""
        releases, withdrawals = self._releases(), self._records().withdrawals

        def state(release: Release) -> str:
            if release.damage:
                return "broken"
            if release is releases[-1]:
                return "served"
            return "withdrawn" if _is_withdrawn(release, withdrawals) else "replaced"

        return [release._replace(state=state(release)) for release in releases]

    def canaries(self) -> list[Release]:
        withdrawals = self._records().withdrawals
        return canaries.read_canaries(
            self.canary_folder, self._releases(), lambda each: _is_withdrawn(each, withdrawals)
        )

    def waiting_canary(self, manifest: Manifest) -> Release | None:
        """The canary that `promote` would take, if it is this very export."""
        waiting = (each for each in self.canaries() if each.state == "waiting")
        return next((each for each in waiting if _is_same_export(each, manifest)), None)

    def withdrawal_of(self, manifest: Manifest) -> Withdrawal | None:
        """If several cover it, one of this very model comes first."""
        found = [each for each in self._records().withdrawals if each.covers(Identity.of(manifest))]
        return max(found, key=lambda w: w.identity.model_id == manifest.model_id, default=None)

    def released_as(self, manifest: Manifest) -> int | None:
        """The version that makes it pointless to judge this model.

        The served model counts as new in any other export, and a replaced one once it has a
        CTranslate2 model that it lacked.
        """
        if withdrawal := self.withdrawal_of(manifest):
            return withdrawal.version if withdrawal.identity.model_id == manifest.model_id else None
        whole = (each for each in self.history() if not each.damage)
        same = [each for each in whole if each.manifest.model_id == manifest.model_id]
        if same and same[-1].state == "served":
            same = [each for each in same if _is_same_export(each, manifest)]
        elif manifest.ctranslate2:
            same = [each for each in same if each.manifest.ctranslate2 == manifest.ctranslate2]
        return same[-1].number if same else None

    def passed_sets(self, init_from: str | None = None) -> list[PassedSet]:
        """With the results that set a floor: this folder's, and those that a base model brings."""
        records = self._records()
        sets = merge_sets([*self._inherited_sets(init_from), *records.passed_sets])
        return with_results(
            sets,
            lambda result: (
                result.version and not any(w.covers(result.identity) for w in records.withdrawals)
            ),
        )

    def set_names(self, init_from: str | None = None) -> list[str]:
        """Also of the sets that set no floor at present."""
        sets = [*self._inherited_sets(init_from), *self._records().passed_sets]
        return [each.name for each in merge_sets(sets)]

    def release(
        self,
        model: Path,
        replacing: int,
        /,
        *corpus_records: Path,
        canary: bool = False,
        passed: Sequence[PassedSet] = (),
        retired: Collection[str] = (),
        **fields: object,
    ) -> Path:
        """Publishes a model that the gate has compared with version `replacing`, or with 0: none.

        `corpus_records` go beside it, `passed` are sets to remember, and `fields` go into its
        manifest.
        """
        with self._changing() as records:
            history = self._releases()
            if (served := canaries.served(history)).version != replacing:
                raise InputError(
                    f"Another version appeared in {self.versions} during this run, so the gate "
                    "compared with a model that is no longer served. "
                    "Run again: training comes from the cache."
                )
            destination = self.versions / str(replacing + 1)
            if canary:
                number = max(canaries.list_canaries(self.canary_folder), default=0) + 1
                destination = self.canary_folder / str(number)
                fields["compared_with"] = served.stored()
            # What still has no version is from a canary that can no longer be promoted.
            earlier = with_results(records.passed_sets, lambda result: result.version)
            records.passed_sets = limit_set_count(merge_sets([*earlier, *passed]), retired)
            self._publish(model, destination, records, corpus_records, fields)
        return destination

    def rollback(self, to: int | None, check: LoadCheck) -> Rollback:
        """Publishes a version again under the next number.

        By default it is the latest sound one from before the served model that is not withdrawn.
        """
        with self._changing() as records:
            history, damage = self.history(), []
            for restored in _restorable(history) if to is None else [self._named(to, history)]:
                if not (cause := find_damage(restored.path)):
                    break
                damage.append(cause)
            else:
                none = f"{self.versions} has no model from before the one that is served"
                raise InputError(damage[0] if damage else f"{none}, other than withdrawn ones.")
            check(restored.path)
            records.withdrawals = after_rollback(records.withdrawals, restored, history)
            version = history[-1].number + 1
            fields = {"restored_from": restored.number}
            self._publish(restored.path, self.versions / str(version), records, (), fields)
        return Rollback(version, restored.number, damage)

    def promote(self, check: LoadCheck) -> tuple[int, Release]:
        """Publishes the waiting canary as the next version. Gives that, and the canary."""
        with self._changing() as records:
            history, listed = self._releases(), self.canaries()
            canaries.require_waiting(self.canary_folder, listed, history)
            if damage := find_damage((canary := listed[-1]).path):
                raise InputError(damage)
            check(canary.path)
            version = canaries.served(history).version + 1
            fields = {"promoted_from": canaries.as_promoted(canary).stored()}
            self._publish(canary.path, self.versions / str(version), records, (), fields)
        return version, canary

    def refuse_canary(self, manifest: Manifest, reason: str) -> None:
        """A later gate has refused this export, so as a canary it must stop answering."""
        with self._changing():
            for canary in self.canaries():
                if canary.state != "promoted" and _is_same_export(canary, manifest):
                    write_atomically(canaries.refusal_file(canary), reason.encode())

    def prune(self, keep: int) -> list[Path]:
        """Deletes all but `keep` versions, and all canaries but the last. Gives their folders.

        The served version stays, and then those that a rollback could restore, newest first.
        Those that are not wholly ours stay too.
        """
        with self._changing():
            history = self.history()
            if history and (damage := find_damage(history[-1].path)):
                raise InputError(f"The served version is broken: {damage} Roll back first.")
            sound = (each for each in _restorable(history) if not find_damage(each.path))
            ranked = itertools.chain(history[-1:], sound, reversed(history))
            kept = take(keep, unique_everseen(each.number for each in ranked))
            unwanted = [each for each in history if each.number not in kept] + self.canaries()[:-1]
            folders = [each.path for each in unwanted if not why_not_ours(each)]
            for folder in folders:
                remove_folder(folder)
            prune_corpus_records(self.versions, [*self._releases(), *self.canaries()])
        return folders

    def tidy(self) -> None:
        """Finishes what a killed command left, and records an earlier release's rollbacks."""
        with self._changing():
            pass

    @contextlib.contextmanager
    def _changing(self) -> Iterator[Records]:
        """One process at a time changes a folder. In a bucket, one that comes second is refused."""
        in_bucket = mirror.is_copy(self.versions)
        with buckets.changing(self.versions) if in_bucket else self._locked():
            for folder in (self.versions, self.canary_folder, self._records_file.parent):
                remove_unfinished(folder)
            yield self._settle()
            self._settle()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """The system lets go of the lock however the process ends."""
        self._records_file.parent.mkdir(parents=True, exist_ok=True)
        lock = os.open(self._records_file.parent, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        finally:
            os.close(lock)

    def _settle(self) -> Records:
        records = self._records(reads_weights=True)
        self._store(records)
        for release in (*self._releases(), *self.canaries()):
            move_corpus_records(self.versions, release)
        canaries.retire_refused_or_withdrawn(self.canaries())
        return records

    def _publish(
        self,
        model: Path,
        destination: Path,
        records: Records,
        corpus_records: Sequence[Path],
        fields: Mapping[str, object],
    ) -> None:
        with atomic_folder(destination) as folder:
            copy_folder(model, folder)
            now = datetime.now(timezone.utc).isoformat(timespec="seconds")
            write_manifest(folder, **fields, **describe_files(folder), released_at=now)
            # Before the rename, so that a kill can lose the release and never its records.
            store_corpus_records(self.versions, read_manifest(folder), corpus_records)
            self._store(records)

    def _named(self, version: int, history: Sequence[Release]) -> Release:
        releases = {each.number: each for each in history}
        if version not in releases:
            listed = ", ".join(map(str, releases))
            raise InputError(f"{self.versions} has no version {version}. It has {listed}.")
        if version == max(releases):
            raise InputError(f"Version {version} is the one that is served.")
        return releases[version]

    def _inherited_sets(self, init_from: str | None) -> list[PassedSet]:
        """Those that the base model had to pass, if it is a release of another folder."""
        if not (init_from and Path(init_from).name.isdigit()):
            return []
        base = buckets.model_path(init_from)
        theirs = Registry(versions_of(base))
        if theirs.versions.resolve() == self.versions.resolve():
            return []
        is_canary, compared_with = (
            theirs.versions.name != base.parent.name,
            read_manifest(base).compared_with,
        )
        last = compared_with.version if is_canary and compared_with else int(base.name)
        sets = with_results(
            theirs.passed_sets(),
            lambda result: result.is_inherited or (result.version or 0) <= last,
        )
        for result in (result for each in sets for result in each.results):
            result.is_inherited = True
        return sets

    def _releases(self) -> list[Release]:
        return read_releases(list_versions(self.versions))

    def _records(self, reads_weights: bool = False) -> Records:
        releases = self._releases()
        if not self._records_file.exists():
            return Records(withdrawals=replay_rollbacks(releases, reads_weights))
        try:
            records = Records.model_validate_json(self._records_file.read_bytes())
        except ValidationError:
            raise InputError(
                f"{self._records_file} is damaged. Restore it from a backup. Deleting it forgets "
                "the sets that versions passed, and the withdrawals of deleted versions."
            ) from None
        require_format(records.format_version, FORMAT_VERSION, self._records_file)
        numbers = {Identity.of(each.manifest): each.number for each in reversed(releases)}
        for result in (result for each in records.passed_sets for result in each.results):
            result.version = result.version or numbers.get(result.identity)
        return records

    def _store(self, records: Records) -> None:
        content, path = records.model_dump_json().encode(), self._records_file
        stored = path.read_bytes() if path.exists() else Records().model_dump_json().encode()
        if content != stored:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)


def why_not_ours(release: Release) -> str:
    """Empty if the registry wrote all of it."""
    if not release.manifest.released_at:
        return "has no record of a release here"
    foreign = foreign_files(release.path, SAVED_MODEL_FILES)
    return f"holds {foreign[0].relative_to(release.path)}, which no run wrote" if foreign else ""


def _is_withdrawn(release: Release, withdrawals: Sequence[Withdrawal]) -> bool:
    return any(each.covers(Identity.of_release(release)) for each in withdrawals)


def _is_same_export(release: Release, manifest: Manifest) -> bool:
    return Identity.of_release(release).difference(Identity.of(manifest)) is None


def _restorable(history: Sequence[Release]) -> list[Release]:
    """Newest first. They may be damaged."""
    standing = (each for each in reversed(history) if each.state in ("replaced", "broken"))
    return [each for each in standing if each.original < history[-1].original]
