"""`serve --engine`"""

import gc
import shutil
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
from click.testing import CliRunner

from keras_transformer.cli.main import main
from keras_transformer.errors import ServingError
from keras_transformer.inference.loading import (
    find_ctranslate2,
    find_for_server,
    load_ctranslate2,
    load_engine,
)
from keras_transformer.registry.versions import canary_folder
from publishing import publish, roll_back
from serving.client import Client
from serving.embedded.watcher import VersionWatcher


def test_ctranslate2_follows_releases_and_rollbacks_that_hold_its_model(
    with_ctranslate2, saved_model, tmp_path
):
    publish(with_ctranslate2, tmp_path, 1)
    watcher = VersionWatcher(tmp_path, load_ctranslate2)
    publish(saved_model, tmp_path, 2)
    watcher.refresh()
    assert (watcher.current.number, "export.ctranslate2" in watcher.broken.cause) == (1, True)

    watcher.current.signatures_used.add("n_best")
    replaced = weakref.ref(watcher.current.engine.search)
    roll_back(tmp_path, 1)
    watcher.refresh()
    assert (watcher.current.number, watcher.broken) == (3, None)
    assert watcher.current.engine.search.compute_type == "int8_float32"
    gc.collect()
    assert replaced() is None


def test_one_export_is_served_as_version_1(with_ctranslate2):
    version = VersionWatcher(
        find_for_server(find_ctranslate2(with_ctranslate2)), load_engine
    ).current
    assert (version.number, version.signatures_used) == (1, {"serving_default"})


def test_a_model_that_the_engine_cannot_run_is_one_line(with_ctranslate2, saved_model):
    for model, engine, message in (
        (saved_model, "ctranslate2", "export.ctranslate2"),
        (find_ctranslate2(with_ctranslate2), "savedmodel", "needs a SavedModel"),
    ):
        options = f"--model={model}", f"--engine={engine}", "--port=0", "--rest-port=0"
        result = CliRunner().invoke(main, ["serve", *options])
        (line,) = result.stderr.splitlines()
        assert (result.exit_code, message in line) == (2, True)


def test_a_work_folder_with_only_a_canary_says_what_to_do(tmp_path):
    (tmp_path / "serving/translator-canary/1").mkdir(parents=True)
    result = CliRunner().invoke(main, ["serve", f"--model={tmp_path}", "--port=0", "--rest-port=0"])
    assert result.exit_code == 2
    assert f"promote`, or name {tmp_path}/serving/translator-canary." in result.stderr


@pytest.mark.slow
def test_it_says_what_it_lacks_and_serves_and_nothing_else(with_ctranslate2, saved_model, tmp_path):
    """The canary is an export of its own, and the served version holds one."""
    versions = publish(with_ctranslate2, tmp_path / "translator", 1).parent
    shutil.copytree(find_ctranslate2(with_ctranslate2), canary_folder(versions) / "1")
    program = Path(sys.executable).with_name("keras-transformer")
    options = f"--model={versions}", "--engine=ctranslate2", "--port=0", "--rest-port=0"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, "serve", *options], **pipes) as server:
        try:
            address = server.stdout.readline().split()[-1]
            assert server.stdout.readline().endswith(": sample, memory, score, align\n")
            assert server.stderr.readline() == "Now serving canary version 1.\n"
            with Client(address, model_name="translator-canary") as client:
                assert "12345" in client.translate(["A dog sees 12345."])[0].text
                with pytest.raises(ServingError, match=r"FAILED_PRECONDITION: .* cannot score"):
                    client.score(["A"], ["A"])
            publish(saved_model, versions, 2)
            assert "holds no CTranslate2 model, so its SavedModel" in server.stderr.readline()
            assert server.stderr.readline() == "Now serving version 2.\n"
        finally:
            server.terminate()
        assert (server.stderr.read(), server.wait()) == ("", 0)
