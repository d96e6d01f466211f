"""`pipeline.root`, `release.directory` and `pipeline.metadata`, as far as they need no server."""

import pytest
from click.testing import CliRunner

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.config.database import Database
from keras_transformer.inference.loading import find_saved_model
from keras_transformer.storage.workdir import Workdir
from publishing import publish


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("pipeline.metadata=mysql://me:hunter2@host/db", "set MYSQL_PWD"),
        ("pipeline.metadata=postgresql://host/db?password=hunter2", "write mysql://"),
        ("pipeline.metadata=sqlite://hunter2/db", "write mysql://"),
        ("pipeline.metadata=mysql://me:hunter2/x@host/db", "write mysql://"),
        ("pipeline.root=s3://key:hunter2@bucket/runs", "without credentials"),
        ("release.directory=s3://bucket/../hunter2", "without credentials"),
        ("release.directory=az://hunter2/models", "must be s3://"),
    ],
)
def test_a_bad_address_is_refused_and_not_repeated(change, message):
    with pytest.raises(kt.InputError, match=message) as caught:
        kt.load_config("demo", changes=[change])
    assert "hunter2" not in str(caught.value)


def test_an_address_has_its_databases_usual_port():
    assert Database.parse("postgres://a%40b@host/db") == ("postgresql", "a@b", "host", 5432, "db")


def test_a_work_folder_is_never_an_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["check", "--workdir", "s3://bucket/x"])
    assert (result.exit_code, "set pipeline.root" in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_versions_may_lie_elsewhere_but_are_never_left_behind(corpus, saved_model, tmp_path):
    workdir, elsewhere = Workdir(tmp_path / "work"), tmp_path / "models"
    words = ["check", f"--data={corpus.files.location}", f"--workdir={workdir.root}"]
    workdir.mark()
    publish(saved_model, workdir.versions, 1)
    moved = [*words, f"--set=release.directory={elsewhere}"]
    assert "lacks it for the gate to compare with" in CliRunner().invoke(main, moved).stderr

    workdir.versions.parent.rename(elsewhere)
    assert CliRunner().invoke(main, moved).exit_code == 0
    assert {*map(find_saved_model, (workdir.root, elsewhere))} == {elsewhere / "translator/1"}
    into = ["export", f"--model={elsewhere}", "--format=savedmodel"]
    refusal = CliRunner().invoke(main, [*into, f"--output={elsewhere}/translator/2"]).stderr
    assert "keep for themselves" in refusal
