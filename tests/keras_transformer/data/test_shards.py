import pytest

import keras_transformer as kt
from keras_transformer.config.loading import load_config
from keras_transformer.data import records, shards, standalone
from keras_transformer.data.counts import describe_counts


def test_shards_hold_each_pair_once_and_count_the_blank(write_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "MIN_SHARD_LINES", 5)
    corpus = kt.load_corpus("demo", write_corpus(train_de=b"a\n\n" + b"b\n" * 10))
    counts = standalone.ingest(corpus, tmp_path)
    parts = records.parts(tmp_path, "train")
    assert len(parts) == 3
    assert sorted(records.read_pairs(parts)) == sorted(corpus.train)
    assert (
        describe_counts(counts) == "11 training, 12 validation pairs; 1 dropped (blank on a side)"
    )


def test_tokenizing_drops_and_counts_what_is_too_long(write_corpus, tmp_path):
    corpus = kt.load_corpus("demo", write_corpus(train_de=b"a b " * 200 + b"\n" + b"b\n" * 11))
    standalone.ingest(corpus, tmp_path / "text")
    counts = standalone.tokenize(tmp_path / "text", load_config("demo"), tmp_path / "ids")
    assert counts == {"train": 11, "validation": 12, "too_long": 1}

    tokenizer = kt.Tokenizer.load(tmp_path / "ids/vocabulary.model")
    stored = records.read_id_pairs(records.parts(tmp_path / "ids", "train"))
    texts = [tuple(tokenizer.decode([side.tolist() for side in pair])) for pair in stored]
    assert texts == list(corpus.train)[1:]


@pytest.mark.parametrize(
    ("english", "german", "message"),
    [(b"a\nb\n", b"c\nd\n", "has 2 usable pairs"), (b"a\n" * 12, b"a\n" * 12, "100% .* a copy")],
)
def test_an_unfit_corpus_is_refused(write_corpus, tmp_path, english, german, message):
    corpus = kt.load_corpus("demo", write_corpus(train_en=english, train_de=german))
    with pytest.raises(kt.InputError, match=message):
        standalone.ingest(corpus, tmp_path)
