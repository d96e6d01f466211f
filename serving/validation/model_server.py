"""Runs a SavedModel in the real `tensorflow_model_server`."""

import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import grpc
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from serving.errors import ServingError
from serving.signature import MODEL_NAME
from serving.tensors import to_columns
from serving.warmup import read_warmup, require_answer

PROGRAM = "tensorflow_model_server"
START_SECONDS = 600


def check_in_model_server(program: str, model: Path) -> None:
    with tempfile.TemporaryDirectory() as base, tempfile.TemporaryFile() as log:
        Path(base, "1").symlink_to(model.resolve())
        port = _free_port()
        flags = [f"--model_name={MODEL_NAME}", f"--model_base_path={base}", f"--port={port}"]
        # A model that fails to load would otherwise be tried again for minutes.
        command = [program, *flags, "--max_num_load_retries=0"]
        off_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}  # The process that trained has it.
        with subprocess.Popen(command, stdout=log, stderr=log, env=off_gpu) as server:
            try:
                _replay(server, port, read_warmup(model))
            except ServingError as error:
                log.seek(0)
                said = log.read().decode(errors="replace").strip().rpartition("\n")[2][-300:]
                raise ServingError(f"{PROGRAM} does not run the model: {error}. {said}") from None
            finally:
                server.kill()


def _replay(server: subprocess.Popen[bytes], port: int, requests: list[PredictRequest]) -> None:
    """The server listens only once the model has loaded."""
    deadline = time.monotonic() + START_SECONDS
    while not _listens(port):
        if server.poll() is not None:
            raise ServingError(f"it ended with status {server.returncode}")
        if time.monotonic() > deadline:
            raise ServingError(f"it did not start in {START_SECONDS} s")
        time.sleep(0.2)
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        for request in requests:
            try:
                response = PredictionServiceStub(channel).Predict(request, timeout=START_SECONDS)
            except grpc.RpcError as error:
                raise ServingError(f"{error.code().name}: {error.details()}") from None
            require_answer(request, to_columns(response.outputs))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
