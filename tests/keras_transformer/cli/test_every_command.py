"""What holds for each command, and so for the next one: of its inputs, outputs and options."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from commands import COMMANDS
from keras_transformer.cli.main import main
from keras_transformer.cli.options import (
    INPUTS,
    OUTPUT,
    OUTPUT_NAME,
    WORK_FOLDER,
    Command,
    PathType,
)
from keras_transformer.errors import InputError
from keras_transformer.storage.workdir import Workdir
from publishing import publish

PARAMETERS = [(name, each) for name, command in COMMANDS.items() for each in command.params]
# What else each command that writes needs, to come as far as writing.
WRITERS = {
    "check": "--data=corpus",
    "run": "--data=corpus",
    "train": "--data=corpus",
    "release": "--data=corpus --model=export",
    "sweep": "--data=corpus --grid=table3",
    "export": "--model=work --format=huggingface",
    "import": "marian --source=en --target=de",
    "bulk": "--model=export --input=corpus/val.en",
    "follow": "--model=work/serving --once",
    "compile": "--image=a --workdir=/gcs/a",
}
JOBS = [name for name, each in PARAMETERS if each.type is WORK_FOLDER and name != "compile"]
DESTINATIONS = dict.fromkeys(JOBS, "--workdir")
DESTINATIONS |= {
    name: each.opts[0] for name, each in PARAMETERS if each.type in (OUTPUT, OUTPUT_NAME)
}


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(line):
    """Its one line. Nothing may have changed."""
    before = files()
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1), result.output
    assert files().items() >= before.items()
    return result.stderr


@pytest.fixture
def home(write_corpus, saved_model, tmp_path, monkeypatch):
    """Has a corpus, a model, and a work folder with a version."""
    monkeypatch.chdir(tmp_path)
    write_corpus()
    Path("model").mkdir()
    Path("model/saved_model.pb").write_text("graph")
    Workdir(Path("work")).mark()
    publish(Path("model"), Workdir(Path("work")).versions, 1)
    Path("export").symlink_to(saved_model)
    Path("link").symlink_to("work/serving/translator")


def test_every_command_says_what_it_reads_and_writes():
    assert all(isinstance(command, Command) for command in COMMANDS.values())
    for name, each in PARAMETERS:
        names_a_place = any(
            word in (each.metavar or "") for word in ("PATH", "FILE", "DIR", "FOLD")
        )
        if each.name != "volumes":  # They are the containers'.
            assert isinstance(each.type, PathType) == names_a_place, (name, each.name)
    assert DESTINATIONS.keys() == WRITERS.keys()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    "place",
    [
        "model/inside",
        "work/serving/translator/2",
        "work/serving/translator/1/assets.extra/more",
        "work/serving/translator-canary/1",
        "work/serving/translator-records",
        "work/trained/saved_model",
        "work/checkpoints/mine",
        "link/2",
    ],
)
def test_no_command_writes_in_a_model_or_among_a_runs_own_files(home, name, place):
    assert place in refusal(f"{name} {WRITERS[name]} {DESTINATIONS[name]}={place}")
    assert not Path(place, "workdir.json").exists()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("place", ["model", "corpus/train.en"])
def test_no_command_replaces_what_it_did_not_write(home, name, place):
    assert place in refusal(f"{name} {WRITERS[name]} {DESTINATIONS[name]}={place}")


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize(
    "setting",
    ["data.corpora.a.path", "gate.sets.a.path", "data.validation", "decode.glossary"],
)
def test_no_job_replaces_an_input(home, name, setting):
    Path("work/rejects.csv").write_text("en,de\nA dog.,Ein Hund.\n")
    Path("other.csv").symlink_to("work/rejects.csv")
    line = f"{name} {WRITERS[name]} --workdir=work --set={setting}={Path('other.csv').absolute()}"
    is_unused = (name, setting) == ("release", "decode.glossary")
    assert ("has no effect" if is_unused else "other.csv is an input") in refusal(line)


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize(
    "path", ["datasets/demo/train.en", "rejects.csv", "pipeline.log", "checkpoints/a", "trained/a"]
)
def test_no_job_takes_over_a_users_folder(home, name, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("Mine.")
    options = WRITERS[name].replace("--data=corpus", "")
    assert Path(path).parts[0] in refusal(f"{name} {options} --workdir=.")
    assert not Workdir(Path()).exists()


def test_train_does_not_replace_its_teacher_or_its_base_model(home, saved_model):
    shutil.copytree(saved_model, "work/trained/saved_model")
    for setting in ("distillation.teacher", "train.init_from"):
        line = f"train --data=corpus --workdir=work --set={setting}=work/trained/saved_model"
        assert "saved_model is an input" in refusal(line)


def test_python_exports_among_versions_only_where_no_run_has_been(home, translator, monkeypatch):
    with pytest.raises(InputError, match="keep for themselves"):
        translator.export("work/serving/translator/2")
    written = []
    monkeypatch.setattr(
        "keras_transformer.translator.write_saved_model", lambda _, path, __: written.append(path)
    )
    translator.export("notebook/serving/translator/1")
    assert written == [Path("notebook/serving/translator/1")]


@pytest.mark.parametrize(
    ("name", "option"),
    [
        (name, each.opts[0])
        for name, each in PARAMETERS
        if each.metavar and each.opts[0][0] == "-" and each.nargs == 1
    ],
)
def test_an_empty_value_is_refused(home, name, option):
    assert f"{option} is empty" in refusal(f"{name} {option}=")


def test_an_input_that_another_would_override_is_refused(home):
    for name, each in PARAMETERS:
        if each.type in INPUTS and not each.multiple and each.opts[0][0] == "-":
            assert "given 2 times" in refusal(f"{name} {each.opts[0]}=a {each.opts[0]}=b")


def test_an_output_may_be_a_link_to_an_empty_folder(home, saved_model):
    Path("empty").mkdir()
    Path("output").symlink_to("empty")
    line = f"export --model={saved_model} --format=huggingface --output=output"
    assert CliRunner().invoke(main, line.split(), catch_exceptions=False).exit_code == 0
    modes = {Path("empty", name).stat().st_mode for name in ("model.safetensors", "config.json")}
    assert len(modes) == 1


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("versions --model=work >/dev/full", 1, "The disk is full"),
        ("versions --model=work >&-", 2, "Standard output is closed"),
        ("translate --model=work <corpus/val.en >>corpus/val.en", 2, "input and output are one"),
        ("check --data=corpus 2>&-", 0, ""),
    ],
)
def test_a_stream_that_cannot_be_used_is_one_line(home, line, status, message):
    program = Path(sys.executable).with_name("keras-transformer")
    ended = subprocess.run(f"{program} {line}", shell=True, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.count("\n")) == (status, bool(message)), ended.stderr
    assert message in ended.stderr
