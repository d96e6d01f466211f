import json
import shutil

import ctranslate2
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.export.ctranslate2 import export_ctranslate2
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.inference.ctranslate2_search import CTranslate2Search, Sentence
from keras_transformer.inference.loading import load_engine
from keras_transformer.registry.manifest import MANIFEST, read_manifest


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


def export(model, output, *options):
    return invoke("export", "--model", model, "--format=ctranslate2", "--output", output, *options)


@pytest.fixture(scope="module")
def converted(saved_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("ctranslate2") / "model"
    assert export(saved_model, path).exit_code == 0
    return path


@pytest.fixture(scope="module")
def engine(converted):
    return load_engine(converted)


def test_a_saved_model_gives_back_its_weights_and_settings(saved_model, translator, tokenizer):
    restored = read_saved_model(saved_model)
    weights = zip(restored.model.get_weights(), translator.engine.model.get_weights(), strict=True)
    for after, before in weights:
        assert_array_equal(after, before)
    assert restored.tokenizer.pieces() == tokenizer.pieces()
    assert restored.decode == DecodeSettings(max_extra_tokens=3, max_sentence_tokens=40)


@pytest.mark.filterwarnings("ignore:texts")  # An untrained model often writes nothing usable.
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"positions": "learned", "activation": "swish"},
        {"norm": "pre", "activation": "gelu", "encoder_layers": 3, "decoder_layers": 1},
        {"output_bias": True, "heads": 3, "d_k": 4, "d_v": 4},
        {
            "norm": "pre",
            "norm_type": "rms",
            "positions": "relative",
            "bias": False,
            "activation": "gated_gelu",
            "tied_output": False,
        },
    ],
    ids=str,
)
def test_greedy_output_equals_ours(make_model, tokenizer, corpus, changes, tmp_path):
    model = make_model(vocabulary_size=400, **changes)
    texts = [pair.source for pair in corpus.validation][:30]
    decode = {"beam_size": 1, "max_extra_tokens": 2}
    export_ctranslate2(model, tokenizer, DecodeSettings(**decode), tmp_path / "model")
    theirs = [row.text for row in load_engine(tmp_path / "model").translate(texts)]
    assert theirs == kt.Translator(model, tokenizer, **decode).translate(texts)
    assert len(set(theirs)) > 5


def test_rows_are_read_as_the_saved_model_reads_them(loaded, engine):
    rows = [
        b"One 12345. Two.\nThree",
        b"\xff",
        b"A\0",
        b"dog " * 50,
        b"x" * 10**6,
        b" \t",
        b"\xef\xbb\xbfA dog.\r\n",
    ]
    ours, theirs = (
        [(row.text, row.error) for row in model.translate(rows, 1)] for model in (loaded, engine)
    )
    assert theirs == ours


@pytest.mark.parametrize(("signature", "option"), [("beam", "beam_size"), ("n_best", "n")])
def test_errors_and_limits_are_the_saved_models(loaded, engine, signature, option):
    crowd = [(b"A dog. " * 44, 256)] * 4
    rows = [(b"A dog.", size) for size in (0, 1, -1, 3, 257, 2**31 - 1)]
    rows += [(b"\xff", 0), (b"x" * 313, 256), (b"{n, plural, one {", 2), (b"", 2), *crowd]
    inputs = dict(zip(("text", option), map(list, zip(*rows, strict=True)), strict=True))
    ours, theirs = (model.run(signature, inputs) for model in (loaded, engine))
    assert list(theirs["error"]) == list(ours["error"])
    assert len(set(theirs["error"])) == 6
    assert_array_equal(theirs["translation"] == b"", ours["translation"] == b"")
    assert_array_equal(theirs["score"] == 0, ours["score"] == 0)


