import importlib
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from google.protobuf.json_format import ParseDict
from kfp.pipeline_spec import pipeline_spec_pb2

from pipeline.cluster.command import compile_command
from pipeline.runner import STAGES

ROOT = Path(__file__).parents[3]


@pytest.fixture
def compile_with(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = ["--config", "multi30k_best", "--image", "translator:1", "--workdir", "/gcs/b/run"]
    return lambda *options: CliRunner().invoke(compile_command, [*usual, *options])


def test_the_spec_parses_and_holds_every_component_uncached(compile_with):
    tokenize_options = 'pipeline.component_beam_options.Tokenize=["--direct_num_workers=2"]'
    options = "--data", "gs://bucket/corpus", "--set", tokenize_options
    assert (
        compile_with(*options, "--volume", "claim", "/shared", "--workdir", "/shared/a").exit_code
        == 0
    )

    written, platform = yaml.safe_load_all(Path("pipeline.yaml").read_text())
    spec = ParseDict(written, pipeline_spec_pb2.PipelineSpec())
    deployment = ParseDict(written["deploymentSpec"], pipeline_spec_pb2.PipelineDeploymentConfig())
    tasks = spec.root.dag.tasks
    optional = "text", "reverse", "translate", "teacher", "distil", "base model", "score", "model"
    assert (spec.pipeline_info.name, set(tasks)) == (
        "multi30k-best",
        {component for component, stage in STAGES.items() if stage not in optional},
    )
    assert not any(task.caching_options.enable_cache for task in tasks.values())
    assert {"BleuEvaluator", "ServingValidator"} < set(tasks["Pusher"].dependent_tasks)
    assert "CorpusGate" in tasks["Vocabulary"].dependent_tasks
    assert (
        deployment.executors[spec.components["Tokenize"].executor_label].container.args[-1]
        == "--direct_num_workers=2"
    )
    mounts = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    for label, executor in deployment.executors.items():
        assert executor.container.image == "translator:1"
        assert importlib.import_module(executor.container.command[-1]).step
        assert mounts[label]["pvcMount"] == [{"constant": "claim", "mountPath": "/shared"}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--workdir", "gs://bucket/run"], "set pipeline.root and release.directory"),
        (["--workdir", "/runs", "--set", "pipeline.root=gs://b/r"], "mounts gs://BUCKET at /gcs"),
        (["--resources", "Trainee", "cpu=1"], "and not 'Trainee'"),
        (["--resources", "Trainer", "gpu=1"], "There is no setting gpu"),
        (["--resources", "Pusher", "gpus=1"], "only a Trainer uses any"),
        (["--volume", "claim", "shared"], "give a claim, and a full path"),
        (["--volume", "a", "/gcs", "--volume", "b", "/gcs"], "a full path of its own"),
        (["--volume", "claim", "/other"], "must be on a --volume"),
        (["--workdir", "/tmp/run"], "must be on a --volume"),
        (["--data", "corpus"], "data.dir = corpus must be a full path"),
        (["--set", "gate.sets.news.path=news"], "gate.sets.news.path = news must be"),
        (["--set", "decode.glossary.a={{$.b}}"], "would read as a placeholder"),
    ],
)
def test_what_a_container_could_not_use_is_refused(compile_with, options, message):
    result = compile_with(*options)
    assert (result.exit_code, message in result.output) == (2, True), result.output
    assert not Path("pipeline.yaml").exists()


def test_the_image_gets_every_package():
    copied = re.findall(r"^COPY (\w+) \1$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    packages = {path.parent.name for path in ROOT.glob("*/py.typed")}
    assert set(copied) == packages | {"requirements"}


def test_a_step_gets_its_resources_and_a_bucket_needs_no_volume(compile_with, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    monkeypatch.setattr("keras_transformer.storage.object_store._store", None)  # None is asked.
    places = "--set=pipeline.root=s3://b/runs", "--set=release.directory=s3://b/models"
    resources = "--resources", "Trainer", "cpu=8,memory=32,gpus=2"
    result = compile_with(*places, *resources, "--workdir=/runs/a")
    assert result.exit_code == 0, result.output

    text = Path("pipeline.yaml").read_text()
    executors = yaml.safe_load(text)["deploymentSpec"]
    deployment = ParseDict(executors, pipeline_spec_pb2.PipelineDeploymentConfig())
    asked = {name: each.container.resources for name, each in deployment.executors.items()}
    (trainer,) = (each for each in asked.values() if each.ByteSize())
    assert (trainer.cpu_limit, trainer.resource_memory_request) == (8, "32G")
    assert (trainer.accelerator.type, trainer.accelerator.count) == ("nvidia.com/gpu", 2)
    assert trainer == asked["Trainer_executor"]
    assert ("s3://b/runs" in text, "bucket-copies" in text, "hunter2" in text) == (
        True,
        False,
        False,
    )
