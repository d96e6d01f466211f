"""What the real TF Serving does with the files of serving/deploy, beyond the contract."""

import contextlib
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from click.testing import CliRunner
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub
from tfx.types import standard_artifacts as standard

import keras_transformer as kt
from components.artifacts import model_folder, read_summary, set_blessing
from components.serving_validator import ServingValidator
from keras_transformer.cli.main import main
from keras_transformer.inference.graph import TranslationGraph
from keras_transformer.inference.signature_tensors import predict_request
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.versions import canary_folder
from publishing import publish, roll_back
from serving.client import Client

pytestmark = pytest.mark.slow

CLIENTS = 32


@pytest.fixture(scope="module")
def versions(quick_to_load, tmp_path_factory):
    return publish(quick_to_load, tmp_path_factory.mktemp("versions"), 1).parent


@pytest.fixture(scope="module")
def server(start_tf_serving, versions):
    return start_tf_serving(versions)


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as channel:
        yield channel


@contextlib.contextmanager
def repeating(action, threads, pause=0.0):
    """Yields a list, which afterwards has what each thread's calls returned."""
    done, results = threading.Event(), []

    def repeat(number):
        found = [action(number)]
        while not done.wait(pause):
            found.append(action(number))
        return found

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(repeat, number) for number in range(threads)]
        try:
            yield results
        finally:
            done.set()
        results += [each.result() for each in running]


def states(channel, name):
    request = GetModelStatusRequest(model_spec={"name": name})
    with contextlib.suppress(grpc.RpcError):  # It knows no model that never had a version.
        listed = ModelServiceStub(channel).GetModelStatus(request, 60).model_version_status
        return [(each.version, each.State.Name(each.state)) for each in listed]
    return []


def until_state(channel, version, state, name="translator"):
    """Its limit is short of the five minutes for which the default flags retry a broken version."""
    deadline = time.monotonic() + 240
    while (version, state) not in states(channel, name):
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_no_call_fails_through_a_release_a_broken_one_and_a_rollback(
    server, channel, versions, quick_to_load
):
    def ask(number):
        """With no retries, which would hide a failure."""
        text = [f"A dog sees {number}12345.".encode()]
        request = predict_request("translator", "serving_default", {"text": text})
        response = PredictionServiceStub(channel).Predict(request, timeout=120)
        assert f"{number}12345".encode() in response.outputs["translation"].string_val[0]
        return response.model_spec.version.value

    with repeating(ask, CLIENTS, pause=0.5) as answered_by:
        publish(quick_to_load, versions, 2)
        until_state(channel, 1, "END")
        (versions / "3").mkdir()
        until_state(channel, 3, "END")
        assert roll_back(versions, 1) == 4
        until_state(channel, 2, "END")
    assert {version for thread in answered_by for version in thread} >= {1, 2}
    assert ask(0) == 4


def test_a_canary_comes_and_goes_and_never_holds_up_the_served_model(
    start_tf_serving, quick_to_load, tmp_path
):
    versions, name = publish(quick_to_load, tmp_path / "translator", 1).parent, "translator-canary"
    canary = canary_folder(versions)
    (canary / "2").mkdir(parents=True)  # Broken from the start.
    server = start_tf_serving(versions)
    with (
        grpc.insecure_channel(server.address) as channel,
        Client(server.address, retries=0) as served,
        Client(server.address, model_name=name) as candidate,
        repeating(lambda _: served.translate(["A dog."])[0].text, 1, pause=0.5) as answers,
    ):
        until_state(channel, 2, "END", name)
        publish(quick_to_load, canary, 3)
        until_state(channel, 3, "AVAILABLE", name)
        expected = candidate.translate(["A dog."])[0].text
        shutil.rmtree(canary)
        publish(quick_to_load, versions, 3)
        until_state(channel, 3, "AVAILABLE")
        until_state(channel, 3, "END", name)
    assert set(answers[0]) == {expected}


def test_anothers_malformed_requests_fail_none_of_the_clients(server, channel):
    def send_malformed(number):
        request = predict_request("translator", "serving_default", {"text": [[b"a", b"b"]]})
        if number:
            request = predict_request("translator", "serving_default", {"text": [b"a"]})
            request.inputs["text"].dtype, request.inputs["text"].int_val[:] = 3, [1]  # DT_INT32
        with pytest.raises(grpc.RpcError):
            PredictionServiceStub(channel).Predict(request, timeout=120)

    with Client(server.address) as client:
        (expected,) = client.translate(["A dog."])
        with repeating(send_malformed, 2, pause=0.005), ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(client.translate, [["A dog."]] * 60))
    assert {row.text for (row,) in answers} == {expected.text}


def test_it_answers_health_checks(channel):
    health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 60)
    assert health.status == health.SERVING


def test_the_serving_validator_runs_it(model_server_on_path, saved_model, tmp_path):
    candidate, gate, blessing = standard.Model(), standard.ModelBlessing(), standard.InfraBlessing()
    candidate.uri = str(tmp_path)
    shutil.copytree(saved_model, model_folder(candidate))
    set_blessing(gate, True, "")
    ServingValidator.test_call(candidate, gate, blessing, "")
    assert read_summary(blessing).endswith("in a bare Session and in tensorflow_model_server")
    assert blessing.get_custom_property("blessed") == 1


def test_it_runs_a_model_of_another_shape(
    start_tf_serving, make_model, tokenizer, tmp_path, monkeypatch
):
    only_default = lambda graph: {"serving_default": graph.translate}  # noqa: E731
    monkeypatch.setattr(TranslationGraph, "serving_signatures", only_default)
    shape = {"norm": "pre", "activation": "gelu", "encoder_layers": 2, "decoder_layers": 1}
    translator = kt.Translator(
        make_model(vocabulary_size=400, **shape), tokenizer, max_extra_tokens=3
    )
    translator.export(tmp_path / "1")
    with Client(start_tf_serving(tmp_path).address) as client:
        assert [client.translate(["A dog."])[0].text] == translator.translate(["A dog."])


def test_it_serves_an_imported_model_with_every_signature(start_tf_serving, tmp_path):
    arguments = ["import", "hf://google-t5/t5-small", "--source=en", "--target=de", "--output"]
    assert CliRunner().invoke(main, [*arguments, str(tmp_path / "1")]).exit_code == 0
    origin = read_manifest(tmp_path / "1").stored()["pretrained"]
    assert (origin["license"], len(origin["revision"])) == ("apache-2.0", 40)

    text, expected = "The house is wonderful.", "Das Haus ist wunderbar."
    with Client(start_tf_serving(tmp_path).address, timeout=120) as client:
        (paragraph,) = client.translate([f"{text} Dvořák writes to a@b.org."])
        assert paragraph.text == f"{expected} Dvořák schreibt an a@b.org."
        assert client.translate([text], beam_size=1)[0].text == expected
        assert client.sample([text], [1], temperature=0.01)[0].text == expected
        best, second = client.n_best([text], 2)[0]
        assert (best.text, second.score < best.score) == (expected, True)
        assert client.score([text], [expected])[0].score == pytest.approx(best.score, abs=1e-3)
        assert client.align([text])[0].target_tokens[:2] == ["▁Das", "▁Haus"]
