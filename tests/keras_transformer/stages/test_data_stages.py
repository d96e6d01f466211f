import csv

import keras_transformer as kt
from keras_transformer.data import records, shards
from keras_transformer.data.cleaning.rejects import describe_counts, join_rejects
from keras_transformer.stages import vocabulary
from keras_transformer.stages.tokenize import tokenize_corpus
from keras_transformer.stages.vocabulary import VocabularyPlan, make_vocabulary


def test_each_pair_is_stored_once_or_listed_as_a_reject(write_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "MIN_PART_PAIRS", 5)
    long, formula = "a b " * 200, '=HYPERLINK("x";"y"), @z'
    files = {
        "train_en": "\n".join([long, formula, *(f"dog {n}" for n in range(10))]).encode(),
        "train_de": "\n".join([long.upper() + "c", "", *["Hund"] * 10]).encode(),
    }
    corpus = kt.load_corpus("demo", write_corpus(**files))
    counts = shards.store_corpus(corpus, tmp_path / "text")
    parts = records.parts(tmp_path / "text", "train")
    assert len(parts) == 3
    assert sorted(records.read_pairs(parts)) == sorted(corpus.train)
    assert describe_counts(counts) == "11 training, 12 validation pairs; 1 of 24 dropped (1 empty)"

    make_vocabulary(tmp_path / "text", VocabularyPlan(size=700), None, tmp_path / "ids")
    counts = tokenize_corpus(tmp_path / "text", 256, tmp_path / "ids")
    assert counts == {"train": 10, "validation": 12, "too_many_tokens": 1}
    tokenizer = kt.Tokenizer.load(tmp_path / "ids/vocabulary.model")
    stored = records.read_id_pairs(records.parts(tmp_path / "ids", "train"))
    texts = [tuple(tokenizer.decode([side.tolist() for side in pair])) for pair in stored]
    assert sorted(texts) == list(corpus.train)[1:]

    join_rejects([tmp_path / "text", tmp_path / "ids"], tmp_path / "rejects.csv")
    with (tmp_path / "rejects.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [tuple(row.values())[:4] for row in csv.DictReader(file)]
    path = str(tmp_path / "corpus/train.en")
    assert rows == [
        ("empty", path, "2", f"'{formula}"),
        ("too_many_tokens", path, "1", long.strip()),
    ]


def test_a_large_corpus_gives_the_vocabulary_a_seeded_sample(
    corpus, tokenizer, tmp_path, monkeypatch
):
    shards.store_corpus(corpus, tmp_path)
    pairs, samples = list(corpus.train), []

    def sample():
        make_vocabulary(tmp_path, VocabularyPlan(size=400), None, tmp_path)
        return samples[-1]

    monkeypatch.setattr(
        kt.Tokenizer, "train", lambda pairs, *_, **__: samples.append([*pairs]) or tokenizer
    )
    assert sample() == pairs

    monkeypatch.setattr(vocabulary, "MAX_TRAINING_SENTENCES", 200)
    one, other = sample(), sample()
    assert one == other
    assert len(set(one)) == 100
    assert {4 * pairs.index(pair) // len(pairs) for pair in one} == {0, 1, 2, 3}
