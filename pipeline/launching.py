"""Launches one component. If its artifacts lie in a bucket, it works on local copies of them."""

import copy
from typing import Any

import attr
from tfx.dsl.io import filesystem_registry
from tfx.dsl.io.plugins.local import LocalFilesystem
from tfx.orchestration.local import runner_utils
from tfx.orchestration.portable import data_types, launcher
from tfx.proto.orchestration import execution_result_pb2, pipeline_pb2

from keras_transformer.storage import mirror
from keras_transformer.storage.object_store import SCHEMES
from keras_transformer.storage.workdir import Workdir
from pipeline.history import is_recorded
from pipeline.metadata import Connection


def launch(
    node: pipeline_pb2.PipelineNode, pipeline: pipeline_pb2.Pipeline, workdir: Workdir
) -> None:
    operators = {}
    if mirror.is_copy(workdir.runs):
        # Ahead of TensorFlow's, which lacks s3://, and would need credentials of its own for gs://.
        filesystem_registry.DEFAULT_FILESYSTEM_REGISTRY.register(_Copies, priority=0)
        operators = {
            spec: type(operator.__name__, (_OnCopies, operator), {})
            for spec, operator in launcher.DEFAULT_EXECUTOR_OPERATORS.items()
        }
    deployment, name = runner_utils.extract_local_deployment_config(pipeline), node.node_info.id
    launcher.Launcher(
        pipeline_node=node,
        mlmd_connection=Connection(workdir),
        pipeline_info=pipeline.pipeline_info,
        pipeline_runtime_spec=pipeline.runtime_spec,
        executor_spec=runner_utils.extract_executor_spec(deployment, name),
        custom_driver_spec=runner_utils.extract_custom_driver_spec(deployment, name),
        custom_executor_operators=operators,
    ).launch()


class _OnCopies:
    """Gives an executor paths, while ML Metadata keeps addresses that hold on any machine."""

    def run_executor(self, given: data_types.ExecutionInfo) -> execution_result_pb2.ExecutorOutput:
        places = "execution_output_uri", "stateful_working_dir", "tmp_dir"
        local = attr.evolve(
            given,
            input_dict=_with_paths(given.input_dict),
            output_dict=_with_paths(given.output_dict),
            **{name: str(mirror.local_path(getattr(given, name))) for name in places},
        )
        for artifact in (each for channel in given.input_dict.values() for each in channel):
            path = mirror.local_path(artifact.uri)
            _ = mirror.fetch(path) if path.exists() else mirror.fetch_folder(path)
        output = super().run_executor(local)  # type: ignore[misc]
        for channel in output.output_artifacts.values():
            for artifact in channel.artifacts:
                artifact.uri = mirror.location_of(artifact.uri)
        for artifact in (each for channel in given.output_dict.values() for each in channel):
            mirror.push(mirror.local_path(artifact.uri).parent)
        return output


def _with_paths(artifacts: dict[str, list[Any]]) -> dict[str, list[Any]]:
    copies = copy.deepcopy(artifacts)
    for artifact in (each for channel in copies.values() for each in channel):
        artifact.uri = str(mirror.local_path(artifact.uri))
    return copies


def _on_copy(name: str) -> Any:
    def method(address: str, *arguments: Any, **keywords: Any) -> Any:
        return getattr(LocalFilesystem, name)(
            str(mirror.local_path(address)), *arguments, **keywords
        )

    return staticmethod(method)


class _Copies(LocalFilesystem):
    """What TFX's launcher does with an address. It only makes and removes folders."""

    SUPPORTED_SCHEMES = [f"{scheme}://" for scheme in SCHEMES]  # noqa: RUF012 (TFX's own form)
    open, isdir, makedirs, remove, rmtree = map(
        _on_copy, ("open", "isdir", "makedirs", "remove", "rmtree")
    )

    @staticmethod
    def exists(address: str) -> bool:
        """By this, TFX's cache decides whether an artifact is still there."""
        path = mirror.local_path(address)
        return path.exists() or is_recorded(path)
