import itertools

import pytest

import keras_transformer as kt
from keras_transformer.data.cleaning.rules import DESTINATIONS
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import find_corpus
from keras_transformer.stages.job import load_config

ROWS = [
    ("A dog.", "Ein Hund.", "train"),
    ("A dog.", "Ein Köter.", "train"),
    ("Yes.", "Selbstverständlich.", "train"),
    ("Today the weather is really very nice.", "今日はいい天気だ。", "train"),
    ("A dog.", "Ein Hund.", "duplicate"),
    ("A cat.", "", "empty"),
    ("a " * 1001, "b " * 1001, "too_long"),
    ("A long sentence about nothing at all.", "@@", "length_ratio"),
    ("Copyright.", "COPYRIGHT.", "copy"),
    ("Dog  VAL 3", "Anders", "overlap"),
]


def as_tsv(rows):
    return "".join(f"{source}\t{target}\n" for source, target, *_ in rows).encode()


def fates(folder, *changes):
    config = load_config("demo", data=folder, changes=["data.train=*.tsv", *changes])
    corpus = Corpus(find_corpus(config.data, folder), config.clean)
    return [DESTINATIONS[fate] for _, each in corpus.inputs for fate in each]


def test_each_pair_has_one_fate_across_files(write_corpus):
    folder = write_corpus(a_tsv=as_tsv(ROWS[:4]), b_tsv=as_tsv(ROWS[4:]))
    assert fates(folder) == [fate for _, _, fate in ROWS] + ["validation"] * 12
    assert set(fates(folder, "clean.drop=[]")) == {"train", "validation", "empty", "too_long"}


def test_validation_files_keep_their_flaws(write_corpus):
    corpus = kt.load_corpus("demo", write_corpus(val_en=b"same\n" * 12, val_de=b"same\n" * 12))
    assert len(corpus.validation) == 12


def test_a_cut_stays_as_the_corpus_grows_and_keeps_a_source_in_one_split(corpus, tmp_path):
    pairs = list(corpus.train)
    retranslated = [(source.upper(), f"{target} Ja.") for source, target in pairs]
    splits = []
    (tmp_path / "c.toml").write_text("gate.min_sentences = 1")
    for name, rows in (("small", pairs[:4000]), ("large", retranslated + pairs[::-1])):
        (tmp_path / f"{name}.tsv").write_bytes(as_tsv(rows))
        cut = kt.load_corpus(tmp_path / "c.toml", tmp_path / f"{name}.tsv")
        splits.append([set(cut.train), set(cut.validation), set(cut.test)])
        assert sum(map(len, splits[-1])) == len(rows)
    small, large = splits
    assert all(before < after for before, after in zip(small, large, strict=True))
    assert [len(split) / 24_000 for split in large[1:]] == pytest.approx([0.01] * 2, abs=0.003)
    sources = [{source.lower() for source, _ in split} for split in large]
    assert not any(one & other for one, other in itertools.combinations(sources, 2))


def test_a_file_that_changes_between_the_passes_is_noticed(write_corpus):
    corpus = kt.load_corpus("demo", write_corpus())
    write_corpus(train_en=b"a\n", train_de=b"b\n")
    with pytest.raises(kt.InputError, match="changed while it was being read"):
        list(corpus.train)
