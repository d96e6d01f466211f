import shutil
import sys
from pathlib import Path

import pytest
import tensorflow as tf
import tensorflow_text

from keras_transformer.errors import ServingError
from keras_transformer.export.warmup import WARMUP, write_warmup
from keras_transformer.inference.signature_tensors import predict_request
from serving.validation import check_in_bare_session, check_in_model_server, unlinked_ops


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
    with pytest.raises(ServingError, match="bare Session: it has no warm-up requests"):
        check_in_bare_session(tmp_path / "model")


def write_program(folder, script):
    program = folder / "tensorflow_model_server"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return str(program)


def test_a_server_program_gets_each_warm_up_request(saved_model, tmp_path):
    """The embedded server takes the real one's flags, and starts on any TensorFlow."""
    serve = Path(sys.executable).with_name("keras-transformer")
    program = write_program(tmp_path, f'exec "{serve}" serve "$1" "$2" "$3" --rest_api_port=0')
    model = shutil.copytree(saved_model, tmp_path / "model")
    requests = [predict_request("translator", "greedy", {"text": [t]}) for t in (b"A", b"\xff")]
    write_warmup(model, requests)
    with pytest.raises(ServingError, match="answers its warm-up request with the error"):
        check_in_model_server(program, model)


def test_a_server_program_that_stops_is_quoted(saved_model, tmp_path):
    program = write_program(tmp_path, "echo Op type not registered >&2; exit 255")
    with pytest.raises(ServingError, match=r"status 255\. Op type not registered"):
        check_in_model_server(program, saved_model)
