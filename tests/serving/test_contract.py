"""What any server of a released model must do. It uses TensorFlow's stubs and urllib alone.

It runs against the embedded server with each engine and the real TF Serving, or against the one
server that TRANSLATOR_GRPC and TRANSLATOR_REST name.
"""

import base64
import gzip
import json
import os
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import tensorflow as tf
from google.protobuf.json_format import ParseDict
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

MODEL = "/v1/models/translator"
TF_SERVING = pytest.param("tf_serving", marks=pytest.mark.slow)
SERVERS = (
    ["named"] if "TRANSLATOR_GRPC" in os.environ else ["savedmodel", "ctranslate2", TF_SERVING]
)
SIGNATURES = {"serving_default", "greedy", "beam", "n_best", "sample", "glossary", "score", "align"}
SIGNATURES |= {"memory"}


@pytest.fixture(scope="module", params=SERVERS)
def addresses(request, tmp_path_factory):
    if request.param == "named":
        yield os.environ["TRANSLATOR_GRPC"], os.environ["TRANSLATOR_REST"]
        return
    from keras_transformer.inference.loading import ENGINES
    from publishing import publish
    from serving.embedded.server import Server

    model = request.getfixturevalue(
        "with_ctranslate2" if request.param == "ctranslate2" else "quick_to_load"
    )
    versions = publish(model, tmp_path_factory.mktemp("versions"), 1).parent
    if request.param == "tf_serving":
        server = request.getfixturevalue("start_tf_serving")(versions)
        yield server.address, server.rest_address
        return
    with Server(versions, ENGINES[request.param], port=0, rest_port=0) as server:
        yield server.address, server.rest_address


@pytest.fixture(scope="module")
def channel(addresses):
    with grpc.insecure_channel(addresses[0]) as channel:
        yield channel


@pytest.fixture(scope="module")
def rest(addresses):
    def rest(path, body=None, headers=()):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(f"http://{addresses[1]}{path}", data, dict(headers))
        try:
            response = urllib.request.urlopen(request, timeout=120)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            is_json = response.headers.get_content_type() == "application/json"
            return response.status, json.load(response) if is_json else response.read().decode()

    return rest


@pytest.fixture(scope="module")
def version(channel):
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "translator"})
    response = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus(request, timeout=60)
    (ready,) = (each for each in response.model_version_status if each.state == each.AVAILABLE)
    return ready.version


def predict(channel, inputs=None, output_filter=(), timeout=120, **model_spec):
    request = predict_pb2.PredictRequest(output_filter=output_filter)
    ParseDict({"name": "translator", **model_spec}, request.model_spec)
    for name, value in (inputs or {"text": ["A dog."]}).items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
    return prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout)


def translate(channel, *texts):
    outputs = predict(channel, {"text": list(texts)}).outputs
    return [text.decode() for text in outputs["translation"].string_val]


def test_a_response_names_its_version_and_fills_the_typed_fields(channel, version):
    inputs = {"text": ["A dog.", "A cat."], "beam_size": [1, 2]}
    response = predict(channel, inputs, ["score"], signature_name="beam", version=version)
    assert (response.model_spec.version.value, list(response.outputs)) == (version, ["score"])
    assert [score < 0 for score in response.outputs["score"].float_val] == [True, True]


def test_markup_and_each_rows_own_terms_come_through(channel):
    text = "- The <b>old</b> bird sees %s in 1987, and {n, plural, one {# dog} other {# dogs}}."
    inputs = {"text": [text] * 3, "terms": ["bird\tPiepmatz", "", "bird"]}
    outputs = predict(channel, inputs, signature_name="glossary").outputs
    ours, plain, _ = (each.decode() for each in outputs["translation"].string_val)
    assert list(map(bool, outputs["error"].string_val)) == [False, False, True]
    assert ("Piepmatz" in ours, "Piepmatz" in plain, ours[:2]) == (True, False, "- ")
    parts = "<b>", "</b>", "%s", "1987", "{n, plural, one {", "} other {"
    assert [ours.count(part) for part in parts] == [1] * len(parts)


def test_a_match_guides_its_own_row(channel):
    match = {"match_source": ["A dog.", ""], "match_translation": ["Ein Hund bellt", ""]}
    inputs = {"text": ["A dog."] * 2, "terms": [""] * 2, **match}
    try:
        outputs = predict(channel, inputs, signature_name="memory").outputs
    except grpc.RpcError as error:
        if "CTranslate2" in error.details():
            pytest.skip("That engine lacks the signature.")
        raise
    guided, alone = outputs["translation"].string_val
    assert guided.startswith(b"Ein Hund")
    assert alone == predict(channel).outputs["translation"].string_val[0]


