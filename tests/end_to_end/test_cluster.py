"""Runs the compiled spec: this file plays the platform, and a process plays each container.

Kubeflow is played after its source, in backend/src/v2 of kubeflow/pipelines: metadata/converter.go
for an artifact's properties, and metadata/client.go for its type. Vertex AI's source is closed, so
it is played after TFX's sample of its call, container/testdata/executor_invocation.json.
"""

import graphlib
import json
import os
import shutil
from pathlib import Path

import yaml

from keras_transformer.registry.manifest import read_manifest
from pipeline.cluster.spec import STEP_COMMAND
from processes import Command

BUCKET = "gs://bucket/"


def container(arguments):
    from pipeline.cluster import step

    step.MOUNTS = {"gs://": os.environ["GCS_MOUNT"]}
    step.step(arguments)


class Vertex:
    """Every container has the whole bucket mounted, and writes its report there."""

    def __init__(self, folder):
        self.folder = folder

    def mount(self, name):
        return self.folder / "store"

    def output_file(self, name):
        """As the container is told it, and as this process finds it."""
        address = f"{BUCKET}{name}/executor_output.json"
        return address, self.mount(name) / address.removeprefix("gs://")

    def further_outputs(self, name):
        return {}

    def hand_over(self, artifact, name):
        return artifact

    def keep(self, artifact, name):
        pass


class Kubeflow(Vertex):
    """A launcher copies the files of each artifact into its container, and out again."""

    def mount(self, name):
        return self.folder / "containers" / name

    def output_file(self, name):
        path = self.mount(name) / "kfp_outputs/output_metadata.json"
        return str(path), path

    def further_outputs(self, name):
        logs = {"type": {"schemaTitle": "system.Artifact"}, "uri": f"{BUCKET}{name}/executor-logs"}
        return {"executor-logs": {"artifacts": [logs]}}

    def hand_over(self, artifact, name):
        copy_files(artifact, self.folder / "store", self.mount(name))
        metadata = {key: through_ml_metadata(value) for key, value in artifact["metadata"].items()}
        added = {"display_name": artifact["name"], "store_session_info": "{}"}
        stored = {"name": "7", "uri": artifact["uri"], "metadata": added | metadata}
        return stored | {"type": {"instanceSchema": ""}}

    def keep(self, artifact, name):
        copy_files(artifact, self.mount(name), self.folder / "store")


def through_ml_metadata(value):
    assert value is not None  # It cannot store one.
    if isinstance(value, list | dict):
        return {"list" if isinstance(value, list) else "struct": value}
    return value if isinstance(value, str) else float(value)


def copy_files(artifact, origin, destination):
    """An object store has no empty folders."""
    for path in filter(Path.is_file, (origin / artifact["uri"].removeprefix("gs://")).rglob("*")):
        (copy := destination / path.relative_to(origin)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)


def executor_input(name, spec, finished, platform):
    task, component = spec["root"]["dag"]["tasks"][name], spec["components"][name]
    parameters = {
        key: value["runtimeValue"]["constant"]
        for key, value in task["inputs"]["parameters"].items()
    }
    inputs = {}
    for key, value in task["inputs"].get("artifacts", {}).items():
        origin = value["taskOutputArtifact"]
        artifact = finished[origin["producerTask"]][origin["outputArtifactKey"]]
        inputs[key] = {"artifacts": [platform.hand_over(artifact, name)]}
    outputs = platform.further_outputs(name)
    for key, each in component.get("outputDefinitions", {}).get("artifacts", {}).items():
        artifact = {"name": key, "type": each["artifactType"], "uri": f"{BUCKET}{name}/{key}"}
        outputs[key] = {"artifacts": [artifact]}
    return {
        "inputs": {"parameterValues": parameters, "artifacts": inputs},
        "outputs": {"artifacts": outputs, "outputFile": platform.output_file(name)[0]},
    }


def run_spec(spec, platform):
    tasks, finished = spec["root"]["dag"]["tasks"], {}
    order = {name: task.get("dependentTasks", []) for name, task in tasks.items()}
    for name in graphlib.TopologicalSorter(order).static_order():
        given = executor_input(name, spec, finished, platform)
        invocation = json.dumps(given).replace("{{$.pipeline_job_uuid}}", "the-run")
        executor = spec["deploymentSpec"]["executors"][spec["components"][name]["executorLabel"]]
        words = executor["container"]["command"] + executor["container"]["args"]
        Command(
            *(invocation if word == "{{$}}" else word for word in words[len(STEP_COMMAND) :]),
            entry="test_cluster:container",
            environment={"GCS_MOUNT": f"{platform.mount(name)}/"},
        ).succeed()
        reported = json.loads(platform.output_file(name)[1].read_bytes()).get("artifacts", {})
        finished[name] = {
            key: given["outputs"]["artifacts"][key]["artifacts"][0] | channel["artifacts"][0]
            for key, channel in reported.items()
        }
        for artifact in finished[name].values():
            platform.keep(artifact, name)
    return finished


def test_the_steps_of_the_spec_release_what_a_local_run_does(
    small, serving_workdir, plain_release, tmp_path
):
    file = tmp_path / "pipeline.yaml"
    options = "--image", "image", "--workdir", serving_workdir.root, "--output", file
    Command("compile", *small, *options, "--volume", "claim", tmp_path).succeed()

    spec, _ = yaml.safe_load_all(file.read_text())
    finished = run_spec(spec, Kubeflow(tmp_path))
    assert "RejectList" in finished

    assert finished["Exporter"]["saved_model"]["uri"] == f"{BUCKET}Exporter/saved_model"
    versions = serving_workdir.versions / "2", plain_release
    ours, plain = (read_manifest(version).stored() for version in versions)
    for field in ("model_id", "data_checksums", "config"):
        assert ours[field] == plain[field]
    assert ours["scores"]["bleu"] == plain["scores"]["bleu"]
    assert (ours["scores"]["served"]["version"], ours["run_id"]) == (1, "the-run")

    again = run_spec(spec, Vertex(tmp_path / "again"))
    assert again["BleuEvaluator"]["blessing"]["metadata"]["released_as"] == 2
    assert again["Pusher"]["pushed_model"]["metadata"]["pushed"] == 0
