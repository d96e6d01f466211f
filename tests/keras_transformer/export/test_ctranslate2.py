import json
import shutil

import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.export.ctranslate2 import export_ctranslate2
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.inference.loading import load_engine
from serving.manifest import MANIFEST, read_manifest


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


def export(model, output, *options):
    return invoke("export", "--model", model, "--format=ctranslate2", "--output", output, *options)


@pytest.fixture(scope="module")
def converted(saved_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("ctranslate2") / "model"
    assert export(saved_model, path).exit_code == 0
    return path


def test_a_saved_model_gives_back_its_weights_and_settings(saved_model, translator, tokenizer):
    restored = read_saved_model(saved_model)
    weights = zip(restored.model.get_weights(), translator.engine.model.get_weights(), strict=True)
    for after, before in weights:
        assert_array_equal(after, before)
    assert restored.tokenizer.pieces() == tokenizer.pieces()
    assert restored.decode == DecodeSettings(max_extra_tokens=3, max_sentence_tokens=40)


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


def test_rows_are_read_as_the_saved_model_reads_them(loaded, converted):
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
        [(row.text, row.error) for row in model.translate(rows, 1)]
        for model in (loaded, load_engine(converted))
    )
    assert theirs == ours


def test_it_gives_n_best_lists_and_refuses_what_it_cannot_do(converted):
    model = load_engine(converted)
    (rows,) = model.n_best(["A dog."], 3)
    assert rows[0] == model.translate(["A dog."])[0]
    assert rows[0].score > rows[1].score > rows[2].score
    assert model.translate([""]) == [("", 0, "")]
    with pytest.raises(kt.InputError, match="cannot sample"):
        model.sample(["A dog."], [1])


def test_int8_keeps_its_provenance_and_the_commands_take_it(saved_model, converted, tmp_path):
    small = tmp_path / "int8"
    export(saved_model, small, "--quantize", "int8")
    assert (small / "model.bin").stat().st_size < (converted / "model.bin").stat().st_size
    assert read_manifest(small)["model_id"] == read_manifest(saved_model)["model_id"]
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


def test_int8_weights_compute_in_float32_where_their_sums_could_overflow(
    saved_model, tmp_path, monkeypatch
):
    export(saved_model, tmp_path / "int8", "--quantize", "int8")
    monkeypatch.setattr("keras_transformer.hardware.CPU_INFO", tmp_path / "cpuinfo")
    for flags, compute_type in (("avx2", "float32"), ("avx2 avx_vnni", "int8_float32")):
        (tmp_path / "cpuinfo").write_text(f"flags\t\t: fpu {flags}\n")
        assert load_engine(tmp_path / "int8")._translator.compute_type == compute_type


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
        (export(saved_model, damaged / "model.bin/inside"), "model.bin is a file"),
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
        ('"decode"', '"other"', "is damaged: decode: Field required"),
        ('"layers": 1', '"layers": "x"', "is damaged: model.layers"),
        ('"layers": 1', '"layers": 2', "missing or damaged"),
    ],
)
def test_a_manifest_that_does_not_fit_is_one_line(saved_model, tmp_path, old, new, message):
    manifest = shutil.copytree(saved_model, tmp_path / "model") / MANIFEST
    manifest.write_text(manifest.read_text().replace(old, new))
    result = export(tmp_path / "model", tmp_path / "output")
    assert message in result.stderr
    assert result.exit_code == 2
