"""What each released commit stored still opens, and what its manual shows still runs.

A commit's tests share one folder, and each needs those before it.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.cli.options import load_quietly
from keras_transformer.export.saved_model import model_id, read_saved_model
from keras_transformer.inference.loading import load_engine
from keras_transformer.registry.manifest import MANIFEST, read_manifest
from keras_transformer.registry.versions import list_versions
from keras_transformer.stages.job import load_config
from processes import Command
from serving.embedded.server import Server

RELEASED = {1: "9315181", 2: "230cd2f"}  # By their format version.
ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent
SOURCES = ["A dog sees the cat.", "The old woman helps a@b.org.\nToday a bird sleeps.", ""]
# The manual's commands get it as their default config, and so work in runs/demo, but quickly.
DEMO = """
extends = "demo"
model.layers = 1
decode = { beam_size = 2, max_extra_tokens = 6 }
gate = { min_bleu = 1.0, max_drop = 100.0, max_fault_rise = 1.0 }
train = { max_steps = 200, warmup_steps = 20, precision = "float32" }
"""


@pytest.fixture(scope="module", params=RELEASED, ids="format {}".format)
def format_version(request):
    return request.param


@pytest.fixture(scope="module")
def released(format_version, tmp_path_factory):
    commit = RELEASED[format_version]
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"Commit {commit} is not in this copy's history. Try: git fetch --unshallow")
    subprocess.run(["tar", "--extract"], cwd=folder, input=archive.stdout, check=True)
    # Its own tests export one signature, to save time. Its users got them all.
    helper = folder / "tests/end_to_end/processes.py"
    helper.write_text(helper.read_text().replace("    _export_one_signature()\n", ""))
    return folder


@pytest.fixture(scope="module")
def home(format_version, released, tmp_path_factory):
    """The current folder, which holds what the released commit stored."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "demo.toml").write_text(DEMO)
    script = folder / "store.py"  # Away from this folder, whose `processes` is today's.
    script.write_text(Path(__file__).with_name("store_with_release.py").read_text())
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PATH", str(BIN), prepend=os.pathsep)
        patch.setenv("BROWSER", "true")
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        patch.setenv("KERAS_TRANSFORMER_CONFIG", "demo.toml")
        path = os.pathsep.join(map(str, (released, released / "tests/end_to_end")))
        call(
            sys.executable,
            script,
            str(format_version),
            *SOURCES,
            env=os.environ | {"PYTHONPATH": path},
        )
        yield folder


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def examples(released, language, page="**/*"):
    pages = sorted(released.glob(f"{page}.md"))
    pattern = re.compile(rf"(?ms)^```{language}\n(.*?)^```")
    return [block for each in pages for block in pattern.findall(each.read_text())]


def shown(released, page, words):
    """Runs that page's one example with these words, but for a `serve`, which never ends."""
    (block,) = (each for each in examples(released, "sh", page) if words in each)
    block = re.sub(r"(?m)^keras-transformer serve .*$", "", block)
    return call("bash", "-e", "-o", "pipefail", "-c", block)


def version(number):
    return Path(f"runs/demo/serving/translator/{number}")


def test_every_command_and_config_of_the_manual_is_still_valid(released, tmp_path):
    script = "".join(examples(released, "sh")).replace("\\\n", "")
    commands = re.findall(r"(?<![\w/-])keras-transformer ([^|&#<>\n]+)", script)
    assert len(commands) > 35
    for name, *words in map(shlex.split, commands):
        given = main.get_command(None, name).make_context(name, words).params
        if given.get("changes") and not given["config"].endswith(".toml"):
            load_config(given["config"], data=given["data"], changes=given["changes"])
    # Files that the examples name.
    (tmp_path / "large.toml").write_text('extends = "multi30k"')
    (tmp_path / "terms.tsv").write_text("dog\tHund\n")
    for text in examples(released, "toml"):
        if "[variations]" not in text:
            (tmp_path / "my.toml").write_text(
                text if "extends" in text else f'extends = "demo"\n{text}'
            )
            load_config(tmp_path / "my.toml")


def test_a_config_with_every_key_means_the_same(home):
    def common(ours, theirs):
        return {k: common(ours[k], theirs[k]) for k in theirs} if isinstance(theirs, dict) else ours

    theirs = json.loads(Path("every_key.json").read_text())
    assert common(load_config("every_key.toml").model_dump(), theirs) == theirs


def test_a_keras_file_and_a_vocabulary_give_the_same_logits(home):
    stored, model = np.load("stored.npz"), keras.saving.load_model("stored.keras")
    ids = np.array(kt.Tokenizer.load("stored.model").encode(SOURCES[:1]))
    assert ids.tolist() == stored["ids"].tolist()
    assert_allclose(model((ids, ids)), stored["logits"], atol=1e-5)
    assert (model.loss.smoothing, int(model.optimizer.iterations)) == (0.2, 1)


