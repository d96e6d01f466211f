import json
import re

from click.testing import CliRunner

from keras_transformer.cli.main import main
from keras_transformer.job import load_config
from serving.manifest import MANIFEST
from serving.versions import list_versions, publish


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def release(saved_model, base, version, bleu, *changes):
    return publish(
        saved_model,
        base,
        version,
        config=load_config("demo", data="corpus\x1b[2J", changes=changes).model_dump(),
        scores={"bleu": {"validation": bleu}},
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
