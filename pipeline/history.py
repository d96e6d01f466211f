"""What ML Metadata recorded about the components of a run."""

from typing import NamedTuple

from ml_metadata.metadata_store import MetadataStore
from ml_metadata.proto import metadata_store_pb2
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.types import Artifact, artifact_utils

from keras_transformer.workdir import Workdir


class Execution(NamedTuple):
    cached: bool
    outputs: dict[str, Artifact]


class RunHistory:
    def __init__(self, workdir: Workdir, pipeline_name: str, run_id: str) -> None:
        self._store = MetadataStore(sqlite_metadata_connection_config(str(workdir.metadata)))
        self._pipeline_name = pipeline_name
        self._run_id = run_id

    def execution(self, component: str) -> Execution:
        in_run = self._executions("pipeline_run", self._run_id)
        of_component = self._executions("node", f"{self._pipeline_name}.{component}")
        (execution_id,) = in_run.keys() & of_component.keys()
        outputs = {
            event.path.steps[0].key: self._artifact(event.artifact_id)
            for event in self._store.get_events_by_execution_ids([execution_id])
            if event.type == metadata_store_pb2.Event.OUTPUT
        }
        state = in_run[execution_id].last_known_state
        return Execution(state == metadata_store_pb2.Execution.CACHED, outputs)

    def recent_artifacts(self, runs: int) -> set[str]:
        """The folders of all that the last runs made, or took from the cache."""
        contexts = sorted(self._store.get_contexts_by_type("pipeline_run"), key=lambda run: run.id)
        used = (self._store.get_artifacts_by_context(run.id) for run in contexts[-runs:])
        return {artifact.uri for artifacts in used for artifact in artifacts}

    def _executions(self, context_type: str, name: str) -> dict[int, metadata_store_pb2.Execution]:
        context = self._store.get_context_by_type_and_name(context_type, name)
        return {found.id: found for found in self._store.get_executions_by_context(context.id)}

    def _artifact(self, artifact_id: int) -> Artifact:
        (artifact,) = self._store.get_artifacts_by_id([artifact_id])
        (artifact_type,) = self._store.get_artifact_types_by_id([artifact.type_id])
        return artifact_utils.deserialize_artifact(artifact_type, artifact)
