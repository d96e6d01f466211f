import pytest

import keras_transformer as kt
from keras_transformer.inference.loading import load_saved_model
from keras_transformer.tasks import DEFAULT_TASK
from serving.client import Client


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layer": 2}, "^There is no setting layer.$"),
        ({"layers": 0}, "^layers = 0: should be greater than 0.$"),
        ({"heads": 3}, "^3 heads do not divide"),
    ],
)
def test_a_bad_model_setting(changes, message):
    with pytest.raises(kt.InputError, match=message):
        kt.TransformerConfig.preset("tiny", vocabulary_size=100, **changes)


@pytest.mark.parametrize("changes", [{"beam": 2}, {"beam_size": 0}, {"glossary": {"dog": ""}}])
def test_a_bad_decode_setting(changes):
    with pytest.raises(kt.InputError, match=next(iter(changes))):
        DEFAULT_TASK.decode_settings(**changes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: Client(retries=5), "retries"),
        (lambda client: client.translate("A dog."), "not one string"),
        (lambda client: client.translate(None), "list of strings"),
        (lambda client: client.align([None]), "not a string"),
        (lambda client: client.translate(["A"], 2, glossary={"a": "b"}), "not both"),
        (lambda client: client.translate(["A"], glossary=["a"]), "glossary"),
        (lambda client: client.translate(["A"], "wide"), "beam_size"),
        (lambda client: client.n_best(["A"], 2**31), "32-bit"),
        (lambda client: client.sample(["A"], 1), "seeds"),
        (lambda client: client.sample(["A"], [1], "hot"), "temperature"),
        (lambda client: client.score(["A"], []), "one value for each text"),
    ],
)
def test_a_bad_argument_to_the_client_needs_no_server(call, message):
    with Client() as client, pytest.raises(kt.InputError, match=message):
        call(client)


@pytest.mark.parametrize("ids", [[4, 5], [["a"]], [[-1]], [[10**6]]])
def test_bad_ids(tokenizer, ids):
    with pytest.raises(kt.InputError):
        tokenizer.decode(ids)


@pytest.mark.parametrize("load", [kt.Tokenizer.load, load_saved_model])
def test_a_missing_file(load, tmp_path):
    with pytest.raises(kt.InputError, match="absent"):
        load(tmp_path / "absent")
