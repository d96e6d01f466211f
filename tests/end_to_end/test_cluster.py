"""Runs the compiled spec: this file plays the platform, and a process plays each container."""

import graphlib
import json
import os

import yaml

from processes import Command
from serving.manifest import read_manifest

BUCKET = "gs://bucket/"


def container(arguments):
    from pipeline.cluster import step

    step.MOUNTS = {"gs://": os.environ["GCS_MOUNT"]}
    step.step(arguments)


def executor_input(name, spec, finished, output_file):
    task, component = spec["root"]["dag"]["tasks"][name], spec["components"][name]
    parameters = {
        key: value["runtimeValue"]["constant"]
        for key, value in task["inputs"]["parameters"].items()
    }
    producers = {
        key: value["taskOutputArtifact"]
        for key, value in task["inputs"].get("artifacts", {}).items()
    }
    inputs = {
        key: {"artifacts": [finished[each["producerTask"]][each["outputArtifactKey"]]]}
        for key, each in producers.items()
    }
    outputs = {
        key: {
            "artifacts": [
                {
                    "name": f"{name}/{key}",
                    "type": each["artifactType"],
                    "uri": f"{BUCKET}{name}/{key}",
                }
            ]
        }
        for key, each in component["outputDefinitions"]["artifacts"].items()
    }
    logs = {"type": {"schemaTitle": "system.Artifact"}, "uri": f"{BUCKET}{name}/executor-logs"}
    outputs["executor-logs"] = {"artifacts": [logs]}  # As Kubeflow does.
    return {
        "inputs": {"parameterValues": parameters, "artifacts": inputs},
        "outputs": {"artifacts": outputs, "outputFile": str(output_file)},
    }


def run_spec(spec, folder):
    tasks, finished = spec["root"]["dag"]["tasks"], {}
    order = {name: task.get("dependentTasks", []) for name, task in tasks.items()}
    for name in graphlib.TopologicalSorter(order).static_order():
        output_file = folder / name / "executor_output.json"
        given = executor_input(name, spec, finished, output_file)
        invocation = json.dumps(given).replace("{{$.pipeline_job_uuid}}", "the-run")
        executor = spec["deploymentSpec"]["executors"][spec["components"][name]["executorLabel"]]
        Command(
            *(invocation if word == "{{$}}" else word for word in executor["container"]["args"]),
            entry="test_cluster:container",
            environment={"GCS_MOUNT": f"{folder}/gcs/"},
        ).succeed()
        reported = json.loads(output_file.read_bytes())["artifacts"]
        finished[name] = {
            key: given["outputs"]["artifacts"][key]["artifacts"][0] | channel["artifacts"][0]
            for key, channel in reported.items()
        }
        for artifact in finished[name].values():  # Kubeflow changes the shape of a list.
            assert not any(isinstance(value, list) for value in artifact["metadata"].values())
    return finished


def test_the_steps_of_the_spec_release_what_a_local_run_does(
    small, serving_workdir, plain_release, tmp_path
):
    file = tmp_path / "pipeline.yaml"
    options = "--image", "image", "--workdir", serving_workdir.root, "--output", file
    Command("compile", *small, *options, "--volume", "claim", tmp_path).succeed()

    spec, _ = yaml.safe_load_all(file.read_text())
    finished = run_spec(spec, tmp_path)

    assert finished["Exporter"]["saved_model"]["uri"] == f"{BUCKET}Exporter/saved_model"
    ours, plain = map(read_manifest, (serving_workdir.versions / "2", plain_release))
    for field in ("model_id", "data_checksums", "config"):
        assert ours[field] == plain[field]
    assert ours["scores"]["bleu"] == plain["scores"]["bleu"]
    assert (ours["scores"]["served"]["version"], ours["run_id"]) == (1, "the-run")

    again = run_spec(spec, tmp_path / "again")
    assert again["BleuEvaluator"]["blessing"]["metadata"]["released_as"] == 2
    assert again["Pusher"]["pushed_model"]["metadata"]["pushed"] == 0
