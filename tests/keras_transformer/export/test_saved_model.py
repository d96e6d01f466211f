import re

import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import keras_transformer as kt
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.export import graph
from serving.bare_session import translate_in_bare_session
from serving.loaded_model import LoadedModel

TEXTS = ["A dog.", "The old woman sees a hungry cat in the garden.", "½ 🙂 한", "Today"]


@pytest.fixture(scope="module")
def loaded(saved_model):
    return LoadedModel(saved_model)


def test_the_export_translates_in_a_bare_session_as_the_translator_does(translator, saved_model):
    rows = translate_in_bare_session(saved_model, TEXTS)
    assert [row.text for row in rows] == translator.translate(TEXTS)
    assert all(row.text for row in rows)


def test_the_graph_needs_neither_python_nor_xla_and_has_a_row_for_each_text(saved_model):
    (meta,) = SavedModel.FromString((saved_model / "saved_model.pb").read_bytes()).meta_graphs
    functions = meta.graph_def.library.function
    ops = {node.op for node in meta.graph_def.node} | {n.op for f in functions for n in f.node_def}
    assert "SentencepieceTokenizeOp" in ops
    assert not {op for op in ops if re.search("PyFunc|Xla", op)}

    signature = meta.signature_def["serving_default"]
    assert {
        name: (tf.as_dtype(tensor.dtype).name, [dim.size for dim in tensor.tensor_shape.dim])
        for name, tensor in (*signature.inputs.items(), *signature.outputs.items())
    } == {
        "text": ("string", [-1]),
        "translation": ("string", [-1]),
        "score": ("float32", [-1]),
        "error": ("string", [-1]),
    }


def test_a_translation_does_not_depend_on_its_batch(loaded):
    for text, together in zip(TEXTS, loaded.translate(TEXTS), strict=True):
        (alone,) = loaded.translate([text])
        assert (alone.text, alone.score) == (together.text, pytest.approx(together.score, abs=1e-4))


def test_a_request_of_many_chunks_keeps_its_order(loaded):
    repeats = graph.CHUNK_TOKENS // 16
    expected = [row.text for row in loaded.translate(TEXTS)] * repeats
    assert [row.text for row in loaded.translate(TEXTS * repeats)] == expected


def test_each_row_has_its_own_beam_size(loaded):
    sizes = [1, 256, 4, 0]
    outputs = loaded.signatures["beam"](text=tf.constant([TEXTS[1]] * 4), beam_size=sizes)
    alone = [loaded.translate([TEXTS[1]], size)[0].score for size in sizes[:3]]
    assert outputs["score"].numpy()[:3] == pytest.approx(alone, abs=1e-4)
    assert alone[1] > alone[0]
    assert b"beam_size" in outputs["error"].numpy()[3]


def test_blank_rows_stay_blank_and_no_rows_give_none(loaded):
    assert loaded.translate(["", " \t", "\xa0\u3000"]) == [("", 0, "")] * 3
    assert loaded.translate([]) == []


def test_a_bad_row_gets_an_error_and_spares_its_batch(loaded):
    texts = [b"\xff\xfe", b"A\0 \0", b"dog " * 50, b"x" * 10**6, b"\xef\xbb\xbfA dog.\r\n"]
    *bad, good = loaded.translate(texts)
    assert [row.error for row in bad] == (
        ["the text is not valid UTF-8"] * 2 + ["the text is longer than 40 tokens"] * 2
    )
    assert not any(row.text for row in bad)
    assert good.text == loaded.translate(["A dog."])[0].text


def test_no_marker_or_line_break_reaches_the_output(loaded, corpus):
    rows = loaded.translate([pair.source for pair in corpus.validation])
    assert not re.search("<0x|⁇|▁|\ufffd|[\r\n]", "".join(row.text for row in rows))


def test_learned_positions_bound_input_and_output(make_model, tokenizer):
    model = make_model(vocabulary_size=400, layers=1, positions="learned", max_positions=8)
    served = graph.TranslationGraph(model, tokenizer, DecodeSettings(length_penalty=5.0))
    outputs = served.translate(tf.constant(["the the", "the " * 9]))
    assert outputs["error"].numpy().tolist() == [b"", b"the text is longer than 8 tokens"]
    assert outputs["score"][0] > -1e3


def test_the_translator_raises_for_what_it_cannot_translate(translator):
    with pytest.raises(kt.InputError, match=r"texts\[1\]: the text is longer"):
        translator.translate(["A dog.", "dog " * 50])
    with pytest.raises(TypeError, match="list of strings"):
        translator.translate("A dog.")


def test_an_export_never_replaces_another(translator, saved_model):
    with pytest.raises(kt.InputError, match="already exists"):
        translator.export(saved_model)
