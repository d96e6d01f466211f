"""A team's own steps, a model from a notebook, and TFX's command line in other hands."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import ml_metadata
import pytest
import yaml
from test_cluster import Kubeflow, run_spec
from tfx.orchestration.metadata import sqlite_metadata_connection_config

import keras_transformer as kt
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.versions import list_versions
from keras_transformer.storage.workdir import Workdir
from keras_transformer.training.tensorboard_runs import read_scalars
from processes import Command

ROOT = Path(__file__).parents[2]
STOCK_TFX = sys.executable, "-c", "from tfx.tools.cli.cli_main import cli_group; cli_group()"
OUR_TFX = (Path(sys.executable).with_name("tfx"),)


@pytest.fixture
def checks(tmp_path, plain_release):
    """The worked example, with a word that the small model writes."""
    folder = shutil.copytree(ROOT / "docs/examples/required_words", tmp_path / "example")
    word = kt.Translator.from_export(plain_release).translate(["A dog."])[0].split()[0]

    def require(key):
        (folder / "sentences.toml").write_text(
            f'[[sentences]]\nsource = "A dog."\n{key} = ["{word}"]'
        )
        return "--set", f"pipeline.customize={folder}/checks:customize"

    return require


def test_the_examples_check_decides_a_release(small, corpus, checks, plain_release, tmp_path):
    workdir = Workdir(tmp_path / "work")
    command = "release", *small, "--model", plain_release, "--workdir", workdir.root
    status, output = Command(*command, *checks("must_not")).wait()
    assert (status, list_versions(workdir.versions)) == (3, {}), output
    assert "Refused: RequiredWords did not bless the model" in output
    assert "RequiredWords did not bless" in workdir.report.read_text()
    assert "Released version 1" in Command(*command, *checks("must")).succeed()

    status, output = Command(*command, *checks("must_not")).wait()  # Of the served model.
    assert (status, "Version 1 stays served" in output) == (3, True), output
    assert "<h1>Refused</h1>" in workdir.report.read_text()
    assert "`release` took it from" in Command("versions", "--model", workdir.root).succeed()
    (seen := tmp_path / "seen.tsv").write_text("\n".join(map("\t".join, list(corpus.train)[:200])))
    status, output = Command(*command, f"--set=data.validation={seen}").wait()
    assert (status, "so they cannot judge it" in output) == (2, True), output

    manifest, original = read_manifest(workdir.versions / "1"), read_manifest(plain_release)
    assert (manifest.model_id, manifest.scores) == (original.model_id, original.scores)
    assert (manifest.released_from, manifest.data_checksums) == (str(plain_release), {})
    assert manifest.gate_checksums == original.data_checksums
    assert not {"train", "model", "vocabulary"} & set(manifest.config)
    assert manifest.run_id != original.run_id

    store = ml_metadata.MetadataStore(sqlite_metadata_connection_config(str(workdir.metadata)))
    bleu = manifest.scores.bleu["validation"]
    for comparison, count in ((">", 1), ("<", 0)):
        query = f"custom_properties.validation_bleu.double_value {comparison} {bleu - 0.001:f}"
        options = ml_metadata.ListOptions(filter_query=f"type = 'PushedModel' AND {query}")
        assert len(store.get_artifacts(list_options=options)) == count


def test_a_compiled_pipeline_waits_for_the_check_too(small, checks, tmp_path):
    file, workdir = tmp_path / "pipeline.yaml", Workdir(tmp_path / "work")
    options = "--image", "image", "--workdir", workdir.root, "--output", file
    Command("compile", *small, *options, *checks("must_not"), "--volume", "c", tmp_path).succeed()
    finished = run_spec(next(yaml.safe_load_all(file.read_text())), Kubeflow(tmp_path))
    blessed = {
        name: finished[name]["blessing"]["metadata"]["blessed"]
        for name in ("BleuEvaluator", "ServingValidator", "RequiredWords")
    }
    assert blessed == {"BleuEvaluator": 1, "ServingValidator": 1, "RequiredWords": 0}
    assert not list_versions(workdir.versions)


def test_a_subclass_is_judged_and_released(small, tokenizer, tmp_path):
    class Scaled(kt.Transformer):
        def build(self, inputs_shape=None):
            if not self.built:
                self.scale = keras.layers.LayerNormalization()
                self.scale.build((None, None, self.config.d_model))
            super().build(inputs_shape)

        def encode(self, source, training=False):
            return self.scale(super().encode(source, training))

    sizes = {"layers": 1, "d_model": 16, "d_ff": 16}
    model = Scaled(kt.TransformerConfig.preset("tiny", vocabulary_size=400, **sizes))
    kt.Translator(model, tokenizer, beam_size=1, max_extra_tokens=2).export(tmp_path / "model")
    command = "release", *small, "--model", tmp_path / "model", "--workdir", tmp_path / "work"

    status, output = Command(*command, "--set", "gate.min_bleu=50").wait()
    assert (status, "is under gate.min_bleu" in output) == (3, True), output
    assert "Released version 1" in Command(*command).succeed()
    assert str(read_manifest(Workdir(tmp_path / "work").versions / "1").language_pair) == "en-de"
    assert "BLEU by sentence length" in (tmp_path / "work/report.html").read_text()


def test_tensorboard_has_the_gates_scores(plain_release):
    (board,) = (plain_release.parents[2] / "tensorboard").iterdir()
    gate, scores = read_scalars(board / "gate"), read_manifest(plain_release).scores
    assert gate["bleu"] == gate["gate/validation_bleu"]
    assert gate["chrf"] == {60: pytest.approx(scores.chrf["validation"])}
    assert gate["gate/released"] == {60: 1}


def test_the_components_take_csv_example_gens_examples(corpus, tmp_path):
    """This is the pipeline that docs/reference/components.md shows."""
    page = (ROOT / "docs/reference/components.md").read_text()
    code = page.partition("```python\n")[2].partition("```")[0]
    lenient = code.replace('"min_bleu": 20', '"max_fault_rise": 1')
    (tmp_path / "own.py").write_text(lenient.replace("max_steps=200", "max_steps=20"))
    (tmp_path / "csv").mkdir()
    rows = [f'"{source}","{target}"\n' for source, target in list(corpus.train)[:300]]
    (tmp_path / "csv/pairs.csv").write_text("".join(["source,target\n", *rows]))
    done = subprocess.run([sys.executable, "own.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    (version,) = list_versions(Workdir(tmp_path / "runs/own").versions).values()
    assert set(read_manifest(version).scores.bleu) == {"validation"}


def tfx(program, *words, cwd, **environment):
    inherited = {key: value for key, value in os.environ.items() if key != "PYTHONSAFEPATH"}
    return subprocess.run(
        [*program, *words], cwd=cwd, env=inherited | environment, capture_output=True, text=True
    )


def test_a_registered_pipeline_remembers_its_config(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "ru.toml").write_text('extends = "demo"')
    home, runner = {"HOME": str(tmp_path)}, ROOT / "pipeline/local_runner.py"
    create = "pipeline", "create", "--engine=local", f"--pipeline_path={runner}"
    done = tfx(STOCK_TFX, *create, cwd=project, KERAS_TRANSFORMER_CONFIG="ru.toml", **home)
    assert '"ru" created' in done.stdout, done.stderr

    (project / "ru.toml").write_text("typo = 1")  # So that the run ends at once.
    run = "run", "create", "--engine=local", "--pipeline_name=ru"
    assert f"{project}/ru.toml, line 1" in tfx(OUR_TFX, *run, cwd=tmp_path, **home).stderr


def test_a_runtime_parameter_is_a_setting_or_is_refused(tmp_path):
    parameter = "--runtime_parameter", "train.max_steps=-1"
    for pipeline, message in (
        (f"--pipeline_path={ROOT}/pipeline", "train.max_steps=-1: "),
        ("--pipeline_name=demo", "--runtime_parameter needs --pipeline_path"),
    ):
        done = tfx(OUR_TFX, "run", "create", pipeline, *parameter, cwd=tmp_path)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_another_projects_pipeline_gets_its_own_packages(tmp_path):
    for package in ("pipeline", "components"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text(f"print('their {package}')")
    (tmp_path / "local_runner.py").write_text("import components, pipeline")
    for command in (("run", "create"), ("pipeline", "compile", "--engine=local")):
        done = tfx(OUR_TFX, *command, "--pipeline_path=local_runner.py", cwd=tmp_path)
        assert "their components\ntheir pipeline" in done.stdout, done.stderr