def test_a_rows_answer_does_not_depend_on_its_batch(engine, corpus):
    texts = [b"A", *(pair.source.encode() for pair in list(corpus.validation)[:11])]
    for sizes in ([1, 2, 5] * 4, [4] * 12):
        together = engine.run("beam", {"text": texts, "beam_size": sizes})
        alone = [engine.translate([t], size)[0] for t, size in zip(texts, sizes, strict=True)]
        assert [text.decode() for text in together["translation"]] == [row.text for row in alone]
        assert together["score"] == pytest.approx([row.score for row in alone], abs=1e-4)
    greedy = [text.decode() for text in engine.run("greedy", {"text": texts})["translation"]]
    assert greedy == [row.text for row in engine.translate(texts, 1)] != [r.text for r in alone]


def test_each_sentence_is_searched_as_if_alone_with_its_limit(converted, tokenizer, monkeypatch):
    monkeypatch.setattr("keras_transformer.inference.ctranslate2_search.usable_cores", lambda: 3)
    pieces, bare = tokenizer.pieces(), ctranslate2.Translator(str(converted))
    sentences = [Sentence(pieces[300 : 301 + n], 1, limit=n + 1) for n in range(12)]
    found = CTranslate2Search(converted, [], 40, d_model=512)(sentences, is_late=lambda: False)
    for sentence, (hypothesis,) in zip(sentences, found, strict=True):
        options = {"beam_size": 1, "max_decoding_length": sentence.limit, "length_penalty": 0}
        (alone,) = bare.translate_batch([sentence.pieces], **options)
        (ended,) = bare.score_batch([sentence.pieces], alone.hypotheses)
        assert hypothesis.log_probability == pytest.approx(sum(ended.log_probs), abs=1e-4)
        assert hypothesis.pieces == alone.hypotheses[0]


def test_a_batch_past_its_deadline_is_given_up(engine):
    with pytest.raises(TimeoutError):
        engine.run("greedy", {"text": [b"A <b>dog</b>.", b"A cat."]}, timeout=0)


def test_it_gives_n_best_lists_and_refuses_what_it_cannot_do(engine):
    (rows,) = engine.n_best(["A dog."], 3)
    assert rows[0] == engine.translate(["A dog."])[0]
    assert rows[0].score > rows[1].score > rows[2].score
    assert engine.translate([""]) == [("", 0, "", (), None)]
    with pytest.raises(kt.InputError, match=r"cannot sample.* sample, memory, score, align"):
        engine.sample(["A dog."], [1])


def test_int8_keeps_its_provenance_and_the_commands_take_it(saved_model, converted, tmp_path):
    small = tmp_path / "int8"
    export(saved_model, small, "--quantize", "int8")
    assert (small / "model.bin").stat().st_size < (converted / "model.bin").stat().st_size
    assert read_manifest(small).model_id == read_manifest(saved_model).model_id
    ours, theirs = (
        [row.score for row in model.translate(["A dog.", "The cat sees a bird."], 4)]
        for model in (load_engine(converted), load_engine(small))
    )
    assert theirs == pytest.approx(ours, rel=0.05)

    (tmp_path / "en").write_text("The old woman sees a hungry cat.\n")
    translated = invoke("translate", "--model", small, stdin=(tmp_path / "en").read_text())
    (tmp_path / "de").write_text(translated.stdout)
    files = ("--source", tmp_path / "en", "--reference", tmp_path / "de")
    assert json.loads(invoke("evaluate", "--model", small, *files, "--json").stdout)["chrf"] == 100


def test_int8_is_as_right_with_inputs_and_weights_that_would_overflow_16_bits(
    make_model, tokenizer, tmp_path
):
    """Every weight is at its row's largest. CTranslate2's own int8 fails this without VNNI."""
    model = make_model(vocabulary_size=400, layers=1, d_model=64, d_ff=64)
    model.set_weights([0.1 * np.sign(w) if w.ndim == 2 else w for w in model.get_weights()])
    scores = []
    for quantize in (None, "int8"):
        folder = tmp_path / str(quantize)
        export_ctranslate2(model, tokenizer, DecodeSettings(), folder, quantize)
        bare = ctranslate2.Translator(str(folder))
        (scored,) = bare.score_batch([tokenizer.pieces()[300:320]], [tokenizer.pieces()[320:340]])
        scores.append(scored.log_probs)
    assert bare.compute_type == "int8_float32"
    assert scores[1] == pytest.approx(scores[0], abs=0.15)


