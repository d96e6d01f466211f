import re

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import keras_transformer as kt
from keras_transformer.config.settings import MAX_INPUT_BYTES, DecodeSettings
from keras_transformer.export.warmup import read_warmup
from keras_transformer.inference.graph import TranslationGraph
from keras_transformer.inference.saved_model_engine import MIN_PART_ROWS
from keras_transformer.inference.sentence_decoder import CHUNK_TOKENS
from keras_transformer.inference.signature import MAX_ROW_BYTES
from keras_transformer.inference.signature_tensors import (
    SIGNATURES,
    describe_signatures,
    to_columns,
)
from keras_transformer.tasks import DEFAULT_TASK

TEXTS = ["A dog.", "The old woman sees a hungry cat in the garden.", "½ 🙂 한", "Today"]


def test_the_export_translates_as_the_translator_does(translator, loaded):
    translations = [row.text for row in loaded.translate(TEXTS)]
    assert translations == translator.translate(TEXTS)
    assert all(translations)


def test_the_default_signature_is_the_promised_one(loaded):
    signature = loaded.signatures["serving_default"]
    assert {
        name: (tf.as_dtype(tensor.dtype).name, [dim.size for dim in tensor.tensor_shape.dim])
        for name, tensor in (*signature.inputs.items(), *signature.outputs.items())
    } == {
        "text": ("string", [-1]),
        "translation": ("string", [-1]),
        "score": ("float32", [-1]),
        "error": ("string", [-1]),
        "warnings": ("string", [-1]),
    }


def test_other_engines_describe_the_signatures_as_the_saved_model_has_them(loaded):
    def types(signature):
        sides = signature.inputs, signature.outputs
        return [{name: tensor.dtype for name, tensor in side.items()} for side in sides]

    for name, described in describe_signatures(SIGNATURES).items():
        assert types(described) == types(loaded.signatures[name])


def test_a_translator_takes_an_exports_engine(translator, loaded, tmp_path):
    over_export = kt.Translator.from_engine(loaded)
    assert over_export.translate(TEXTS) == translator.translate(TEXTS)
    with pytest.raises(kt.InputError, match="SavedModelEngine has none"):
        over_export.export(tmp_path)


def test_all_signatures_share_one_search(saved_model):
    (graph,) = SavedModel.FromString((saved_model / "saved_model.pb").read_bytes()).meta_graphs
    ops = (  # Sorting uses TopKV2 too.
        {node.op for node in each.node_def if "sort/" not in node.name}
        for each in graph.graph_def.library.function
    )
    assert sum({"MatMul", "TopKV2"} <= each for each in ops) == 1


def test_a_list_that_runs_in_parts_keeps_its_order(loaded):
    texts = [f"{TEXTS[n % 2]} {'A cat. ' * (n % 3)}" for n in range(2 * MIN_PART_ROWS + 1)]
    alone = {text: loaded.translate([text])[0].text for text in set(texts)}
    assert len(set(alone.values())) > 2
    assert [row.text for row in loaded.translate(texts)] == [alone[text] for text in texts]
    n = [1] * (len(texts) - 1) + [3]  # So the parts' outputs differ in width.
    found = loaded.run("n_best", {"text": [text.encode() for text in texts], "n": n})
    assert np.count_nonzero(found["translation"], axis=1).tolist() == n


def test_it_loads_in_python_too(saved_model, loaded):
    greedy = tf.saved_model.load(str(saved_model)).signatures["greedy"](text=TEXTS)
    assert [text.decode() for text in greedy["translation"].numpy()] == [
        row.text for row in loaded.translate(TEXTS, beam_size=1)
    ]


@pytest.mark.parametrize("texts", [[], [b""], [b"\xff", b"x" * 20_001, b"A dog."]])
def test_every_signature_warms_up_and_has_a_row_for_each_text(saved_model, loaded, texts):
    requests = {each.model_spec.signature_name: each for each in read_warmup(saved_model)}
    assert set(requests) == {name for name in loaded.signatures if not name.startswith("__")}
    for name, request in requests.items():
        options = {key: [row[0]] * len(texts) for key, row in to_columns(request.inputs).items()}
        outputs = loaded.run(name, options | {"text": texts})
        assert {len(column) for column in outputs.values()} == {len(texts)}
        assert list(map(bool, outputs["error"])) == [text not in (b"", b"A dog.") for text in texts]


def test_a_translation_does_not_depend_on_its_batch(loaded):
    for text, together in zip(TEXTS, loaded.translate(TEXTS), strict=True):
        (alone,) = loaded.translate([text])
        assert (alone.text, alone.score) == (together.text, pytest.approx(together.score, abs=1e-4))


def test_a_request_of_many_chunks_keeps_its_order(loaded):
    repeats = CHUNK_TOKENS // 16
    expected = [row.text for row in loaded.translate(TEXTS)] * repeats
    assert [row.text for row in loaded.translate(TEXTS * repeats)] == expected


def test_a_caller_in_this_process_may_pass_more_than_one_call_takes(translator, loaded):
    texts = ["A dog." + " " * 19_000] * 30
    assert all(loaded.run("serving_default", {"text": list(map(str.encode, texts))})["error"])
    expected = translator.translate(texts[:1]) * 30
    assert [row.text for row in loaded.translate(texts)] == translator.translate(texts) == expected


@pytest.mark.parametrize("item", [None, float("nan")])
def test_what_is_not_text_is_named(translator, tokenizer, item):
    for method in (translator.translate, tokenizer.encode):
        with pytest.raises(kt.InputError, match=rf"texts\[1\] is not a string: {item}"):
            method(["A dog.", item])
    with pytest.raises(kt.InputError, match=r"texts\[0\] is not a string: b'A dog"):
        tokenizer.encode([b"A dog."])


