import json
import re

from click.testing import CliRunner

from keras_transformer.cli.main import main
from keras_transformer.job import load_config
from keras_transformer.registry.canary import publish_canary
from keras_transformer.registry.manifest import MANIFEST
from keras_transformer.registry.versions import list_versions, publish
from keras_transformer.workdir import Workdir


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def release(saved_model, base, version, bleu, *changes, by=publish, **scores):
    return by(
        saved_model,
        base,
        version,
        config=load_config("demo", data="corpus\x1b[2J", changes=changes).model_dump(),
        scores={"bleu": {"validation": bleu}, **scores},
        **dict.fromkeys(("languages", "pipeline", "run_id", "data_checksums"), "x"),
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


def test_a_version_that_does_not_load_is_not_restored(saved_model, tmp_path):
    graph = publish(saved_model, tmp_path, 1) / "saved_model.pb"
    graph.write_bytes(b"x" * graph.stat().st_size)
    publish(saved_model, tmp_path, 2)
    result = invoke("rollback", "--model", tmp_path)
    assert (result.exit_code, list(list_versions(tmp_path))) == (2, [1, 2])
    assert "does not load" in result.stderr


def test_commands_warn_if_a_ctranslate2_server_cannot_follow_them(saved_model, tmp_path):
    base = Workdir(tmp_path).versions
    publish(saved_model, base, 1)
    publish(saved_model, base, 2, ctranslate2="int8")
    assert "stays on version 2" in invoke("rollback", "--model", tmp_path).stdout
    assert "Warning" not in invoke("rollback", "--model", tmp_path, "--to", 2).stdout
    publish_canary(saved_model, base, 4)
    assert "stays on version 4" in invoke("promote", "--model", tmp_path).stdout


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

    assert "withdrawn model as canary 1" in invoke("rollback", "--model", tmp_path).stdout
    again = invoke("promote", "--model", tmp_path)
    assert (again.exit_code, "already promoted, as version 2" in again.stderr) == (2, True)


def test_a_work_folder_may_have_only_a_canary(saved_model, tmp_path):
    canary = publish_canary(saved_model, Workdir(tmp_path).versions, 0)
    (listed,) = json.loads(invoke("versions", "--model", tmp_path, "--json").stdout)
    assert (listed["canary"], listed["state"], "version" in listed) == (1, "waiting", False)
    assert "no model from before" in invoke("rollback", "--model", tmp_path).stderr
    for command in ("promote", "rollback", "versions"):
        assert "holds canaries" in invoke(command, "--model", canary.parent).stderr


def test_a_canary_that_does_not_load_is_not_promoted(saved_model, tmp_path):
    base = Workdir(tmp_path).versions
    graph = publish_canary(saved_model, base, 0) / "saved_model.pb"
    graph.write_bytes(b"x" * graph.stat().st_size)
    result = invoke("promote", "--model", tmp_path)
    assert (result.exit_code, list_versions(base)) == (2, {})
    assert "does not load" in result.stderr
