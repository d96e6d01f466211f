"""Checks that a SavedModel runs in TF Serving: by its ops, in a bare Session, and in the server."""

import atexit
import gc
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from keras_transformer.errors import InputError
from keras_transformer.export.warmup import read_warmup, require_answer, trial_requests, warm_up
from keras_transformer.inference.saved_model_engine import SESSION_CONFIG, SavedModelEngine
from keras_transformer.inference.signature import MODEL_NAME
from keras_transformer.inference.signature_tensors import to_columns
from keras_transformer.runtime.private_apis import INT8_PRODUCT_OP

# TF Serving 2.16 links TensorFlow's own ops and those of tensorflow-text 2.12. Of the latter, these
# are for subwords, normalising and splitting.
TEXT_OPS = {
    "CaseFoldUTF8",
    "NormalizeUTF8",
    "RegexSplitWithOffsets",
    "SentenceFragments",
    "SentenceFragmentsV2",
    "SentencepieceDetokenizeOp",
    "SentencepieceIdToStringOp",
    "SentencepieceOp",
    "SentencepieceStringToIdOp",
    "SentencepieceTokenizeOp",
    "SentencepieceTokenizeWithOffsetsOp",
    "SentencepieceVocabSizeOp",
}

PROGRAM = "tensorflow_model_server"
START_SECONDS = 600


def validate_for_serving(model: Path) -> str:
    """Gives a summary, or raises `InputError` with the cause."""
    check_in_bare_session(model)
    if missing := unlinked_ops(model):
        raise InputError(f"the model needs what TF Serving lacks: {', '.join(missing)}")
    if (program := shutil.which(PROGRAM)) is None:
        return "answers its warm-up requests in a bare Session"
    check_in_model_server(program, model)
    return f"answers its warm-up requests in a bare Session and in {PROGRAM}"


def unlinked_ops(model: Path) -> list[str]:
    """What the model needs and the server lacks. There is no Python there, and XLA is off."""
    found = set()
    for graph in SavedModel.FromString((model / "saved_model.pb").read_bytes()).meta_graphs:
        functions = graph.graph_def.library.function
        nodes = [*graph.graph_def.node, *(node for each in functions for node in each.node_def)]
        ops = {node.op for node in nodes} - {each.signature.name for each in functions}
        found |= {op for op in ops - TEXT_OPS if not _is_core(op)}
        if any(
            "_XlaMustCompile" in x.attr and x.attr["_XlaMustCompile"].b
            for x in (*nodes, *functions)
        ):
            found.add("jit_compile")
    return sorted(found)


def _is_core(op: str) -> bool:
    if op == INT8_PRODUCT_OP:  # Its kernel is in one file with that of `QuantizedMatMulWithBias`.
        return True
    return hasattr(tf.raw_ops, op) and "PyFunc" not in op and not op.startswith("Xla")


def check_in_model_server(program: str, model: Path) -> None:
    with tempfile.TemporaryDirectory() as base, tempfile.TemporaryFile() as log:
        Path(base, "1").symlink_to(model.resolve())
        flags = [f"--model_name={MODEL_NAME}", f"--model_base_path={base}"]
        # A port would be open on every interface. Only this user can enter the socket's folder.
        address = f"{base}/grpc"
        flags += ["--port=0", f"--grpc_socket_path={address}"]
        Path(base, "session.config").write_text(SESSION_CONFIG)
        flags.append(f"--tensorflow_session_config_file={base}/session.config")
        # A model that fails to load would otherwise be tried again for minutes.
        command = [program, *flags, "--max_num_load_retries=0"]
        off_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}  # The process that trained has it.
        with subprocess.Popen(command, stdout=log, stderr=log, env=off_gpu) as server:
            try:
                _replay(server, address, read_warmup(model))
            except InputError as error:
                log.seek(0)
                said = log.read().decode(errors="replace").strip().rpartition("\n")[2][-300:]
                raise InputError(f"{PROGRAM} does not run the model: {error}. {said}") from None
            finally:
                server.kill()


def _replay(server: subprocess.Popen[bytes], address: str, requests: list[PredictRequest]) -> None:
    """The server listens only once the model has loaded."""
    deadline = time.monotonic() + START_SECONDS
    while not _listens(address):
        if server.poll() is not None:
            raise InputError(f"it ended with status {server.returncode}")
        if time.monotonic() > deadline:
            raise InputError(f"it did not start in {START_SECONDS} s")
        time.sleep(0.2)
    with grpc.insecure_channel(f"unix:{address}", [("grpc.enable_http_proxy", 0)]) as channel:
        for request in requests:
            try:
                response = PredictionServiceStub(channel).Predict(request, timeout=START_SECONDS)
            except grpc.RpcError as error:
                raise InputError(f"{error.code().name}: {error.details()}") from None
            require_answer(request, to_columns(response.outputs))


def _listens(address: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(address) == 0


def check_in_bare_session(model: Path) -> None:
    """Starts a fresh process, which loads the model and replays its warm-up requests.

    `tf.saved_model.load` accepts models that fail in TF Serving's `Session`, and so may the process
    that exported one.
    """
    process = subprocess.run(
        [sys.executable, "-m", __name__, str(model.resolve())],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[2],
        # It imports from its working folder, and leaves the GPU to the process that trained.
        env=os.environ | {"PYTHONSAFEPATH": "", "CUDA_VISIBLE_DEVICES": ""},
        check=False,
    )
    if process.returncode:
        said = process.stdout.strip().rpartition("\n")[2]
        cause = said or f"the process ended with status {process.returncode}"
        raise InputError(f"the model does not run in a bare Session: {cause}")


def _check(path: Path) -> None:
    model, requests = SavedModelEngine(path), read_warmup(path)
    if not requests:
        raise InputError("it has no warm-up requests")
    warm_up(model, requests + trial_requests(model.signatures))


if __name__ == "__main__":
    gc.disable()  # The process is brief, and makes millions of lasting objects.
    atexit.register(gc.freeze)
    try:
        _check(Path(sys.argv[1]))
    except Exception as error:  # Whatever went wrong is the parent's reason to refuse the model.
        print(" ".join(str(error).split())[:400])
        sys.exit(1)
