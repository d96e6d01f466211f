import io
import json

import pytest
from sentencepiece import SentencePieceTrainer

import keras_transformer as kt
from keras_transformer.config.architecture import SpecialIds
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.pretrained.exporting import export_huggingface
from keras_transformer.pretrained.t5 import T5


@pytest.fixture(scope="session")
def change():
    """Sets keys in a JSON file."""
    return lambda path, **values: path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.fixture(scope="session")
def unigram(corpus):
    """Like T5's: it normalizes, and has no bytes. Of punctuation it has ASCII's, and „."""
    proto = io.BytesIO()
    sentences = [text for pair in corpus.validation for text in pair[:2]]
    SentencePieceTrainer.train(
        sentence_iterator=iter([*sentences, "abcdefghijklmnopqrstuvwxyz äöüß Z12345678 '\"-„"]),
        model_writer=proto,
        vocab_size=120,
        character_coverage=1.0,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    return proto.getvalue()


@pytest.fixture
def checkpoint(make_model, unigram, tmp_path):
    """Writes a small `"marian"` or `"t5"` of two layers, as if it came from elsewhere."""

    def write(family, **changes):
        ids = SpecialIds(pad=0, start=0, end=1, unknown=2)
        own = T5.fixed if family == "t5" else {}
        model = make_model(vocabulary_size=120, special_ids=ids, **own, **changes)
        folder = tmp_path / family
        export_huggingface(model, kt.Tokenizer(unigram), DecodeSettings(), folder)
        (folder / "tokenizer_config.json").write_text("{}")
        if family == "t5":
            (folder / "source.spm").unlink()
        else:
            (folder / "spiece.model").rename(folder / "target.spm")
            ids = {piece: n for n, piece in enumerate(kt.Tokenizer(unigram).pieces())}
            (folder / "vocab.json").write_text(json.dumps(ids))
        return folder

    return write
