"""What the embedded server does beyond the contract."""

import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from keras_transformer.errors import InputError, ServingError
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.loading import load_engine
from keras_transformer.inference.signature_tensors import describe_signatures, predict_request
from publishing import publish
from serving.client import Client
from serving.embedded import grpc_api, rest_api
from serving.embedded.metrics import Metrics
from serving.embedded.server import Server


@pytest.fixture(scope="module")
def versions(saved_model, tmp_path_factory):
    return publish(saved_model, tmp_path_factory.mktemp("versions"), 7).parent


@pytest.fixture(scope="module")
def server(versions):
    with Server(versions, load_engine, port=0, rest_port=0, max_queued_rows=4) as server:
        yield server


class Hold:
    """Stops each batch of at least that many bytes before the model, until it is let go."""

    def __init__(self, server, monkeypatch, least_bytes=0):
        self.batches, self.go = [], threading.Event()
        self.server, run = server, server.watcher.current.engine.run

        def held(signature, inputs, *timeout):
            if timeout and len(inputs["text"][0]) >= least_bytes:  # A warm-up has no timeout.
                self.batches.append(list(inputs["text"]))
                assert self.go.wait(60)
            return run(signature, inputs, *timeout)

        monkeypatch.setattr(server.watcher.current.engine, "run", held)

    def until_waiting(self, rows):
        until(lambda: self.batches and self.server.models["translator"].queued_rows() == rows)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def ask(server, text, **options):
    with Client(server.address, retries=0, **options) as client:
        return client.translate([text])[0].text


def post(server, body, path="/v1/models/translator:predict"):
    connection = http.client.HTTPConnection(server.rest_address, timeout=60)
    connection.request("POST" if body else "GET", path, body)
    with connection.getresponse() as response:
        answer = response.status, json.load(response)
    connection.close()
    return answer


def test_it_listens_on_loopback(server):
    assert server.address.startswith("127.0.0.1:")
    assert server.rest_address.startswith("127.0.0.1:")


def test_it_is_healthy_and_describes_its_services(server):
    with grpc.insecure_channel(server.address) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        questions = [
            reflection_pb2.ServerReflectionRequest(list_services=""),
            reflection_pb2.ServerReflectionRequest(
                file_containing_symbol="tensorflow.serving.PredictionService"
            ),
        ]
        stub = reflection_pb2_grpc.ServerReflectionStub(channel)
        listed, described = stub.ServerReflectionInfo(iter(questions))
    assert health.status == health.SERVING
    names = {service.name for service in listed.list_services_response.service}
    assert "tensorflow.serving.ModelService" in names
    assert b"GetModelMetadata" in described.file_descriptor_response.file_descriptor_proto[0]


def test_waiting_requests_share_a_batch_and_more_than_fit_are_turned_away(server, monkeypatch):
    hold = Hold(server, monkeypatch)
    with ThreadPoolExecutor(5) as clients:
        asked = [clients.submit(ask, server, "A dog.")]
        hold.until_waiting(0)
        asked += [clients.submit(ask, server, f"{n}2345") for n in range(4)]
        hold.until_waiting(4)
        with pytest.raises(ServingError, match="UNAVAILABLE: The batch queue is full"):
            ask(server, "One more.")
        assert post(server, '{"instances": ["One more."]}')[0] == 503
        hold.go.set()
        assert [each.result() for each in asked[1:]] == [f"{n}2345" for n in range(4)]
    assert list(map(len, hold.batches)) == [1, 4]


def test_a_request_past_its_deadline_is_never_decoded(server, monkeypatch):
    hold = Hold(server, monkeypatch)
    with ThreadPoolExecutor(1) as clients:
        clients.submit(ask, server, "First.")
        hold.until_waiting(0)
        with pytest.raises(ServingError, match="DEADLINE_EXCEEDED"):
            ask(server, "Late.", timeout=0.5)
        hold.until_waiting(0)
        hold.go.set()
    ask(server, "Last.")
    assert hold.batches == [[b"First."], [b"Last."]]


def test_small_requests_pass_a_large_one_whose_rest_is_dropped_with_its_client(server, monkeypatch):
    hold = Hold(server, monkeypatch, least_bytes=15_000)
    rows = [str(n).encode() * 15_000 for n in range(4)]
    with grpc.insecure_channel(server.address) as channel:
        request = predict_request("translator", "serving_default", {"text": rows[:3]})
        large = PredictionServiceStub(channel).Predict.future(request)
        hold.until_waiting(2)
        assert ask(server, "12345") == "12345"
        large.cancel()
        hold.until_waiting(0)
    hold.go.set()
    ask(server, rows[3].decode())
    assert hold.batches == [[rows[0]], [rows[3]]]


