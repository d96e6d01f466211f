"""One work folder through its life, by the commands that users type. Each step needs the last."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import keras
import ml_metadata
import pytest
from numpy.testing import assert_allclose
from tfx.orchestration.metadata import sqlite_metadata_connection_config

from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.versions import list_versions
from serving.client import Client

PIPELINE = Path(__file__).parents[2] / "pipeline"
BIN = Path(sys.executable).parent
NEW_DECODING = ("--set", "decode.length_penalty=1", "--set", "gate.max_drop=1")
CTRANSLATE2 = ("--set", "export.ctranslate2=int8")
CANARY = (*NEW_DECODING, *CTRANSLATE2, "--set", "release.canary=true")
UNDERTRAINED = ("--set", "train.max_steps=20", "--set", "gate.min_bleu=0")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def shell(home):
    environment = {
        **os.environ,
        "HOME": str(home),
        "KERAS_TRANSFORMER_CONFIG": "demo",
    }
    environment["PATH"] = f"{BIN}:{environment['PATH']}"

    def shell(*command, status=0, stdin=None):
        result = subprocess.run(
            command, cwd=home, env=environment, input=stdin, capture_output=True, text=True
        )
        assert (result.returncode, result.stderr) == (status, ""), result.stdout
        return result.stdout

    return shell


@pytest.fixture(scope="module")
def workdir(home):
    return home / "runs/demo"


@pytest.fixture(scope="module")
def first_run(shell):
    return shell("tfx", "run", "create", f"--pipeline_path={PIPELINE}/")


@pytest.fixture(scope="module")
def server(first_run, workdir):
    command = [BIN / "keras-transformer", "serve", "--model", workdir, "--port=0", "--rest-port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
        assert process.wait(60) == 0


@pytest.fixture(scope="module")
def worse_run(first_run, shell):
    return shell("tfx", "run", "create", f"--pipeline_path={PIPELINE}", *UNDERTRAINED, status=3)


@pytest.fixture(scope="module")
def canary_run(worse_run, shell):
    return shell("keras-transformer", "run", *CANARY)


def versions(workdir):
    return list_versions(workdir / "serving/translator")


def metadata(workdir):
    connection = sqlite_metadata_connection_config(str(workdir / "metadata.sqlite"))
    return ml_metadata.MetadataStore(connection)


def times_executed(workdir, component):
    store = metadata(workdir)
    node = store.get_context_by_type_and_name("node", f"demo.{component}")
    return sum(
        run.last_known_state == run.COMPLETE for run in store.get_executions_by_context(node.id)
    )


def ask(server, text="Today the old woman helps a small dog."):
    with Client(server) as client:
        return client.translate([text])[0]


def changed_score(server, before):
    deadline = time.monotonic() + 120
    while ask(server).score == before and time.monotonic() < deadline:
        time.sleep(0.2)
    return ask(server).score


def test_the_demo_releases_a_good_model_and_says_little(first_run, workdir):
    assert list(versions(workdir)) == [1]
    bleu = read_manifest(versions(workdir)[1]).scores.bleu
    assert bleu["validation"] > 90
    assert f"BLEU {bleu['validation']:.2f} on validation" in first_run
    assert "keras-transformer serve --model runs/demo" in first_run
    assert re.search(r"train +on (the CPU|\d+ × .*) in \w+\n", first_run)
    assert len(first_run.splitlines()) < 60
    assert "<h1>Released as version 1</h1>" in (workdir / "report.html").read_text()


def test_the_version_answers_over_grpc(server):
    assert ask(server).text == "Heute hilft die alte Frau einem kleinen Hund."


def test_a_paragraph_comes_back_with_its_spans_in_place(server):
    row = ask(server, "The 12345678 has seen the cat. A dog has heard the a@b.org.\n\nwww.x.org")
    # A span has no gender, so its article may be any.
    first, second = r"\w+ 12345678 hat die Katze gesehen", r"Ein Hund hat \w+ a@b\.org gehört"
    assert re.fullmatch(rf"{first}\. {second}\.\n\nwww\.x\.org", row.text)


def test_the_manifest_leads_back_to_the_data_and_the_metadata(first_run, workdir, shell):
    manifest = read_manifest(versions(workdir)[1]).stored()
    checksum = shell("sha256sum", "runs/demo/datasets/demo/train.en").split()[0]
    assert manifest["data_checksums"]["train.en"] == checksum
    assert metadata(workdir).get_context_by_type_and_name("pipeline_run", manifest["run_id"])
    (artifact,) = metadata(workdir).get_artifacts_by_id([manifest["artifact_id"]])
    assert read_manifest(Path(artifact.uri, "Format-Serving")).model_id == manifest["model_id"]


def test_the_gates_bleu_is_that_of_the_sacrebleu_command(first_run, workdir, shell):
    source = (workdir / "datasets/demo/test.en").read_text()
    translations = shell("keras-transformer", "translate", "--model", "runs/demo", stdin=source)
    printed = shell("sacrebleu", workdir / "datasets/demo/test.de", "-w", "4", stdin=translations)
    gate = read_manifest(versions(workdir)[1]).scores.bleu["test"]
    assert json.loads(printed)["score"] == pytest.approx(gate, abs=1e-4)


def test_a_worse_model_is_refused_and_the_old_one_stays(worse_run, workdir, server):
    assert "below the served model's" in worse_run
    assert "Version 1 stays served" in worse_run
    assert [path.name for path in (workdir / "serving/translator").iterdir()] == ["1"]
    assert ask(server).text == "Heute hilft die alte Frau einem kleinen Hund."
    assert (times_executed(workdir, "Tokenize"), times_executed(workdir, "Trainer")) == (1, 2)


def test_train_gives_the_pipelines_model_without_releasing_it(worse_run, workdir, home, shell):
    shell("keras-transformer", "train", "--workdir", "alone", *UNDERTRAINED, *CTRANSLATE2)
    in_pipeline = max(workdir.glob("artifacts/Trainer/model/*"), key=lambda path: int(path.name))
    ours, theirs = (
        keras.saving.load_model(folder / "model.keras").get_weights()
        for folder in (home / "alone/trained", in_pipeline / "Format-Serving")
    )
    for alone, piped in zip(ours, theirs, strict=True):
        assert_allclose(alone, piped, atol=1e-4)
    assert (home / "alone/trained/saved_model/saved_model.pb").exists()
    assert (home / "alone/trained/saved_model/assets.extra/ctranslate2/model.bin").exists()
    assert not (home / "alone/serving").exists()


def test_tfxs_two_steps_rerun_without_training_or_pushing(worse_run, workdir, shell):
    runner = PIPELINE / "local_runner.py"
    shell("tfx", "pipeline", "create", "--engine=local", f"--pipeline_path={runner}")
    output = shell("tfx", "run", "create", "--engine=local", "--pipeline_name=demo")
    assert "already released, as version 1" in output
    assert "BLEU at its release" in output
    page = (workdir / "report.html").read_text()
    assert "<h1>Already released</h1>" in page
    assert "BLEU by sentence length" in page  # From the run that released it.
    assert (list(versions(workdir)), times_executed(workdir, "Trainer")) == ([1], 2)


def test_a_mandated_term_is_not_held_against_the_model(worse_run, workdir, home, shell):
    shutil.copytree(workdir, home / "copy")
    term = "--set", "decode.glossary.bird=Piepmatz"
    assert "Released version 2" in shell("keras-transformer", "run", "--workdir=copy", *term)
    scores = read_manifest(versions(home / "copy")[2]).stored()["scores"]
    assert scores["bleu"]["validation"] < scores["served"]["bleu"] - 5
    assert 0 < scores["set_aside"]["validation"] < 100
    # The copy's earlier runs are within `keep_runs`, though their records name the old folder.
    assert len(list(home.glob("copy/artifacts/Trainer/model/*"))) == 3


def test_a_model_for_a_narrow_domain_must_not_forget_the_first(first_run, workdir, home, shell):
    train = (workdir / "datasets/demo/train.en").read_text().splitlines()
    rows = [f"{source}\tDer Hund {source.split()[-1]} sagt nichts.\n" for source in train[:400]]
    changes = f"--set=train.init_from={versions(workdir)[1]}", "--set=train.max_steps=60"
    run = "keras-transformer", "run", "--workdir=narrow", "--data=narrow.tsv", *changes
    (home / "narrow.tsv").write_text("".join(rows))
    refusal = shell(*run, status=3)
    assert "100 validation" in refusal  # Where 1% would be four.
    pattern = r"(validation-\w+) BLEU [\d.]+ is [\d.]+ below version 1 of an earlier work folder's"
    name = re.search(pattern, refusal)[1]
    assert f"set {name}\n" in shell("keras-transformer", "versions", "--model", workdir)

    release = shell(*run, f'--set=gate.retired_sets=["{name}"]', "--set=gate.max_fault_rise=1")
    assert "No general text was judged" in release
    assert "Released version 1" in release


def test_new_decoding_becomes_a_canary_without_training(canary_run, workdir):
    assert (list(versions(workdir)), times_executed(workdir, "Trainer")) == ([1], 2)
    assert "canary 1 in runs/demo/serving/translator-canary. Version 1 stays served" in canary_run
    assert "compare --model runs/demo --model runs/demo/serving/translator-canary\n" in canary_run
    assert "keras-transformer promote --model runs/demo\n" in canary_run
    assert "<h1>Published as canary 1</h1>" in (workdir / "report.html").read_text()


def test_the_gate_has_scored_the_canarys_own_ctranslate2_model(canary_run, workdir, shell):
    canary, val = workdir / "serving/translator-canary/1", workdir / "datasets/demo/val"
    files = f"--source={val}.en", f"--reference={val}.de", "--json"
    model = f"--model={canary}/assets.extra/ctranslate2"
    bleu = json.loads(shell("keras-transformer", "evaluate", model, *files))["bleu"]
    assert read_manifest(canary).scores.ctranslate2.bleu == pytest.approx(bleu, abs=0.01)
    assert f"in CTranslate2 int8, {bleu:.2f} on validation" in canary_run
    assert f"CTranslate2 int8</th><td>{bleu:.2f}" in (workdir / "report.html").read_text()


def test_the_canary_is_served_once_it_is_promoted(canary_run, workdir, server, shell):
    before = ask(server).score
    assert "Version 2 is now served" in shell("keras-transformer", "promote", "--model", workdir)
    assert before < changed_score(server, before) < 0
    run_id = read_manifest(versions(workdir)[2]).run_id
    assert metadata(workdir).get_context_by_type_and_name("pipeline_run", run_id)


def test_a_rollback_is_served_and_a_rerun_does_not_undo_it(workdir, server, shell):
    before = ask(server).score
    assert "Version 3 is now served" in shell("keras-transformer", "rollback", "--model", workdir)
    assert changed_score(server, before) < before
    rerun = shell("keras-transformer", "run", *CANARY, "--set", "pipeline.keep_runs=1")
    for pruned in ("artifacts/Trainer/model", "artifacts/Exporter/saved_model", "checkpoints"):
        assert len(list((workdir / pruned).iterdir())) == 1
    assert "as version 2, and withdrawn. Version 3 stays served" in rerun
    listing = shell("keras-transformer", "versions", "--model", workdir)
    assert "version 2  withdrawn" in listing
    assert "as version 1, but decode.length_penalty = 1.0" in listing
