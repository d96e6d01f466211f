"""`compare` on a served model and its canary, in the real TF Serving."""

import contextlib
import json
import subprocess
import sys
import time

import pytest

import keras_transformer as kt
from keras_transformer.errors import ServingError
from keras_transformer.export.warmup import WARMUP
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.versions import canary_folder
from publishing import publish
from serving.client import Client

pytestmark = pytest.mark.slow

SOURCES = "A dog sees the cat.\nThe cat has seen a bird.\n\nThe fox sees a dog.\nA bird.\n"
# Its own process, because C++ writes its log lines straight to the file descriptor.
PROGRAM = "from keras_transformer.cli.compare import compare; compare()"


@pytest.fixture(scope="module")
def address(start_tf_serving, quick_to_load, translator, tmp_path_factory):
    """The canary is the served model with one term, so only the lines with that term change."""
    folder = tmp_path_factory.mktemp("compare")
    versions = publish(quick_to_load, folder / "translator", 1).parent
    settings = read_manifest(quick_to_load).stored()["decode"] | {"glossary": {"bird": "Piepmatz"}}
    kt.Translator(translator.model, translator.tokenizer, **settings).export(folder / "export")
    (folder / "export" / WARMUP).unlink()  # It would prepare signatures that are not called.
    publish(folder / "export", canary_folder(versions), 2)
    address, deadline = start_tf_serving(versions).address, time.monotonic() + 600
    with Client(address, model_name="translator-canary") as client:
        while time.monotonic() < deadline:  # The canary loads once the server is up.
            with contextlib.suppress(ServingError):
                client.translate(["A"])
                return address
            time.sleep(0.2)
    pytest.fail("The canary was never served.")


def compare(address, name):
    models = "--model", f"grpc://{address}", "--model", f"grpc://{address}/{name}"
    command = [sys.executable, "-c", PROGRAM, *models, "--json"]
    return subprocess.run(command, input=SOURCES, capture_output=True, text=True, check=False)


def test_it_finds_the_lines_that_the_canary_changes(address):
    done = compare(address, "translator-canary")
    assert (done.returncode, done.stderr) == (0, "")
    report = json.loads(done.stdout)
    assert (report["sentences"], report["changed"], report["timed"]) == (4, 2, 4)
    assert [report[side]["versions"] for side in "ab"] == [[1], [2]]
    assert {
        change["line"]: ["Piepmatz" in change[side]["text"] for side in "ab"]
        for change in report["most_changed"]
    } == {2: [False, True], 5: [False, True]}


def test_a_name_that_the_server_lacks_is_one_line(address):
    done = compare(address, "translator-canery")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "translator-canery" in line) == (2, True)
