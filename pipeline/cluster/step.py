"""What each container runs: TFX's own entry point, with artifacts as paths in place of URIs."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from keras_transformer.cli.options import Command
from keras_transformer.cli.process import prepare_process

# Where Vertex AI mounts a bucket, and where Kubeflow's launcher copies artifacts from and to.
MOUNTS = {"gs://": "/gcs/", "s3://": "/s3/", "minio://": "/minio/"}
KUBEFLOW_LOGS = "executor-logs"  # An output that it adds to every step, and writes itself.


@click.command(cls=Command, context_settings={"ignore_unknown_options": True})
@click.option("--executor_class_path", "executor", required=True)
@click.option("--json_serialized_invocation_args", "invocation_json", required=True)
@click.option("--json_serialized_inputs_spec_args", "inputs_spec", required=True)
@click.option("--code_folder", help="Where the module of pipeline.customize is, unless installed.")
@click.argument("beam_options", nargs=-1, type=click.UNPROCESSED)
def step(
    executor: str,
    invocation_json: str,
    inputs_spec: str,
    code_folder: str | None,
    beam_options: tuple[str, ...],
) -> None:
    prepare_process()
    sys.path += [code_folder] if code_folder else []
    from tfx.orchestration.kubeflow.v2.container import kubeflow_v2_run_executor

    invocation = json.loads(invocation_json)
    outputs = invocation["outputs"]
    outputs.get("artifacts", {}).pop(KUBEFLOW_LOGS, None)
    # Kubeflow passes an input with an empty type, from which TFX cannot tell its class.
    for name, declared in json.loads(inputs_spec).get("artifacts", {}).items():
        for artifact in invocation["inputs"]["artifacts"][name]["artifacts"]:
            artifact["type"] = declared["artifactType"]
    outputs["outputFile"] = _moved(outputs["outputFile"], MOUNTS)  # Vertex AI's is in a bucket.
    for side in (invocation.get("inputs", {}), outputs):
        _relocate(side, MOUNTS)
    for artifact in _artifacts(outputs):
        Path(artifact["uri"]).mkdir(parents=True, exist_ok=True)

    arguments = argparse.Namespace(
        executor_class_path=executor,
        json_serialized_invocation_args=json.dumps(invocation),
        json_serialized_inputs_spec_args=inputs_spec,
    )
    kubeflow_v2_run_executor.main((arguments, list(beam_options)))

    report_file = Path(outputs["outputFile"])
    report = json.loads(report_file.read_bytes())
    _relocate(report, {path: scheme for scheme, path in MOUNTS.items()})
    report_file.write_text(json.dumps(report))


def _artifacts(side: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for channel in side.get("artifacts", {}).values():
        yield from channel["artifacts"]


def _relocate(side: dict[str, Any], prefixes: Mapping[str, str]) -> None:
    for artifact in _artifacts(side):
        artifact["uri"] = _moved(artifact["uri"], prefixes)


def _moved(location: str, prefixes: Mapping[str, str]) -> str:
    for old, new in prefixes.items():
        if location.startswith(old):
            return new + location.removeprefix(old)
    return location


if __name__ == "__main__":
    step()
