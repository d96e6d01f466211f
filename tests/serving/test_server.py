import shutil

import grpc
import pytest
import tensorflow as tf
from google.protobuf.json_format import ParseDict
from tensorflow_serving.apis import (
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from serving.client import Client
from serving.errors import ServingError
from serving.server import Server
from serving.versions import publish
from serving.watcher import VersionWatcher


@pytest.fixture(scope="module")
def server(saved_model, tmp_path_factory):
    base = tmp_path_factory.mktemp("versions")
    publish(saved_model, base, 7)
    with Server(base, port=0) as server:
        yield server


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as channel:
        yield channel


def predict(channel, inputs=None, output_filter=(), **model_spec):
    request = predict_pb2.PredictRequest(output_filter=output_filter)
    ParseDict({"name": "translator", **model_spec}, request.model_spec)
    for name, value in (inputs or {"text": ["A dog."]}).items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
    return prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=60)


def test_it_listens_on_loopback(server):
    assert server.address.startswith("127.0.0.1:")


def test_the_client_gets_what_the_translator_gives(server, translator):
    texts = ["A dog.", "", "Ein Mädchen 🙂"]
    with Client(server.address) as client:
        *rows, too_long = client.translate([*texts, "dog " * 50])
        assert client.translate([]) == []
    assert [row.text for row in rows] == translator.translate(texts)
    assert "longer than" in too_long.error


def test_a_response_names_its_version_and_fills_the_typed_fields(channel):
    inputs = {"text": ["A dog.", "A cat."], "beam_size": [1, 2]}
    response = predict(channel, inputs, ["score"], signature_name="beam", version=7)
    assert (response.model_spec.version.value, list(response.outputs)) == (7, ["score"])
    assert [score < 0 for score in response.outputs["score"].float_val] == [True, True]


def test_status_says_which_version_is_ready(channel):
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "translator"})
    response = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus(request)
    (status,) = response.model_version_status
    assert (status.version, status.state) == (7, status.AVAILABLE)


@pytest.mark.parametrize(
    ("request_fields", "code"),
    [
        ({"name": "other"}, "NOT_FOUND"),
        ({"version": 6}, "NOT_FOUND"),
        ({"signature_name": "other"}, "FAILED_PRECONDITION"),
        ({"version_label": "stable"}, "INVALID_ARGUMENT"),
        ({"output_filter": ["other"]}, "INVALID_ARGUMENT"),
        ({"inputs": {"other": ["a"]}}, "INVALID_ARGUMENT"),
        ({"inputs": {"text": [1]}}, "INVALID_ARGUMENT"),
        ({"inputs": {"text": "a"}}, "INVALID_ARGUMENT"),
        (
            {"inputs": {"text": ["a"], "beam_size": [1, 2]}, "signature_name": "beam"},
            "INVALID_ARGUMENT",
        ),
    ],
    ids=str,
)
def test_faults_get_tf_servings_status_codes(channel, request_fields, code):
    with pytest.raises(grpc.RpcError) as failure:
        predict(channel, **request_fields)
    assert failure.value.code().name == code


def test_the_client_names_the_server_and_the_cause(server):
    client = Client(server.address, model_name="other")
    with client, pytest.raises(ServingError, match=f"{server.address}: NOT_FOUND"):
        client.translate(["A dog."])


def test_a_taken_port_is_refused(server, saved_model):
    with pytest.raises(ServingError, match="Cannot listen"):
        Server(saved_model, port=int(server.address.rpartition(":")[2]))


def test_a_new_version_replaces_the_old_unless_it_is_broken(saved_model, tmp_path):
    publish(saved_model, tmp_path, 1)
    watcher = VersionWatcher(tmp_path)
    (publish(saved_model, tmp_path, 2) / "saved_model.pb").write_text("damaged")
    watcher.refresh()
    assert watcher.current.number == 1
    publish(saved_model, tmp_path, 3)
    watcher.refresh()
    assert watcher.current.number == 3


def test_a_version_that_was_seen_half_copied_is_served_once_whole(saved_model, tmp_path, caplog):
    publish(saved_model, tmp_path, 1)
    watcher = VersionWatcher(tmp_path)
    (tmp_path / "2").mkdir()
    watcher.refresh()
    watcher.refresh()
    assert caplog.text.count("Still serving version 1") == 1
    shutil.copytree(saved_model, tmp_path / "2", dirs_exist_ok=True)
    watcher.refresh()
    assert watcher.current.number == 2
