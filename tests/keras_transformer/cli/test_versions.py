import errno
import json
import re
import shutil

import pytest
from click.testing import CliRunner

from keras_transformer.cli.main import main
from keras_transformer.registry.manifest import MANIFEST
from keras_transformer.registry.versions import list_versions
from keras_transformer.stages.job import load_config
from keras_transformer.storage.workdir import Workdir
from publishing import publish, publish_canary


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def unloadable(saved_model, tmp_path_factory):
    model = shutil.copytree(saved_model, tmp_path_factory.mktemp("unloadable") / "model")
    (model / "saved_model.pb").write_text("x")
    return model


def release(saved_model, base, version, bleu, *changes, by=publish, **scores):
    return by(
        saved_model,
        base,
        version,
        model_id=str(bleu),
        weights_id=str(bleu),
        config=load_config("demo", data="corpus\x1b[2J", changes=changes).model_dump(),
        scores={"bleu": {"validation": bleu}, **scores},
        **dict.fromkeys(("languages", "pipeline", "run_id"), "x"),
    )


def test_versions_show_their_scores_and_what_changed(saved_model, tmp_path):
    release(saved_model, tmp_path, 1, 30.0)
    (release(saved_model, tmp_path, 2, 0.0) / MANIFEST).write_text("{")
    release(saved_model, tmp_path, 3, 31.5, "train.seed=2")
    publish(saved_model, tmp_path, 4)
    printed = invoke("versions", "--model", tmp_path).stdout
    _, first, damaged, third, by_hand = re.split("(?m)^version ", printed)
    assert "30.00 on validation" in first
    assert r"corpus\x1b[2J" in first
    assert "is damaged" in damaged
    assert "as version 1, but train.seed = 2" in third
    assert "did not come through the gate" in by_hand
    listed = json.loads(invoke("versions", "--model", tmp_path, "--json").stdout)
    assert [(each["version"], each["state"]) for each in listed][2:] == [
        (3, "replaced"),
        (4, "served"),
    ]


def test_a_version_that_does_not_load_is_not_restored(saved_model, unloadable, tmp_path):
    publish(unloadable, tmp_path, 1)
    publish(saved_model, tmp_path, 2)
    result = invoke("rollback", "--model", tmp_path)
    assert (result.exit_code, list(list_versions(tmp_path))) == (2, [1, 2])
    assert "does not load" in result.stderr


def test_commands_say_what_a_ctranslate2_server_serves(saved_model, tmp_path):
    base = Workdir(tmp_path).versions
    publish(saved_model, base, 1)
    publish(saved_model, base, 2, ctranslate2="int8")
    assert "serves its SavedModel" in invoke("rollback", "--model", tmp_path).stdout
    assert "SavedModel" not in invoke("rollback", "--model", tmp_path, "--to", 2).stdout
    publish_canary(saved_model, base, 4)
    assert "serves its SavedModel" in invoke("promote", "--model", tmp_path).stdout


def test_a_canary_is_listed_promoted_and_rolled_back(saved_model, tmp_path):
    base, converted = Workdir(tmp_path).versions, {"weights": "int8", "bleu": 31.25}
    release(saved_model, base, 1, 30.0)
    release(saved_model, base, 1, 31.5, "train.seed=2", by=publish_canary, ctranslate2=converted)
    canary = invoke("versions", "--model", tmp_path).stdout.partition("canary 1  waiting")[2]
    assert "as version 1, but train.seed = 2" in canary
    assert "CTranslate2 int8: BLEU 31.25 on validation" in canary

    promoted = invoke("promote", "--model", tmp_path).stdout
    assert promoted == "Version 2 is now served. It is a copy of canary 1.\n"
    printed = invoke("versions", "--model", base).stdout
    assert re.search(r"version 2  served\n.*, as a copy of canary 1 of ", printed)
    assert re.search(r"canary 1  promoted\n.*, and promoted as version 2\n", printed)

    assert (
        "Canary 1 holds a withdrawn model, and no longer answers"
        in invoke("rollback", "--model", tmp_path).stdout
    )
    again = invoke("promote", "--model", tmp_path)
    assert (again.exit_code, "already promoted, as version 2" in again.stderr) == (2, True)


def test_a_work_folder_may_have_only_a_canary(saved_model, tmp_path):
    canary = publish_canary(saved_model, Workdir(tmp_path).versions, 0)
    (listed,) = json.loads(invoke("versions", "--model", tmp_path, "--json").stdout)
    assert (listed["canary"], listed["state"], "version" in listed) == (1, "waiting", False)
    assert "no model from before" in invoke("rollback", "--model", tmp_path).stderr
    for command in ("promote", "rollback", "versions"):
        assert "holds canaries" in invoke(command, "--model", canary.parent).stderr


def test_a_canary_that_does_not_load_is_not_promoted(unloadable, tmp_path):
    base = Workdir(tmp_path).versions
    publish_canary(unloadable, base, 0)
    result = invoke("promote", "--model", tmp_path)
    assert (result.exit_code, list_versions(base)) == (2, {})
    assert "does not load" in result.stderr


def test_prune_says_what_it_deleted(saved_model, tmp_path):
    base = Workdir(tmp_path).versions
    for version in (1, 2, 3):
        publish(saved_model, base, version)
    printed = invoke("prune", "--model", tmp_path, "--keep", 2).stdout
    assert printed == f"Deleted {base / '1'}.\nVersions left: 2, 3.\n"
    assert invoke("prune", "--model", tmp_path, "--keep", 0).exit_code == 2


def test_a_full_disk_in_a_rollback_is_no_fault_of_the_input(saved_model, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    for version in (1, 2):
        publish(saved_model, tmp_path, version)
    monkeypatch.setattr(shutil, "copyfile", fail)
    result = invoke("rollback", "--model", tmp_path)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert "The disk is full" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2"]