def test_a_bad_row_spares_the_others(channel):
    outputs = predict(channel, {"text": [b"\xff", b"A dog.", b"x" * 1_000_001, b""]}).outputs
    assert list(map(bool, outputs["error"].string_val)) == [True, False, True, False]
    assert list(map(bool, outputs["translation"].string_val)) == [False, True, False, False]


def test_a_row_that_is_too_much_work_for_its_beam_is_refused_alone(channel):
    texts = ["A dog.\n" + "1\n" * 9990] * 8 + ["A dog."]
    outputs = predict(
        channel, {"text": texts, "n": [256] * 8 + [2]}, signature_name="n_best"
    ).outputs
    message = b"the text is longer than the 312 bytes that its beam allows"
    assert outputs["error"].string_val == [message] * 8 + [b""]
    assert tf.make_ndarray(outputs["translation"]).shape == (9, 2)


def test_a_batch_that_is_too_much_work_loses_only_its_long_rows(channel):
    outputs = predict(channel, {"text": ["A dog. " * 2850] * 200 + ["A dog."]}).outputs
    errors = outputs["error"].string_val
    assert [b"more work than 512,000 bytes" in error for error in errors] == [True] * 200 + [False]
    assert outputs["translation"].string_val[-1].decode() == translate(channel, "A dog.")[0]


def test_a_wide_beam_counts_by_its_square(channel):
    inputs = {"text": ["A dog. " * 44] * 4, "beam_size": [256] * 4}
    errors = predict(channel, inputs, signature_name="beam").outputs["error"].string_val
    assert [b"more work than" in error for error in errors] == [True] * 4


def test_long_rows_keep_their_order_and_their_own_number_of_outputs(channel):
    texts = [f"A dog sees {n}2345." + " " * 15_000 for n in range(3)]
    outputs = predict(channel, {"text": texts, "n": [1, 3, 2]}, signature_name="n_best").outputs
    rows = tf.make_ndarray(outputs["translation"])
    found = [[f"{n}2345".encode() in text for text in row] for n, row in enumerate(rows)]
    assert found == [[True, False, False], [True, True, True], [True, True, False]]


def test_concurrent_requests_each_get_their_own_answer(channel):
    texts = [[f"A dog sees {n}2345."] * (n % 3 + 1) for n in range(1, 17)]
    with ThreadPoolExecutor(16) as clients:
        together = list(clients.map(lambda rows: translate(channel, *rows), texts))
    assert together == [translate(channel, *rows) for rows in texts]
    assert all(f"{n}2345" in rows[0] for n, rows in enumerate(together, start=1))


def test_metadata_lists_the_signatures(channel, version):
    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": "translator"})
    stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
    with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
        stub.GetModelMetadata(request, timeout=60)
    request.metadata_field.append("signature_def")
    response = stub.GetModelMetadata(request, timeout=60)
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert response.metadata["signature_def"].Unpack(signatures)
    listed = set(signatures.signature_def)
    assert listed >= SIGNATURES or listed == SIGNATURES - {"sample", "score", "align", "memory"}
    for lacking in SIGNATURES - listed:
        with pytest.raises(
            grpc.RpcError, match=rf"(?s)FAILED_PRE.*CTranslate2.* cannot .*{lacking}"
        ):
            predict(channel, signature_name=lacking)
    n_best = signatures.signature_def["n_best"].outputs
    assert [len(n_best[name].tensor_shape.dim) for name in ("score", "error")] == [2, 1]
    assert response.model_spec.version.value == version


@pytest.mark.parametrize(
    ("request_fields", "code"),
    [
        ({"name": "other"}, "NOT_FOUND"),
        ({"version": 10**9}, "NOT_FOUND"),
        ({"signature_name": "other"}, "FAILED_PRECONDITION"),
        ({"version_label": "stable"}, "INVALID_ARGUMENT"),
        ({"output_filter": ["other"]}, "INVALID_ARGUMENT"),
        ({"output_filter": ["score", "score"]}, "INVALID_ARGUMENT"),
        ({"inputs": {"other": ["a"]}}, "INVALID_ARGUMENT"),
        ({"inputs": {"text": [1]}}, "INVALID_ARGUMENT"),
        ({"inputs": {"text": "a"}}, "INVALID_ARGUMENT"),
        ({"inputs": {"text": ["a"] * 257}}, "INVALID_ARGUMENT"),
        (
            {"inputs": {"text": ["a"], "beam_size": [1, 2]}, "signature_name": "beam"},
            "INVALID_ARGUMENT",
        ),
        ({"inputs": {"text": ["A dog. " * 50] * 256}, "timeout": 0.05}, "DEADLINE_EXCEEDED"),
    ],
)
def test_faults_get_their_status_codes(channel, request_fields, code):
    with pytest.raises(grpc.RpcError) as failure:
        predict(channel, **request_fields)
    assert failure.value.code().name == code


