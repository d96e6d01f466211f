"""The client, against a server that shouts back what it gets."""

import contextlib
import datetime
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import tensorflow as tf
from click.testing import CliRunner
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from keras_transformer.cli.main import main
from keras_transformer.errors import ServingError
from keras_transformer.inference.client import REQUEST_BYTES
from keras_transformer.inference.messages import DATA_TYPES, read_response, write_request
from keras_transformer.inference.signature import MAX_REQUEST_ROWS, MAX_ROW_BYTES
from serving.client import Client


class Shouter(prediction_service_pb2_grpc.PredictionServiceServicer):
    def __init__(self, failures=(), seconds=0):
        self.failures, self.seconds, self.requests = list(failures), seconds, []

    def Predict(self, request, context):
        texts = list(request.inputs["text"].string_val)
        self.requests.append(texts)
        time.sleep(self.seconds)
        if self.failures:
            context.abort(grpc.StatusCode[self.failures.pop()], "No.")
        shape = {"dim": [{"size": len(texts)}]}
        outputs = {
            "translation": {"dtype": "DT_STRING", "string_val": [text.upper() for text in texts]},
            "score": {"dtype": "DT_FLOAT", "float_val": [-1] * len(texts)},
            "error": {"dtype": "DT_STRING", "string_val": [b""] * len(texts)},
        }
        return predict_pb2.PredictResponse(
            outputs={name: TensorProto(tensor_shape=shape, **of) for name, of in outputs.items()}
        )


@contextlib.contextmanager
def serving(shouter, credentials=None, port=0):
    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(shouter, server)
    if credentials:
        port = server.add_secure_port("127.0.0.1:0", credentials)
    else:
        port = server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    try:
        yield f"localhost:{port}"
    finally:
        server.stop(None)


def shout(shouter, texts=("a",), **options):
    with serving(shouter) as address, Client(address, **options) as client:
        return [row.text for row in client.translate(texts)]


def test_a_call_imports_no_tensorflow_and_prints_nothing_else():
    code = (
        "import sys; from serving.client import Client\n"
        "with Client(sys.argv[1]) as client: print(client.translate(['a'])[0].text)\n"
        "print(*(name for name in sys.modules if name in ('tensorflow', 'keras')))"
    )
    with serving(Shouter()) as address:
        ran = subprocess.run([sys.executable, "-c", code, address], capture_output=True, check=True)
    assert (ran.stdout, ran.stderr) == (b"A\n\n", b"")


def test_its_messages_are_tensorflows_on_the_wire():
    columns = {
        "text": [b"a\0", b"", b"\xff"],
        "n": [-1, 0, 2**31 - 1],
        "seed": [-(2**63), 0, 7],
        "attention": [[[0.5, -2.0]], [[0.0, 1.0]]],
    }
    request = predict_pb2.PredictRequest.FromString(write_request("model", "beam", columns))
    assert (request.model_spec.name, request.model_spec.signature_name) == ("model", "beam")
    assert {name: tf.make_ndarray(t).tolist() for name, t in request.inputs.items()} == columns

    # TensorFlow packs numbers into `tensor_content`.
    packed = {name: tf.make_tensor_proto(columns[name], DATA_TYPES[name]) for name in columns}
    for tensors in (dict(request.inputs), packed):
        response = predict_pb2.PredictResponse(model_spec=request.model_spec, outputs=tensors)
        outputs, _ = read_response(response.SerializeToString())
        assert {name: array.tolist() for name, array in outputs.items()} == columns


def test_a_long_list_goes_in_parts_and_comes_back_in_order():
    texts = [f"row {n}" for n in range(600)] + ["x" * (REQUEST_BYTES // 2)] * 3
    shouter = Shouter()
    assert shout(shouter, texts) == [text.upper() for text in texts]
    assert list(map(len, shouter.requests)) == [MAX_REQUEST_ROWS, MAX_REQUEST_ROWS, 89, 2]
    assert shout(shouter, []) == []


def test_a_row_that_no_model_takes_does_not_overflow_the_request():
    assert list(map(len, shout(Shouter(), ["x" * 10**7, "a"]))) == [MAX_ROW_BYTES + 1, 1]


def test_a_wide_beam_makes_the_parts_smaller():
    shouter = Shouter()
    with serving(shouter) as address, Client(address) as client:
        client.translate(["x" * 40] * 5, beam_size=256)
    assert list(map(len, shouter.requests)) == [2, 2, 1]


def test_only_a_busy_or_absent_server_is_retried_and_not_forever():
    assert shout(Shouter(["UNAVAILABLE", "RESOURCE_EXHAUSTED"])) == ["A"]
    for failure, retries, attempts in (
        ("UNAVAILABLE", 1, 2),
        ("UNAVAILABLE", 0, 1),
        ("NOT_FOUND", 4, 1),
    ):
        shouter = Shouter([failure] * 5)
        with pytest.raises(ServingError, match=rf"localhost:\d+: {failure}: No"):
            shout(shouter, retries=retries)
        assert len(shouter.requests) == attempts


def test_a_call_waits_for_a_server_that_is_restarting():
    with serving(Shouter()) as address:
        client = Client(address, retries=1)
        client.translate(["a"])
    with client, ThreadPoolExecutor(1) as caller:
        answer = caller.submit(client.translate, ["b"])
        time.sleep(1)  # Longer than its one backoff.
        with serving(Shouter(), port=address.partition(":")[2]):
            assert answer.result()[0].text == "B"


def test_a_server_that_stays_away_is_named_as_the_cause():
    with serving(Shouter()) as address:
        client = Client(address, timeout=0.5)
    with client, pytest.raises(ServingError, match=r"in 0\.5 s, after UNAVAILABLE: .*refused"):
        client.translate(["a"])


def test_calls_spread_over_the_addresses_of_a_name():
    replicas = Shouter(), Shouter()
    with serving(replicas[0]) as one, serving(replicas[1]) as other:
        addresses = f"ipv4:{one},{other}".replace("localhost", "127.0.0.1")
        with Client(addresses) as client:
            for _ in range(40):
                client.translate(["a"])
    assert min(len(each.requests) for each in replicas) >= 10


def test_a_call_to_this_machine_goes_through_no_proxy(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_grpc_proxy", "example.org")
        assert shout(Shouter(), timeout=5) == ["A"]


def test_a_slow_server_meets_the_deadline():
    with pytest.raises(ServingError, match="DEADLINE_EXCEEDED"):
        shout(Shouter(seconds=1), timeout=0.1)


def self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private, certificate.public_bytes(pem)


def test_tls_trusts_only_the_given_roots(tmp_path):
    key, certificate = self_signed()
    (tmp_path / "ca.pem").write_bytes(certificate)
    with serving(Shouter(), grpc.ssl_server_credentials([(key, certificate)])) as address:
        command = ["translate", "--server", address, "--tls", "--ca-file", str(tmp_path / "ca.pem")]
        assert CliRunner().invoke(main, command, "a\nb\n").stdout == "A\nB\n"
        for tls in (True, False):
            client = Client(address, tls=tls, retries=0)
            with client, pytest.raises(ServingError, match="UNAVAILABLE"):
                client.translate(["a"])
