"""What ML Metadata recorded about a run, and deleting the artifacts that no recent run used."""

import glob
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ml_metadata.metadata_store import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd
from more_itertools import take
from tfx.types import Artifact, artifact_utils

from keras_transformer.storage import mirror
from keras_transformer.storage.atomic import remove_folder, remove_unfinished
from keras_transformer.storage.ownership import foreign_files
from keras_transformer.storage.workdir import Workdir
from pipeline.metadata import artifacts_folder, open_store

_RUN = "pipeline_run"
_ENDING = "ending"
_STATES = {mlmd.Execution.COMPLETE: "ran", mlmd.Execution.CACHED: "cached"}


class Execution(NamedTuple):
    state: str  # ran, cached or failed
    seconds: float
    inputs: dict[str, Artifact]
    outputs: dict[str, Artifact]

    @property
    def cached(self) -> bool:
        return self.state == "cached"


class RunHistory:
    def __init__(self, workdir: Workdir, run_id: str) -> None:
        self.run_id = run_id
        self._store = open_store(workdir)

    def executions(self) -> dict[str, Execution]:
        """By component, in the order in which they began. Empty for a run that it does not know."""
        run = self._store.get_context_by_type_and_name(_RUN, self.run_id)
        found = self._store.get_executions_by_context(run.id) if run else []
        return {
            self._context_name(each.id, "node").rpartition(".")[2]: self._read(each)
            for each in sorted(found, key=lambda each: each.id)
        }

    def run_that_made(self, artifact: Artifact) -> str:
        """Every run that takes it from the cache lists it as an output too."""
        events = self._store.get_events_by_artifact_ids([artifact.id])
        return self._context_name(min(event.execution_id for event in events), _RUN)

    def record_ending(self, **facts: object) -> None:
        """What no component knows. A sweep's runs and interrupted ones have none."""
        run = self._store.get_context_by_type_and_name(_RUN, self.run_id)
        run.custom_properties[_ENDING].string_value = json.dumps(facts)
        self._store.put_contexts([run])

    def ending(self) -> dict[str, Any]:
        run = self._store.get_context_by_type_and_name(_RUN, self.run_id)
        return dict(json.loads(run.custom_properties[_ENDING].string_value))

    def _read(self, execution: mlmd.Execution) -> Execution:
        events = self._store.get_events_by_execution_ids([execution.id])
        inputs, outputs = (
            {e.path.steps[0].key: self._artifact(e.artifact_id) for e in events if e.type == side}
            for side in (mlmd.Event.INPUT, mlmd.Event.OUTPUT)
        )
        milliseconds = execution.last_update_time_since_epoch - execution.create_time_since_epoch
        state = _STATES.get(execution.last_known_state, "failed")
        return Execution(state, milliseconds / 1000, inputs, outputs)

    def _context_name(self, execution_id: int, context_type: str) -> str:
        type_id = self._store.get_context_type(context_type).id
        contexts = self._store.get_contexts_by_execution(execution_id)
        return next(str(context.name) for context in contexts if context.type_id == type_id)

    def _artifact(self, artifact_id: int) -> Artifact:
        (artifact,) = self._store.get_artifacts_by_id([artifact_id])
        (artifact_type,) = self._store.get_artifact_types_by_id([artifact.type_id])
        return artifact_utils.deserialize_artifact(artifact_type, artifact)


def relative_artifact_path(uri: str) -> Path:
    """artifacts/component/output/execution, which holds when the work folder is moved or copied."""
    return Path(*Path(uri).parts[-4:])


def artifact_folder(workdir: Workdir, artifact: Artifact) -> Path | None:
    """With its files. None if it was deleted."""
    if mirror.is_copy(folder := _place(workdir, artifact.uri)):
        return mirror.fetch_folder(folder) if is_recorded(folder) else None
    return folder if folder.is_dir() else None


def _place(workdir: Workdir, uri: str) -> Path:
    is_elsewhere = workdir.places.runs or workdir.places.database
    return mirror.local_path(uri) if is_elsewhere else workdir.root / relative_artifact_path(uri)


def last_ended_run(workdir: Workdir) -> str | None:
    runs = _own_runs(open_store(workdir), workdir)
    return next((str(run.name) for run, _ in runs if _ENDING in run.custom_properties), None)


def _own_runs(store: MetadataStore, workdir: Workdir) -> Iterator[tuple[mlmd.Context, set[Path]]]:
    """Newest first, with the folders of all that each made or took from the cache.

    A database may also hold the runs of other pipelines, whose artifacts lie elsewhere.
    """
    own = artifacts_folder(workdir)
    for run in sorted(store.get_contexts_by_type(_RUN), key=lambda run: -run.id):
        folders = {_place(workdir, each.uri) for each in store.get_artifacts_by_context(run.id)}
        if not workdir.places.database or any(own.resolve() in each.parents for each in folders):
            yield run, folders


def record_output_files(execution: Execution) -> None:
    """Notes the files of its outputs, so that pruning can tell those that a user adds."""
    for artifact in () if execution.cached else execution.outputs.values():
        folder = mirror.outline(artifact.uri)
        names = [glob.escape(str(path.relative_to(folder))) for path in folder.rglob("*")]
        mirror.write_file(_listing(folder), json.dumps(names).encode())


def is_recorded(artifact: Path) -> bool:
    """In a bucket this shows it to be whole, since the list is written last and deleted first."""
    return mirror.file_exists(_listing(artifact))


def prune_artifacts(workdir: Workdir, keep_runs: int) -> None:
    """Each goes whole or stays whole: TFX's cache takes any artifact whose folder is there."""
    store, artifacts = open_store(workdir), mirror.outline(artifacts_folder(workdir))
    recent = take(keep_runs, _own_runs(store, workdir))
    used = {folder.resolve() for _, folders in recent for folder in folders}
    # Another machine may be writing those of later executions.
    shared = recent if workdir.places.database else []
    ongoing = {each.id for run, _ in shared for each in store.get_executions_by_context(run.id)}
    for system in artifacts.glob("*/.system"):  # TFX keeps one for each component.
        for folder in system.parent.glob("[!.]*/[0-9]*"):  # output/execution
            remove_unfinished(folder.parent)
            if not folder.name.isdigit() or folder.resolve() in used or int(folder.name) in ongoing:
                continue
            # A failed execution has no list, and nor has one of an earlier release.
            listing = _listing(folder)
            own = json.loads(listing.read_bytes()) if listing.exists() else ["**/*"]
            if folder.is_dir() and not foreign_files(folder, own):
                remove_folder(folder)
                listing.unlink(missing_ok=True)
        for listing in system.glob("*-[0-9]*.json"):  # A bucket has no folder for an empty one.
            folder = system.parent.joinpath(*listing.stem.rsplit("-", 1))
            if not (folder.exists() or folder.resolve() in used):
                listing.unlink()
    mirror.push(artifacts)


def _listing(artifact: Path) -> Path:
    return artifact.parents[1] / ".system" / f"{artifact.parent.name}-{artifact.name}.json"