def test_stalled_uploads_are_closed(server, monkeypatch):
    for api in (grpc_api, rest_api):
        monkeypatch.setattr(api, "UPLOAD_SECONDS", 0.1)
    host, _, port = server.rest_address.partition(":")
    with socket.create_connection((host, port), timeout=60) as connection:
        head = (
            "POST /v1/models/translator:predict HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n"
        )
        connection.sendall(f"{head}{{".encode())
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")

    ended = threading.Event()
    with grpc.insecure_channel(server.address) as channel:
        call = channel.stream_unary("/tensorflow.serving.PredictionService/Predict")
        with pytest.raises(grpc.RpcError, match="The request is late"):
            call(iter(ended.wait, True), timeout=60)
    ended.set()


def test_a_failed_batch_does_not_stop_the_next(server, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(server.watcher.current.engine, "run", lambda *_: 1 / 0)
        with pytest.raises(ServingError, match="INTERNAL"):
            ask(server, "A dog.")
    assert ask(server, "A dog.")


def test_a_request_over_the_size_limit_is_refused(server):
    status, body = post(server, json.dumps({"instances": ["x" * 10**6] * 5}))
    assert (status, list(body)) == (413, ["error"])
    with Client(server.address) as client, pytest.raises(ServingError, match="RESOURCE_EXHAUSTED"):
        client._send("serving_default", {"text": [b"x" * 10**6] * 5})


def test_a_taken_port_is_refused(server, saved_model):
    grpc_port, rest_port = (
        int(a.rpartition(":")[2]) for a in (server.address, server.rest_address)
    )
    with (
        pytest.raises(InputError, match="listen for gRPC"),
        Server(saved_model, load_engine, port=grpc_port),
    ):
        pass
    with (
        pytest.raises(InputError, match="for REST"),
        Server(saved_model, load_engine, port=0, rest_port=rest_port),
    ):
        pass


def test_stopping_refuses_new_requests_and_answers_those_it_has(saved_model, monkeypatch):
    server = Server(saved_model, load_engine, port=0, rest_port=0).__enter__()
    hold = Hold(server, monkeypatch)
    with ThreadPoolExecutor(3) as threads:
        running = threads.submit(ask, server, "11111")
        hold.until_waiting(0)
        queued = threads.submit(post, server, '{"inputs": ["22222"]}')
        hold.until_waiting(1)
        stopped = threads.submit(server.__exit__)
        time.sleep(1)
        with pytest.raises(ServingError, match="UNAVAILABLE"):
            ask(server, "33333")
        hold.go.set()
        assert running.result() == "11111"
        assert queued.result()[1]["outputs"]["translation"] == ["22222"]
        stopped.result()


def test_no_request_fails_through_a_broken_release_and_a_good_one(server, versions, saved_model):
    done = threading.Event()

    def keep_asking():
        answers = set()
        while not done.wait(0.2):
            answers.add(ask(server, "A dog."))
        return answers

    with ThreadPoolExecutor(2) as clients:
        asking = [clients.submit(keep_asking) for _ in range(2)]
        try:
            (versions / "8").mkdir()
            until(lambda: server.watcher.broken)
            listed = post(server, None, "/v1/models/translator")[1]["model_version_status"]
            publish(saved_model, versions, 9)
            until(lambda: server.watcher.current.number == 9)
        finally:
            done.set()
        assert [each.result() for each in asking] == [{ask(server, "A dog.")}] * 2
    assert [(each["version"], each["state"]) for each in listed] == [
        ("8", "END"),
        ("7", "AVAILABLE"),
    ]


def test_a_signature_that_is_called_is_warmed_up_in_later_versions(server):
    with Client(server.address) as client:
        client.score(["A"], ["A"])
    assert "score" in server.watcher.current.signatures_used


def test_it_serves_any_engine(saved_model):
    class Shouting(Engine):
        signatures = describe_signatures(["serving_default"])

        def run(self, signature, inputs, timeout=None, thread=0):
            loud = np.array([text.upper() for text in inputs["text"]], object)
            return {
                "translation": loud,
                "score": np.zeros(len(loud)),
                "error": loud * 0,
                "warnings": loud,
            }

    with (
        Server(saved_model, lambda _: Shouting(), port=0) as server,
        Client(server.address) as client,
    ):
        assert client.translate(["A dog.", "½"]) == [
            ("A DOG.", 0, "", ("A DOG.", "copied"), None),
            ("½", 0, "", ("½",), None),
        ]


def test_rows_and_their_failures_are_counted_by_version():
    metrics = Metrics()
    outputs = {
        "error": [b"", b"too long", b"", b""],
        "warnings": [b"a,untranslated", b"", b"a", b""],
    }
    for _ in range(2):
        metrics.count_rows("de", 7, outputs)
    for name, count in (("rows", 8), ("row_errors", 2), ("untranslated_rows", 2)):
        line = f'translator_{name}_total{{model_name="de",version="7"}} {count}.0'
        assert line in metrics.page().decode().splitlines()
