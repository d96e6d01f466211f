"""Checkpoints in a folder: what is refused, and what the files say of languages."""

import io
import os
import pickle
import shutil
import zipfile

import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from sentencepiece import SentencePieceTrainer

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.pretrained.exporting import export_huggingface
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.pretrained.languages import source_prefix
from keras_transformer.pretrained.repository import Repository
from keras_transformer.text.new_pieces import MIN_IN_SOURCES, with_pieces_for
from keras_transformer.text.tokenizer import PieceTable


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def exported(saved_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("huggingface") / "model"
    result = invoke("export", "--model", saved_model, "--format=huggingface", "--output", folder)
    assert result.exit_code == 0
    return folder


@pytest.fixture
def folder(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "marian")


def test_an_export_comes_back_as_the_same_model(exported, saved_model, source, target):
    before, after = read_saved_model(saved_model).model, Pretrained(exported, "en", "de").model()
    assert_allclose(after((source, target)), before((source, target))[..., :400], atol=1e-5)


def test_a_model_that_neither_family_can_express_is_refused(make_model, tokenizer, tmp_path):
    model = make_model(vocabulary_size=400, norm="pre")
    with pytest.raises(kt.InputError, match=r"Marian needs model\.norm = 'post'; T5 needs"):
        export_huggingface(model, tokenizer, DecodeSettings(), tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", None, "has no config.json"),
        ("config.json", b"[", "config.json cannot be read: Expecting value: line 1"),
        ("config.json", {"model_type": "bart"}, "model_type = 'bart'. Only Marian and T5"),
        ("config.json", {"decoder_ffn_dim": 7}, "decoder_ffn_dim = 7, which is not supported"),
        ("config.json", {"d_model": "wide"}, "config.json cannot be read"),
        ("config.json", {"eos_token_id": 9999}, "not all among the 400 pieces"),
        ("config.json", {"d_model": 32}, "model.shared.weight has the shape (400, 16)"),
        ("config.json", {"encoder_layers": 2}, "lack model.encoder.layers.1."),
        ("config.json", {"task_specific_params": {"translation_a_to_b": None}}, "cannot be read"),
        ("source.spm", None, "has no source.spm"),
        ("target.spm", b"", "target.spm is not a SentencePiece model"),
        ("vocab.json", {"extra": 777}, "without a gap"),
        ("model.safetensors", None, "has no model.safetensors and no pytorch_model.bin"),
        ("model.safetensors", b"\x10" * 99, "model.safetensors cannot be read"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (
            "tokenizer_config.json",
            {"source_lang": "fr"},
            "translates fr to any language, and not en-de",
        ),
    ],
)
def test_a_bad_checkpoint_gets_one_line(folder, change, file, content, message):
    if content is None:
        (folder / file).unlink()
    elif isinstance(content, dict):
        change(folder / file, **content)
    else:
        (folder / file).write_bytes(content)
    output = folder.with_name("imported")
    result = invoke("import", folder, "--source=en", "--target=de", "--output", output)
    error = result.stderr.splitlines()[-1]
    assert (result.exit_code, message in error, str(folder) in error) == (2, True, True), error
    assert not output.exists()


def test_weights_for_a_far_larger_vocabulary_are_refused(make_model, tokenizer, tmp_path):
    export_huggingface(make_model(vocabulary_size=900), tokenizer, DecodeSettings(), tmp_path / "a")
    with pytest.raises(kt.InputError, match=r"\(900, 16\), and .* call for \(400, 16\)"):
        Pretrained(tmp_path / "a", "en", "de").model()


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_pickle_runs_no_code(folder, zipped):
    (folder / "model.safetensors").unlink()
    content = pickle.dumps({"weight": MakesAFolder(folder / "made")})
    if zipped:
        with zipfile.ZipFile(folder / "pytorch_model.bin", "w") as archive:
            archive.writestr("archive/data.pkl", content)
    else:
        (folder / "pytorch_model.bin").write_bytes(content)
    with pytest.raises(kt.InputError, match=r"asks to run \w+\.mkdir"):
        Pretrained(folder, "en", "de").model()
    assert not (folder / "made").exists()


@pytest.mark.parametrize(
    ("stated", "pieces", "pair", "prefix"),
    [
        (("eng", "deu"), [], "en-US de", ""),
        (("en", "ROMANCE"), [">>fr<<", ">>pt<<", ">>pt_BR<<"], "en pt-BR", ">>pt_BR<<"),
        (("en", "gmw"), [">>nld<<", ">>deu<<"], "en de", ">>deu<<"),
        (("en", "gmw"), [">>nld<<", ">>deu<<"], "en fr", None),
        (("en", "zh"), [">>cmn_Hans<<", ">>cmn_Hant<<"], "en zh-TW", ">>cmn_Hant<<"),
        (("en", "sla"), [">>srp_Cyrl<<", ">>srp_Latn<<"], "en sr-Latn", ">>srp_Latn<<"),
        (("ROMANCE", "en"), [], "fr en", ""),
        (("ROMANCE", "en"), [], "ja en", None),
        (("en", "de"), [], "de en", None),
        ((None, None), ["<2de>", "<2fr>"], "ja fr", "<2fr>"),
    ],
)
def test_languages_are_matched_in_any_notation(folder, change, stated, pieces, pair, prefix):
    change(folder / "tokenizer_config.json", source_lang=stated[0], target_lang=stated[1])
    (folder / "README.md").write_text("---\nlanguage: [fr, pt, en]\n---\n")
    if prefix is None:
        with pytest.raises(kt.InputError, match=f"and not {pair.replace(' ', '-')}"):
            source_prefix(Repository(folder), pieces, *pair.split())
    else:
        assert source_prefix(Repository(folder), pieces, *pair.split()) == prefix


def test_pieces_are_added_where_the_corpus_can_teach_them(corpus):
    proto, sentences = io.BytesIO(), (pair.source for pair in corpus.validation)
    SentencePieceTrainer.train(
        sentence_iterator=sentences, model_writer=proto, vocab_size=60, minloglevel=2
    )
    plain = kt.Tokenizer(proto.getvalue())
    table = PieceTable(pieces=plain.pieces(), special_ids=plain.special_ids)
    base = kt.Tokenizer(proto.getvalue(), table=table)
    pairs = [("the é", "the")] * MIN_IN_SOURCES + [("the ř", "the Ö")] * 3 + [("the", "the Ω")]

    extended = with_pieces_for(base, pairs)
    assert extended.pieces() == [*base.pieces(), "Ö", "é"]
    assert extended.encode(["the dog"]) == base.encode(["the dog"])
    assert extended.decode(extended.target.encode(["the Öé"])) == ["the Öé"]
    assert extended.source.is_unreadable(["é", "ř", "Ö"]).numpy().tolist() == [False, True, True]
    assert with_pieces_for(extended, pairs).to_bytes() == extended.to_bytes()
