import shutil
import sys

import pytest
import tensorflow as tf
import tensorflow_text

from keras_transformer.errors import InputError
from keras_transformer.export.validation import (
    check_in_bare_session,
    check_in_model_server,
    unlinked_ops,
)
from keras_transformer.export.warmup import WARMUP, write_warmup
from keras_transformer.inference.signature_tensors import predict_request


def test_our_export_needs_only_what_is_linked(saved_model):
    assert unlinked_ops(saved_model) == []


@pytest.mark.parametrize(
    ("inner", "missing"),
    [
        (lambda text: tf.py_function(len, [text], tf.int32), "EagerPyFunc"),
        (lambda text: tensorflow_text.utf8_binarize(text), "TFText>Utf8Binarize"),
        (lambda text: tf.function(tf.exp, jit_compile=True)(1.0), "jit_compile"),
    ],
)
def test_what_tf_serving_lacks_is_found_inside_functions(tmp_path, inner, missing):
    module = tf.Module()
    nested = tf.function(inner, autograph=False)
    module.call = tf.function(lambda text: nested(text), [tf.TensorSpec([None], tf.string)], False)
    tf.saved_model.save(module, str(tmp_path))
    assert unlinked_ops(tmp_path) == [missing]


def test_a_model_without_warm_up_requests_is_refused(saved_model, tmp_path):
    (shutil.copytree(saved_model, tmp_path / "model") / WARMUP).unlink()
    with pytest.raises(InputError, match="bare Session: it has no warm-up requests"):
        check_in_bare_session(tmp_path / "model")


# As TF Serving's server.cc has it: a port, which is 8500 by default, is open on every interface
# unless it is 0, and so is one for REST. The socket is listened on beside them.
MODEL_SERVER = """
import argparse, concurrent.futures, pathlib, grpc, tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc as service
from keras_transformer.inference.loading import load_engine

parser = argparse.ArgumentParser()
defaults = {"port": 8500, "rest_api_port": 0, "grpc_socket_path": "", "model_base_path": ""}
for flag, default in defaults.items():
    parser.add_argument(f"--{flag}", type=type(default), default=default)
flags, _ = parser.parse_known_args()
assert flags.port == flags.rest_api_port == 0, "It would be open to other machines."
engine = load_engine(pathlib.Path(flags.model_base_path, "1"))

class Predictions(service.PredictionServiceServicer):
    def Predict(self, request, context):
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        outputs = engine.run(request.model_spec.signature_name, inputs).items()
        return predict_pb2.PredictResponse(outputs={n: tf.make_tensor_proto(x) for n, x in outputs})

server = grpc.server(concurrent.futures.ThreadPoolExecutor())
service.add_PredictionServiceServicer_to_server(Predictions(), server)
server.add_insecure_port(f"unix:{flags.grpc_socket_path}")
server.start()
server.wait_for_termination()
"""


def write_program(folder, script):
    program = folder / "tensorflow_model_server"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return str(program)


def test_a_server_program_gets_each_warm_up_request_and_opens_no_port(saved_model, tmp_path):
    script = tmp_path / "server.py"
    script.write_text(MODEL_SERVER)
    program = write_program(tmp_path, f'exec "{sys.executable}" "{script}" "$@"')
    model = shutil.copytree(saved_model, tmp_path / "model")
    requests = [predict_request("translator", "greedy", {"text": [t]}) for t in (b"A", b"\xff")]
    write_warmup(model, requests)
    with pytest.raises(InputError, match="answers its warm-up request with the error"):
        check_in_model_server(program, model)


def test_a_server_program_that_stops_is_quoted(saved_model, tmp_path):
    program = write_program(tmp_path, "echo Op type not registered >&2; exit 255")
    with pytest.raises(InputError, match=r"status 255\. Op type not registered"):
        check_in_model_server(program, saved_model)
