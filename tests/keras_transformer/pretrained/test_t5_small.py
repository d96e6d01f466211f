"""A real model from the Hub. tests/peers compares its arithmetic with `transformers`."""

import re

import keras
import pytest

import keras_transformer as kt
from keras_transformer.export.ctranslate2 import export_ctranslate2
from keras_transformer.inference.loading import load_engine
from keras_transformer.pretrained.named_models import with_models
from keras_transformer.pretrained.vocabulary import STAND_INS
from keras_transformer.stages.job import load_config, read_config

NAME = "hf://google-t5/t5-small"


@pytest.fixture(scope="module")
def t5():
    return kt.Translator.from_preset(NAME, source="en", target="de", glossary={"bird": "Piepmatz"})


def test_it_translates_a_paragraph(t5):
    assert t5.translate(["The house is wonderful.\nThank you.", ""]) == [
        "Das Haus ist wunderbar.\nVielen Dank.",
        "",
    ]


@pytest.mark.parametrize(
    "span",
    ["https://x.org/a?b=1", "a@b.org", "Dvořák", "{name}", "C:\\temp", "你好", "m²", STAND_INS[1]],
)
def test_what_it_cannot_read_is_copied_into_its_place(t5, span):
    (translation,) = t5.translate([f"The word {span} is in the book."])
    assert translation == f"Das Wort {span} ist im Buch."


def test_a_term_and_many_spans_each_come_once(t5):
    numbers = [str(10_000 + n) for n in range(11)]
    (translation,) = t5.translate([f"The bird has seen {', '.join(numbers)} and more."])
    assert sorted(re.findall(r"\d+|Piepmatz", translation)) == [*numbers, "Piepmatz"]


MARKED_UP = {
    "The dog sees %s.": "Der Hund sieht %s.",
    "The man sees {{count}} dogs.": "Der Mann sieht {{count}} Hunde.",
    "The old woman sees a <b>small</b> dog.": "Die alte Frau sieht einen <b>kleinen</b> Hund.",
    "I have *read* the [book](a.html).": "Ich habe das [Buch](a.html) *gelesen*.",
    "- The dog sees a cat.": "- Der Hund sieht eine Katze.",
    "THE DOCTORS AGREE.": "DIE ÄRZTE SIND SICH EINIG.",
}


def test_markup_and_capitals_need_no_training(t5):
    assert t5.translate(list(MARKED_UP)) == list(MARKED_UP.values())


def test_it_writes_the_capitals_that_its_vocabulary_lacks(t5):
    assert t5.translate(["He flew to Austria.", "The doctors agree."]) == [
        "Er fliegt nach Österreich.",
        "Die Ärzte sind sich einig.",
    ]


def test_the_prefix_goes_before_each_source_and_is_no_part_of_its_text(t5):
    source, (ids,) = t5.tokenizer.source, t5.tokenizer.encode(["A dog."])
    assert (
        "".join(t5.tokenizer.pieces()[n] for n in ids) == "▁translate▁English▁to▁German:▁A▁dog.</s>"
    )
    assert (source.encode_tensor(["A dog."]).to_list(), source.decode(ids)) == ([ids], "A dog.")


def test_ctranslate2_translates_the_same(t5, tmp_path):
    texts = ["He flew to Austria with Dvořák.", "The bird sings at https://x.org. It is loud."]
    texts += MARKED_UP
    export_ctranslate2(t5.model, t5.tokenizer, t5.engine.settings, tmp_path / "model")
    theirs, ours = (
        engine.translate(texts, 1) for engine in (load_engine(tmp_path / "model"), t5.engine)
    )
    assert [row.text for row in theirs] == [row.text for row in ours]


def test_it_brings_its_sizes_and_its_revision_to_a_config():
    config = with_models(load_config("finetune", data="pairs.tsv"))
    assert re.fullmatch(rf"{NAME}@[0-9a-f]{{40}}", config.train.init_from)
    assert (config.model.positions, config.model.d_model, config.model.dropout) == (
        "relative",
        512,
        0,
    )
    assert with_models(config) == config
    with pytest.raises(kt.InputError, match="d_model = 512, and the config 64"):
        with_models(*read_config("demo", changes=[f"train.init_from={NAME}", "model.d_model=64"]))


def test_another_language_pair_is_refused():
    with pytest.raises(kt.InputError, match="translates en-de, en-fr, en-ro, and not de-en"):
        kt.Translator.from_preset(NAME, source="de", target="en")


@pytest.mark.slow
def test_fit_teaches_it_a_piece_that_was_added():
    pairs = [("The street is long.", "Die Straße ist ŧang.")] * 3
    t5 = kt.Translator.from_preset(
        NAME, source="en", target="de", add_pieces_for=pairs, beam_size=1
    )
    assert t5.tokenizer.pieces()[-1] == "ŧ"
    t5.model.compile(keras.optimizers.Adam(0.003), kt.LabelSmoothedCrossentropy(0.0))
    t5.model.fit(kt.make_dataset(pairs, t5.tokenizer, placeholder_share=0).repeat(12), verbose=0)
    assert t5.translate([pairs[0][0]]) == [pairs[0][1]]