def test_each_row_has_its_own_beam_size(loaded):
    sizes = [1, 256, 4, 0]
    outputs = loaded.run("beam", {"text": [TEXTS[1]] * 4, "beam_size": sizes})
    alone = [loaded.translate([TEXTS[1]], size)[0].score for size in sizes[:3]]
    assert outputs["score"][:3] == pytest.approx(alone, abs=1e-4)
    assert alone[1] > alone[0]
    assert b"beam_size" in outputs["error"][3]


def test_blank_rows_stay_blank_and_no_rows_give_none(loaded):
    assert loaded.translate(["", " \t", "\xa0\u3000"]) == [("", 0, "", (), None)] * 3
    assert loaded.translate([]) == []


def test_a_bad_row_gets_an_error_and_spares_its_batch(loaded):
    texts = [b"\xff\xfe", "\ud800", b"A\0 \0", b"x" * 20_001, b"\xef\xbb\xbfA dog."]
    *bad, good = loaded.translate(texts)
    assert [row.error for row in bad] == (
        ["the text is not valid UTF-8"] * 2
        + ["the text has a NUL, as UTF-16 would", "the text is longer than 20,000 bytes"]
    )
    assert not any(row.text for row in bad)
    assert good.text == loaded.translate(["A dog."])[0].text


def test_a_paragraph_is_its_sentences_with_their_line_breaks(loaded):
    one, two, three = loaded.translate(["Dr. Cat ran 3.5 km.", "A dog!", "Today"])
    (whole,) = loaded.translate(["Dr. Cat ran 3.5 km. A dog!\r\n\r\nToday\n"])
    assert whole.text == f"{one.text} {two.text}\r\n\r\n{three.text}\n"
    assert whole.score == pytest.approx(one.score + two.score + three.score, abs=1e-3)


def test_n_best_lists_descend_from_the_translation_and_keep_spans(loaded):
    texts = ["A dog.", "See https://example.org/A. Today", ""]
    for rows, best in zip(loaded.n_best(texts, 3), loaded.translate(texts), strict=True):
        assert rows[0].text == best.text
        assert [row.score for row in rows] == sorted((row.score for row in rows), reverse=True)
        assert [row.text.count("https://example.org/A") for row in rows] == [
            "http" in best.text
        ] * 3
    mixed = loaded.run("n_best", {"text": ["A dog."] * 3, "n": [1, 6, 10**9]})
    assert np.count_nonzero(mixed["score"], axis=1).tolist() == [1, 6, 0]


def test_a_sample_depends_on_its_text_and_seed_alone(loaded):
    together = [row.text for row in loaded.sample([TEXTS[1], "A dog.", "A dog."], [1, 1, 2])]
    assert loaded.sample(["A dog."], [1])[0].text == together[1] != together[2]
    assert "temperature" in loaded.sample(["A dog."], [1], float("nan"))[0].error


def test_the_score_of_a_pair_is_the_models_log_probability(loaded, translator, tokenizer):
    texts, translations = TEXTS[:2], ["Ein Hund sieht die Katze.", ""]
    rows = loaded.score([*texts, "a", "dog " * 300], [*translations, b"\xff", "a"])
    for row, pair in zip(rows, zip(texts, translations, strict=True), strict=False):
        source, labels = tokenizer.encode(list(pair))
        logits = translator.engine.model((np.array([source]), np.array([[2, *labels[:-1]]])))
        total = tf.nn.log_softmax(logits[0]).numpy()[range(len(labels)), labels].sum()
        assert row.score == pytest.approx(total / ((5 + len(labels)) / 6) ** 0.6, abs=1e-3)
    assert [row.error for row in rows[2:]] == [
        "the translation is not valid UTF-8",
        "the text is longer than 256 tokens",
    ]


def test_each_target_token_spreads_its_attention_over_the_source(loaded):
    short, _, blank = loaded.align([*TEXTS[:2], ""])
    assert short.text == loaded.translate(TEXTS[:1])[0].text
    assert "".join(short.source_tokens) == "▁A▁dog.</s>"
    assert_allclose(np.sum(short.attention, axis=1), [1] * len(short.target_tokens), atol=1e-5)
    assert_allclose(short.attention, loaded.align(TEXTS[:1])[0].attention, atol=1e-5)
    assert blank == ("", [], [], [], "", ())


def test_no_marker_or_line_break_reaches_the_output(loaded, corpus):
    rows = loaded.translate([pair.source for pair in corpus.validation])
    assert not re.search("<0x|⁇|▁|\ufffd|[\r\n]", "".join(row.text for row in rows))


def test_learned_positions_bound_input_and_output(make_model, tokenizer):
    model = make_model(vocabulary_size=400, layers=1, positions="learned", max_positions=8)
    served = TranslationGraph(model, tokenizer, DecodeSettings(length_penalty=5.0), DEFAULT_TASK)
    outputs = served.translate(tf.constant(["the the", "the " * 9]))
    assert outputs["error"].numpy().tolist() == [b"", b""]
    assert min(outputs["score"]) > -1e3


def test_the_translator_raises_for_what_it_cannot_translate(translator):
    with pytest.raises(kt.InputError, match=r"texts\[1\]: the text is longer"):
        translator.translate(["A dog.", "dog " * 6000])
    with pytest.raises(kt.InputError, match="list of strings"):
        translator.translate("A dog.")


def test_an_export_never_replaces_another(translator, saved_model):
    with pytest.raises(kt.InputError, match="already exists"):
        translator.export(saved_model)


def test_what_the_client_cuts_off_no_export_takes():
    assert MAX_INPUT_BYTES <= MAX_ROW_BYTES
