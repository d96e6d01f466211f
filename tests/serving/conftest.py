"""The real TF Serving, started with the flags and files of serving/deploy."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import tensorflow as tf
import yaml

import serving
from serving.validation import PROGRAM
from serving.warmup import read_warmup, write_warmup

DEPLOY = Path(serving.__file__).with_name("deploy")
SHARED_BUILD = Path(__file__).parents[3] / "shared/tf_serving"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def model_server_on_path():
    with pytest.MonkeyPatch.context() as patch:
        # That build runs on the libraries of the Python that $PYTHON names.
        if not shutil.which(PROGRAM) and tf.__version__.startswith("2.16."):
            patch.setenv("PATH", str(SHARED_BUILD), prepend=os.pathsep)
            patch.setenv("PYTHON", sys.executable)
        if not shutil.which(PROGRAM):
            pytest.skip(f"{PROGRAM} is neither on PATH nor, for TensorFlow 2.16, in ../shared")
        yield


@pytest.fixture(scope="session")
def quick_to_load(saved_model, tmp_path_factory):
    """It warms up its default signature alone."""
    model = shutil.copytree(saved_model, tmp_path_factory.mktemp("quick") / "model")
    requests = read_warmup(model)
    write_warmup(model, [r for r in requests if r.model_spec.signature_name == "serving_default"])
    return model


@pytest.fixture(scope="module")
def start_tf_serving(model_server_on_path, tmp_path_factory):
    """Gives a function of a version folder. Only paths and ports differ from compose.yaml."""

    def start(versions):
        folder = shutil.copytree(DEPLOY, tmp_path_factory.mktemp("tf_serving") / "config")
        models = folder / "models.config"
        models.write_text(models.read_text().replace("/models/translator", str(versions)))
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            ports = {"8500": str(a.getsockname()[1]), "8501": str(b.getsockname()[1])}
        service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["translator"]
        local = {**ports, "/config": str(folder)}
        flags = [
            re.sub("(?<==)(850[01]|/config)", lambda m: local[m[0]], f) for f in service["command"]
        ]
        log = folder / "log"
        with log.open("wb") as file:
            process = subprocess.Popen([service["entrypoint"], *flags], stdout=file, stderr=file)
        running.enter_context(process)
        running.callback(process.kill)
        deadline = time.monotonic() + 600
        while not listens(int(ports["8501"])):  # It opens this port last.
            assert process.poll() is None, log.read_text(errors="replace")
            assert time.monotonic() < deadline
            time.sleep(0.2)
        address, rest_address = (f"127.0.0.1:{port}" for port in ports.values())
        return SimpleNamespace(address=address, rest_address=rest_address)

    with contextlib.ExitStack() as running:
        yield start
