"""A canary's way to the served version, and back, as the real TF Serving sees it."""

import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from click.testing import CliRunner
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.export.trained import add_ctranslate2
from keras_transformer.inference.graph import TranslationGraph
from keras_transformer.inference.signature_tensors import predict_request
from keras_transformer.storage.workdir import Workdir
from publishing import publish, publish_canary

pytestmark = pytest.mark.slow


def test_only_promote_changes_what_is_served(
    start_tf_serving, quick_to_load, make_model, tokenizer, tmp_path, monkeypatch
):
    only_default = lambda graph: {"serving_default": graph.translate}  # noqa: E731
    monkeypatch.setattr(TranslationGraph, "serving_signatures", only_default)
    other = kt.Translator(make_model(vocabulary_size=400, layers=1), tokenizer, max_extra_tokens=6)
    other.export(tmp_path / "other")
    add_ctranslate2(tmp_path / "other", "int8")
    versions = publish(quick_to_load, Workdir(tmp_path).versions, 1).parent

    def ask(name="translator"):
        """The version and its translation. With no retries, which would hide a failure."""
        request = predict_request(name, "serving_default", {"text": [b"A dog."]})
        answer = PredictionServiceStub(channel).Predict(request, timeout=120)
        return answer.model_spec.version.value, answer.outputs["translation"].string_val[0].decode()

    def until(condition):
        deadline = time.monotonic() + 240
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.2)

    def has_canary():
        try:
            return ask("translator-canary")
        except grpc.RpcError:
            return False

    def serves_after(command, version):
        with ThreadPoolExecutor(1) as pool:
            asking = pool.submit(until, lambda: ask()[0] == version)
            assert CliRunner().invoke(main, [command, f"--model={tmp_path}"]).exit_code == 0
            asking.result()
        return ask()[1]

    with grpc.insecure_channel(start_tf_serving(versions).address) as channel:
        (_, old), (new,) = ask(), other.translate(["A dog."])
        assert old != new
        publish_canary(tmp_path / "other", versions, 1)
        until(has_canary)
        assert (ask(), ask("translator-canary")) == ((1, old), (1, new))
        assert serves_after("promote", 2) == new
        assert serves_after("rollback", 3) == old
