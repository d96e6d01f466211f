"""Either server in a process of its own, on free ports, for benchmarks and tests."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

import serving
from keras_transformer.errors import ServingError
from keras_transformer.inference.signature import MODEL_NAME

DEPLOY = Path(serving.__file__).with_name("deploy")
START_SECONDS = 600


class RunningServer(NamedTuple):
    address: str
    rest_address: str
    process: psutil.Process

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6


@contextlib.contextmanager
def embedded_server(model: Path, engine: str) -> Iterator[RunningServer]:
    port, rest_port = _free_ports()
    program = str(Path(sys.executable).with_name("keras-transformer"))
    options = f"--model={model}", f"--engine={engine}", f"--port={port}", f"--rest-port={rest_port}"
    with _running([program, "serve", *options], port, rest_port) as server:
        yield server


@contextlib.contextmanager
def tf_serving(versions: Path, flags: Sequence[str] = ()) -> Iterator[RunningServer]:
    """As compose.yaml runs it, but for paths, ports and further `flags`."""
    port, rest_port = _free_ports()
    service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["translator"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(DEPLOY, Path(scratch, "config"))
        for path in folder.glob("*.config"):
            text = path.read_text().replace(f"/models/{MODEL_NAME}", str(versions.absolute()))
            path.write_text(text)
        local = {"8500": str(port), "8501": str(rest_port), "/config": str(folder)}
        command = [
            re.sub("(?:^|(?<==))(850[01]|/config)", lambda found: local[found[0]], word)
            for word in (*service["entrypoint"], *service["command"])
        ]
        # As a default, so that a benchmark can try another value.
        own = service.get("environment", {})
        settings = [f"{key}={value}" for key, value in own.items() if key not in os.environ]
        with _running(["env", *settings, *command, *flags], port, rest_port) as server:
            yield server


@contextlib.contextmanager
def _running(command: list[str], port: int, rest_port: int) -> Iterator[RunningServer]:
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _listens(rest_port):  # Both open this port last.
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    said = log.read().decode(errors="replace").strip()[-1000:]
                    raise ServingError(f"The server did not start: {said}")
                time.sleep(0.2)
            addresses = f"127.0.0.1:{port}", f"127.0.0.1:{rest_port}"
            yield RunningServer(*addresses, psutil.Process(process.pid))
        finally:
            process.kill()


def _free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
