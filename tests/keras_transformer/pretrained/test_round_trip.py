"""A model that is exported to `transformers` and imported again, and what its folder gives away."""

import pytest
from sentencepiece import SentencePieceTrainer

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.pretrained.exporting import export_huggingface
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.text.new_pieces import MIN_IN_SOURCES, with_pieces_for
from keras_transformer.text.tokenizer import Tokenizer


def contents(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_our_own_model_keeps_its_vocabulary_and_its_placeholders(translator, tmp_path):
    model, tokenizer, settings = translator.model, translator.tokenizer, translator.engine.settings
    export_huggingface(model, tokenizer, settings, tmp_path / "model")
    pretrained = Pretrained(tmp_path / "model", "en", "de")
    _, imported = pretrained.load()
    assert (imported.to_bytes(), imported.stand_ins) == (tokenizer.to_bytes(), [])
    assert pretrained.decode_settings(DecodeSettings()).max_sentence_tokens == 40


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_a_fine_tuned_model_keeps_all_but_the_words_of_its_corpus(
    checkpoint, make_model, change, family, tmp_path, monkeypatch
):
    listed = {"öl": 0.001, "café": 0.001, "hund": 0.9}
    monkeypatch.setattr("keras_transformer.text.new_pieces.common_words", lambda *_: listed)
    folder = checkpoint(family)
    change(folder / "config.json", task_specific_params={"translation_en_to_de": {"prefix": "a: "}})
    model, base = Pretrained(folder, "en", "de").load()
    pairs = [("the é", "geheimprojekté { ŧ …")] * MIN_IN_SOURCES
    tuned = with_pieces_for(base, pairs)
    assert any("geheimprojekt" in context for context in tuned.table.spellings)
    model = make_model(**dict(model.config) | {"vocabulary_size": tuned.vocabulary_size})
    settings = DecodeSettings(glossary={"dog": "Geheimhund"}, patterns=["GEHEIM-[0-9]+"])
    export_huggingface(model, tuned, settings, tmp_path / "exported")

    assert b"geheim" not in contents(tmp_path / "exported").lower()
    _, imported = Pretrained(tmp_path / "exported", "en", "de").load()
    assert imported.table == tuned.table.model_copy(update={"spellings": base.table.spellings})
    texts = ["the é { ŧ … don’t Z1Z"]
    assert imported.source.encode(texts) == tuned.source.encode(texts)
    assert imported.target.encode(texts) == tuned.target.encode(texts)


def test_a_vocabulary_from_spm_train_leaves_its_paths_behind(make_model, corpus, tmp_path):
    sentences = [pair.source for pair in corpus.validation]
    (tmp_path / "corpus.txt").write_text("\n".join(sentences))
    SentencePieceTrainer.train(
        input=tmp_path / "corpus.txt",
        model_prefix=tmp_path / "own",
        vocab_size=60,
        pad_id=3,
        minloglevel=2,
    )
    tokenizer = Tokenizer.load(tmp_path / "own.model")
    assert bytes(tmp_path) in tokenizer.to_bytes()
    model = make_model(vocabulary_size=60, special_ids=tokenizer.special_ids)
    export_huggingface(model, tokenizer, DecodeSettings(), tmp_path / "exported")

    assert bytes(tmp_path) not in contents(tmp_path / "exported")
    imported = Pretrained(tmp_path / "exported", "en", "de").tokenizer()
    assert imported.encode(sentences) == tokenizer.encode(sentences)
