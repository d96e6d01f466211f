"""Pieces that are added to a pretrained vocabulary, and letters that it lacks."""

import io

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece import SentencePieceTrainer

import keras_transformer as kt
from keras_transformer.config.architecture import SpecialIds
from keras_transformer.text.new_pieces import with_pieces_for, with_spellings
from keras_transformer.text.tokenizer import PieceTable
from keras_transformer.training.base_model import with_vocabulary

T5 = "hf://google-t5/t5-small"
ADDED = "<{}\\~^`ŧЖ犬…\xa0\u202f²"
WORDS = "Open Austria oil doctors changes the file is in Israel at Christmas : ? , ...".split()  # noqa: SIM905
sentences = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join)


@pytest.fixture(scope="module")
def marian_vocabulary(corpus):
    """As OPUS-MT's: it normalizes, has no byte pieces, and a numbering of its own."""
    proto = io.BytesIO()
    texts = [*(text for pair in corpus.validation for text in pair), *WORDS, "äöüß éàç qxyjv"]
    SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=proto,
        vocab_size=150,
        character_coverage=1.0,
        minloglevel=2,
    )
    pieces = ["</s>", "<unk>", *kt.Tokenizer(proto.getvalue()).pieces()[3:], "<pad>"]
    ids = SpecialIds(end=0, unknown=1, pad=len(pieces) - 1, start=len(pieces) - 1)
    return kt.Tokenizer(proto.getvalue(), table=PieceTable(pieces=pieces, special_ids=ids))


@pytest.fixture(scope="module")
def marian(marian_vocabulary, make_model):
    sizes = {"layers": 1, "activation": "swish", "output_bias": True}
    size, ids = marian_vocabulary.vocabulary_size, marian_vocabulary.special_ids
    model = make_model(vocabulary_size=size, special_ids=ids, **sizes)
    return kt.Translator(model, marian_vocabulary, beam_size=1, max_extra_tokens=4)


@pytest.fixture(scope="module")
def t5():
    return kt.Translator.from_preset(T5, source="en", target="de")


def extended(translator, pairs):
    tokenizer = with_pieces_for(translator.tokenizer, pairs)
    model = with_vocabulary(translator.model, translator.tokenizer, tokenizer)
    return kt.Translator(model, tokenizer, **dict(translator.engine.settings))


@pytest.fixture(scope="module", params=["marian", "t5"])
def before_and_after(request):
    translator = request.getfixturevalue(request.param)
    return translator, extended(translator, [("x", ADDED)] * 3)


@settings(max_examples=10)
@given(texts=st.lists(sentences, min_size=3, max_size=3))
def test_an_added_piece_changes_no_output_that_does_not_call_for_it(before_and_after, texts):
    texts = [*texts, "Open the file."]
    before, after = ([row.text for row in t.engine.translate(texts)] for t in before_and_after)
    assert before == after


@settings(max_examples=15)
@given(added=st.text(ADDED, min_size=1), source=sentences, target=sentences)
def test_no_added_piece_is_the_likeliest_before_it_is_trained(marian, added, source, target):
    own = marian.tokenizer
    tokenizer = with_pieces_for(own, [("x", added)] * 3)
    inputs = tuple(np.array(own.encode([text])) for text in (source, target))
    logits = np.array(with_vocabulary(marian.model, own, tokenizer)(inputs))[0]
    known, new = np.split(logits, [own.vocabulary_size], axis=1)
    np.testing.assert_allclose(known, marian.model(inputs)[0], atol=1e-5)
    assert (new.max(axis=1) < np.delete(known, own.unwritable_ids(), axis=1).max(axis=1)).all()


def test_what_the_targets_have_comes_back_from_its_ids(before_and_after):
    text, side = "Hund\xa0: Katze\u202f? m² … {Ж}", before_and_after[1].tokenizer.target
    (ids,) = side.encode([text])
    assert side.encode_tensor([text]).to_list() == [ids]
    assert side.decode(ids) == text


@pytest.mark.parametrize(
    ("language", "source", "written", "spelled"),
    [
        ("de", "", "⁇ffnen Sie die ⁇nderung.", "Öffnen Sie die Änderung."),
        ("de", "", "Der ⁇lpreisbremsklotz", "Der Ölpreisbremsklotz"),
        ("de", "Open", "{ffnen", "Öffnen"),
        ("de", "Type <l>", "{ffnen Sie <l>", "Öffnen Sie <l>"),
        ("de", "", "a ⁇ b, xq⁇qx und {xq}", "a ⁇ b, xq⁇qx und {xq}"),
        ("fr", "", "du ma⁇s en Isra⁇l à No<l", "du maïs en Israël à Noël"),
        ("fr", "", "⁇ Paris, un c⁇ur, l'⁇uvre", "À Paris, un cœur, l'œuvre"),
        ("de", "Open {a} <", "⁇ffnen Sie ⁇xq} ⁇", "Öffnen Sie {xq} <"),
        ("fr", "", "Note : ⁇ la fin", "Note : À la fin"),
        ("fr", "", "LE SI⁇GE, NO⁇L", "LE SIÈGE, NOËL"),
        ("fr", "", "⁇uvres de Qu⁇zzy", "Œuvres de Quëzzy"),  # The corpus has that name.
    ],
)
def test_the_letters_around_a_gap_say_what_it_is(t5, language, source, written, spelled):
    tokenizer = with_pieces_for(with_spellings(t5.tokenizer, language), [("x", "<{} Quëzzy")] * 3)
    outputs = tokenizer.spell(
        tf.constant([["Gut ⁇.", "<"], [written, "Gut."]]), tf.constant(["<", source])
    )
    assert [text.decode() for text in outputs.numpy().ravel()] == ["Gut <.", "<", spelled, "Gut."]


def test_a_rare_word_of_the_corpus_is_not_kept_in_the_vocabulary(t5):
    pairs = [("x", "Quëzzy")] * 3 + [("x", "Zoëqx")] * 2
    stored = with_pieces_for(with_spellings(t5.tokenizer, "fr"), pairs).table.stored().decode()
    assert ("zzy" in stored, "qx" in stored.partition('"spellings"')[2]) == (True, False)


def test_a_language_without_a_word_list_never_gets_a_gap(marian_vocabulary):
    tokenizer = with_spellings(marian_vocabulary, "tgt")
    assert tokenizer.special_ids.unknown in tokenizer.unwritable_ids()


def test_t5_writes_the_french_letters_that_it_lacks():
    french = kt.Translator.from_preset(
        T5, source="en", target="fr", add_pieces_for=[("x", "<{}")] * 3
    )
    rows = french.engine.translate(["They grow corn in Israel.", "We meet at Christmas."])
    assert [(row.text, row.warnings) for row in rows] == [
        ("Ils cultivent du maïs en Israël.", ()),
        ("Nous nous réunissons à Noël.", ()),
    ]