def test_rest_answers_rows_with_rows_and_columns_with_columns(rest, channel, version):
    texts = ["A dog.", "Ein Mädchen 🙂"]
    expected = translate(channel, *texts)
    for instances in (texts, [{"text": text} for text in texts]):
        status, body = rest(f"{MODEL}:predict", {"instances": instances})
        assert (status, [row["translation"] for row in body["predictions"]]) == (200, expected)
    for inputs in (texts, {"text": texts}):
        status, body = rest(f"{MODEL}/versions/{version}:predict", {"inputs": inputs})
        assert (status, body["outputs"]["translation"]) == (200, expected)


def test_rest_takes_bytes_and_other_signatures(rest):
    rows = [{"text": {"b64": base64.b64encode(t).decode()}, "n": 2} for t in (b"A dog.", b"\xff")]
    _, body = rest(f"{MODEL}:predict", {"signature_name": "n_best", "instances": rows})
    good, bad = body["predictions"]
    assert (len(good["translation"]), len(good["score"]), good["error"]) == (2, 2, "")
    assert "UTF-8" in bad["error"]


def test_rest_ignores_an_unknown_key(rest):
    plain = rest(f"{MODEL}:predict", {"instances": ["A dog."]})
    assert rest(f"{MODEL}:predict", {"instances": ["A dog."], "beam_size": 1}) == plain
    assert plain[0] == 200


def test_rest_takes_gzip_and_refuses_what_only_claims_to_be(rest):
    body, claim = b'{"instances": ["A dog."]}', {"Content-Encoding": "gzip"}
    assert rest(f"{MODEL}:predict", gzip.compress(body), claim) == rest(f"{MODEL}:predict", body)
    for false in (body, gzip.compress(body)[:20]):
        assert rest(f"{MODEL}:predict", false, claim)[0] == 400


def test_rest_gives_status_and_metadata(rest, version):
    ready = {"error_code": "OK", "error_message": ""}
    assert rest(f"{MODEL}/versions/{version}") == (
        200,
        {
            "model_version_status": [
                {"version": str(version), "state": "AVAILABLE", "status": ready}
            ]
        },
    )
    _, body = rest(f"{MODEL}/metadata")
    signatures = body["metadata"]["signature_def"]["signature_def"]
    assert signatures["serving_default"]["inputs"]["text"]["dtype"] == "DT_STRING"
    assert body["model_spec"]["version"] == str(version)


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/v1/models/other", None, 404),
        ("/v1/models/other:predict", {"instances": ["a"]}, 404),
        (f"{MODEL}/versions/999999999:predict", {"instances": ["a"]}, 404),
        (f"{MODEL}:predict", None, 400),
        (f"{MODEL}:predict", b"{", 400),
        (f"{MODEL}:predict", ["a"], 400),
        (f"{MODEL}:predict", {"instances": []}, 400),
        (f"{MODEL}:predict", {"instances": ["a"], "inputs": ["a"]}, 400),
        (f"{MODEL}:predict", {"instances": [1]}, 400),
        (f"{MODEL}:predict", {"instances": [None]}, 400),
        (f"{MODEL}:predict", {"instances": [{"b64": "!"}]}, 400),
        (f"{MODEL}:predict", {"instances": [{"other": "a"}]}, 400),
        (f"{MODEL}:predict", {"instances": ["a"], "signature_name": "other"}, 400),
        (f"{MODEL}:predict", {"instances": ["a"], "signature_name": "beam"}, 400),
        (
            f"{MODEL}:predict",
            {"inputs": {"text": ["a"], "n": [2**40]}, "signature_name": "n_best"},
            400,
        ),
    ],
)
def test_rest_faults_get_a_status_and_an_error(rest, path, body, status):
    answered, answer = rest(path, body)
    assert (answered, list(answer)) == (status, ["error"])


def test_metrics_count_requests(rest, channel):
    def count():
        lines = rest("/monitoring/prometheus/metrics")[1].splitlines()
        name = ':tensorflow:serving:request_count{model_name="translator",status="OK"}'
        return sum(float(line.split()[1]) for line in lines if line.startswith(name))

    before = count()
    translate(channel, "A dog.")
    assert count() > before