def test_a_functional_model_that_passes_masks_under_their_old_names_is_the_same(home):
    stored, model = np.load("functional.npz"), keras.saving.load_model("functional.keras")
    assert_allclose(model([stored["x"], stored["mask"]]), stored["output"], atol=1e-5)


@pytest.mark.parametrize("path", ["runs/demo", "runs/int8"])
def test_an_export_gives_the_same_translations(home, path):
    theirs = json.loads(Path("translations.json").read_text())[path]
    expected = [(text, pytest.approx(score, abs=1e-4), error) for text, score, error in theirs]
    assert [row[:3] for row in load_quietly(Path(path)).translate(SOURCES)] == expected
    assert "Hund" in theirs[0][0]


def test_the_same_model_has_the_same_id(home):
    assert model_id(*read_saved_model(version(1))) == read_manifest(version(1)).model_id


def test_an_import_and_a_rollback_keep_their_meaning(format_version, home):
    if format_version == 1:
        pytest.skip("Format 1 had no import and no canary.")
    imported = Path("runs/imported")
    assert model_id(*read_saved_model(imported)) == read_manifest(imported).model_id

    changes = "--set=train.max_steps=150", "--set=decode.length_penalty=2"
    options = "--config", home / "demo.toml", "--workdir", home / "runs/rolled_back"
    status, output = Command("run", *options, *changes).wait()
    assert (status, "the weights of version 3, which a rollback" in output) == (3, True), output
    assert not list_versions(Path("runs/rolled_back/serving/translator-canary"))


def test_the_report_is_rebuilt(home):
    Path("runs/demo/report.html").unlink()
    Command("report", "--workdir", home / "runs/demo", "--rebuild", "--no-open").succeed()
    page = Path("runs/demo/report.html").read_text()
    assert "<h1>Released as version 2</h1>" in page
    assert f"{read_manifest(version(2)).scores.bleu['validation']:.2f}" in page


def test_an_interrupted_training_goes_on_to_the_weights_of_an_unbroken_one(released, home):
    printed = shown(released, "**/commands", "runs/quick")
    assert "200 steps (from step 130)" in printed
    assert re.search(r"chrF \d", printed)
    (unbroken,) = home.glob("runs/demo/artifacts/Trainer/model/*/*/model.keras")
    ours, theirs = map(keras.saving.load_model, ("runs/quick/trained/model.keras", unbroken))
    for resumed, whole in zip(ours.weights, theirs.weights, strict=True):
        # Softmax cancels the keys' bias, so its gradient is rounding noise, which Adam scales up.
        if not resumed.path.endswith("keys/bias"):
            assert_allclose(resumed.numpy(), whole.numpy(), atol=1e-4)


def test_the_manuals_examples_translate_export_and_roll_back(format_version, released, home):
    assert len(shown(released, "**/commands", "--n-best").splitlines()) == 4
    assert "Katze" in shown(released, "**/serving", "--format ctranslate2")
    assert shown(released, "**/watching", "report") == "runs/demo/report.html\n"
    printed = shown(released, "**/releases", "rollback")
    assert "as version 1, but decode.length_penalty = 1.0\n" in printed
    old, new = {1: (1, 3), 2: (2, 4)}[format_version]  # The later example first makes a release.
    assert f"Version {new} is now served. It is a copy of version {old}." in printed

    stored, restored = (json.loads((version(n) / MANIFEST).read_text()) for n in (old, new))
    assert (stored["format_version"], restored["format_version"]) == (format_version, 4)
    assert restored["scores"]["signatures"]["bleu"] == stored["scores"]["signature"]
    assert restored["scores"].items() >= stored["scores"].items()


def test_the_manuals_clients_get_their_answers(released, home, capsys):
    """Only the address differs, since the manual's port may be anyone's."""
    with Server(version(3).parent, load_engine, port=0, rest_port=0) as server:
        for page in ("README", "**/serving"):
            (program,) = examples(released, "python", page)
            exec(program.replace("localhost:8500", server.address), {})
            assert "Katze" in capsys.readouterr().out


def test_a_fine_tuned_model_is_gated_against_the_old_version(home):
    changes = f"--set=train.init_from={home / version(2)}", "--set=train.max_steps=20"
    options = "--config", home / "demo.toml", "--workdir", home / "runs/demo"
    last = len(list_versions(version(1).parent))
    assert f"Released version {last + 1}" in Command("run", *options, *changes).succeed()
    tuned, base, served = (read_manifest(version(n)).stored() for n in (last + 1, 2, last))
    assert tuned["base_model_id"] == base["model_id"]
    assert tuned["scores"]["served"]["bleu"] == served["scores"]["bleu"]["validation"]
    listing = call("keras-transformer", "versions", "--model", "runs/demo")
    assert re.search(
        rf"as version {last}, but train.init_from = \S+, train.max_steps = 20\b", listing
    )


def test_the_manuals_python_examples_run(released, home):
    programs = examples(released, "python", "**/python")
    assert "Frau" in call(sys.executable, "-c", "\n".join(programs))
    assert Path("runs/notebook/serving/translator/1/saved_model.pb").exists()
