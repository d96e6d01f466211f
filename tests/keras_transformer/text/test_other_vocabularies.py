"""A vocabulary like Marian's: a SentencePiece model for each side, and a numbering of its own."""

import io

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sentencepiece import SentencePieceTrainer

import keras_transformer as kt
from keras_transformer.config.architecture import SpecialIds
from keras_transformer.export.ctranslate2 import export_ctranslate2
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.inference.loading import load_engine
from keras_transformer.text.tokenizer import PieceTable


@pytest.fixture(scope="module")
def pairs(corpus):
    return [tuple(pair) for pair in corpus.validation][:8]


@pytest.fixture(scope="module")
def two_sided(corpus):
    source, target = (
        kt.Tokenizer.train(((pair[side],) * 2 for pair in corpus.validation), 450)
        for side in (0, 1)
    )
    ordinary = sorted({*source.pieces()[4:], *target.pieces()[4:]}, reverse=True)
    pieces = ["</s>", "<unk>", *ordinary, "<pad>"]
    ids = SpecialIds(end=0, unknown=1, pad=len(pieces) - 1, start=len(pieces) - 1)
    return kt.Tokenizer(
        source.to_bytes(), target.to_bytes(), PieceTable(pieces=pieces, special_ids=ids)
    )


def test_each_side_is_cut_by_its_own_model(two_sided):
    def cut(side, text):
        (ids,) = side.encode([text])
        assert side.encode_tensor([text]).to_list() == [ids]
        assert side.decode(ids) == text
        return [two_sided.pieces()[each] for each in ids]

    assert cut(two_sided.source, "dog") == ["▁dog", "</s>"] != cut(two_sided.target, "dog")
    assert cut(two_sided.target, "Hund") == ["▁Hund", "</s>"] != cut(two_sided.source, "Hund")
    assert two_sided.pieces().index("▁dog") in two_sided.unwritable_ids()


def test_it_is_stored_whole(two_sided, pairs, tmp_path):
    two_sided.save(tmp_path / "vocabulary.model")
    loaded = kt.Tokenizer.load(tmp_path / "vocabulary.model")
    assert list(loaded.encode_pairs(pairs)) == list(two_sided.encode_pairs(pairs))
    assert (loaded.special_ids, loaded.to_bytes()) == (two_sided.special_ids, two_sided.to_bytes())


def test_a_model_with_other_special_ids_is_refused(two_sided, make_model):
    model = make_model(vocabulary_size=two_sided.vocabulary_size)
    with pytest.raises(kt.InputError, match="Give its config special_ids="):
        kt.Translator(model, two_sided)


def test_a_model_learns_with_it_and_every_engine_translates_alike(two_sided, pairs, tmp_path):
    keras.utils.set_random_seed(0)
    sizes = {"layers": 1, "d_model": 32, "heads": 2, "d_ff": 64, "dropout": 0.0, "norm": "pre"}
    ids = two_sided.special_ids
    model = kt.Transformer(
        kt.TransformerConfig(vocabulary_size=two_sided.vocabulary_size, special_ids=ids, **sizes)
    )
    dataset = kt.make_dataset(pairs * 600, two_sided, 200, placeholder_share=0)
    # The rate ends at 0, so that no last jump, which differs with the processor, undoes a sentence.
    rate = keras.optimizers.schedules.PolynomialDecay(0.01, len(dataset), 0.0)
    model.compile(
        keras.optimizers.Adam(rate, beta_2=0.98, global_clipnorm=1.0),
        kt.LabelSmoothedCrossentropy(pad_id=ids.pad),
    )
    model.fit(dataset, verbose=0)

    sources, targets = map(list, zip(*pairs, strict=True))
    translator = kt.Translator(model, two_sided)
    assert translator.translate(sources) == targets
    translator.export(tmp_path / "saved_model")
    export_ctranslate2(*read_saved_model(tmp_path / "saved_model"), tmp_path / "ctranslate2")
    saved, converted = (load_engine(tmp_path / name) for name in ("saved_model", "ctranslate2"))
    assert [row.text for row in saved.translate(sources)] == targets
    assert [row.text for row in converted.translate(sources)] == targets

    # Padding, which differs with the batch, counts for nothing.
    scores = [row.score for row in saved.translate(sources)]
    assert_allclose([row.score for row in saved.score(sources, targets)], scores, atol=1e-4)
    for aligned in saved.align(sources):
        assert aligned.source_tokens[-1] == aligned.target_tokens[-1] == "</s>"
        assert_allclose(np.sum(aligned.attention, axis=1), 1, atol=1e-5)


def sentencepiece_model(corpus, **ids):
    proto, sentences = io.BytesIO(), (pair.target for pair in corpus.validation)
    SentencePieceTrainer.train(
        sentence_iterator=sentences, model_writer=proto, vocab_size=60, minloglevel=2, **ids
    )
    return proto.getvalue()


def test_an_unknown_piece_is_not_padding_in_a_model_without_a_pad_id(corpus):
    tokenizer = kt.Tokenizer(sentencepiece_model(corpus))
    dataset = kt.make_dataset([("Ein", "Ein Hund Ω sieht.")], tokenizer, placeholder_share=0)
    (((_, shifted), labels),) = dataset.as_numpy_iterator()
    assert tokenizer.special_ids.unknown in labels
    assert shifted[0].tolist() == [tokenizer.special_ids.start, *labels[0, :-1]]


def test_a_vocabulary_with_no_id_to_pad_with_is_refused(corpus):
    with pytest.raises(kt.InputError, match="a pad_id or a bos_id"):
        kt.Tokenizer(sentencepiece_model(corpus, bos_id=-1))
    with pytest.raises(ValueError, match="pad must differ"):
        SpecialIds(pad=1, unknown=1)