def test_only_older_int8_weights_compute_in_float32_where_their_sums_could_overflow(
    make_model, tokenizer, tmp_path, monkeypatch
):
    def compute_type(flags):
        (tmp_path / "cpuinfo").write_text(f"flags\t\t: fpu {flags}\n")
        return CTranslate2Search(folder, [], 9, d_model=16).compute_type

    folder = tmp_path / "int8"
    export_ctranslate2(make_model(vocabulary_size=400), tokenizer, DecodeSettings(), folder, "int8")
    monkeypatch.setattr("keras_transformer.runtime.hardware.CPU_INFO", tmp_path / "cpuinfo")
    assert compute_type("avx2") == "int8_float32"
    (folder / MANIFEST).write_text('{"format_version": 1, "quantization": "int8"}')
    assert (compute_type("avx2"), compute_type("avx2 avx_vnni")) == ("float32", "int8_float32")


def test_heads_that_the_format_cannot_express_are_refused(make_model, tokenizer, tmp_path):
    model = make_model(vocabulary_size=400, layers=1, d_k=4)
    with pytest.raises(kt.InputError, match="d_k = 4 and d_v = 8"):
        export_ctranslate2(model, tokenizer, DecodeSettings(), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_used_folder_and_a_damaged_model_are_one_line(saved_model, converted, tmp_path):
    damaged = shutil.copytree(converted, tmp_path / "damaged")
    (damaged / "model.bin").write_bytes(b"")
    for result, message in (
        (export(saved_model, converted), "already exists"),
        (export(saved_model, damaged / "model.bin/inside"), "lies in the model"),
        (export(converted, tmp_path / "again"), "needs a SavedModel"),
        (invoke("translate", "--model", damaged, stdin="A dog."), "does not load in CTranslate2"),
    ):
        (line,) = result.stderr.splitlines()
        assert message in line
        assert result.exit_code == 2


def test_the_working_folder_is_not_replaced(saved_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "already exists" in export(saved_model, ".").stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"decode"', '"other"', "is damaged: it lacks `model` or `decode`"),
        ('"layers": 1', '"layers": "x"', "is damaged: model: layers = "),
        ('"layers": 1', '"layers": 2', "missing or damaged"),
    ],
)
def test_a_manifest_that_does_not_fit_is_one_line(saved_model, tmp_path, old, new, message):
    manifest = shutil.copytree(saved_model, tmp_path / "model") / MANIFEST
    manifest.write_text(manifest.read_text().replace(old, new))
    result = export(tmp_path / "model", tmp_path / "output")
    assert message in result.stderr
    assert result.exit_code == 2


def test_a_translation_that_is_cut_off_at_the_limit_pays_for_its_end(
    make_model, tokenizer, tmp_path
):
    model = make_model(vocabulary_size=tokenizer.vocabulary_size, layers=1, output_bias=True)
    model.output_bias.assign(9.0 * (np.array(tokenizer.pieces()) == "▁Pferd"))
    ours = kt.Translator(model, tokenizer, beam_size=1, max_extra_tokens=3).engine
    export_ctranslate2(model, tokenizer, ours.settings, tmp_path / "model")
    (row,), (expected,) = (
        each.translate(["The dog sees a cat."]) for each in (load_engine(tmp_path / "model"), ours)
    )
    assert row.text.startswith("Pferd Pferd Pferd Pferd")
    assert row == expected._replace(score=pytest.approx(expected.score, abs=1e-3))


def test_a_search_gives_the_attention_that_a_pass_of_its_own_would(engine, tokenizer):
    texts = ["A dog.", "The old cat sees a dog."]
    sentences = [engine._sentence(ids, beam_size=3) for ids in tokenizer.encode(texts)]
    for sentence, found in zip(sentences, engine.search(sentences, lambda: False), strict=True):
        for each in found:
            alone = engine.search.attention(sentence.pieces, each.pieces)
            size = len(each.pieces)
            np.testing.assert_allclose(each.attention[:size], alone[:size], atol=1e-4)
