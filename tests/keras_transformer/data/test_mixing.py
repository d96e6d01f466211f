import itertools
from collections import Counter

import pytest

import keras_transformer as kt
from keras_transformer.data import mixing, records
from keras_transformer.data.mixing import Mixture
from keras_transformer.stages.job import load_config


@pytest.fixture
def write_parts(tmp_path):
    """Each part is (corpus, pairs, target length). A source is its part's number and its own."""

    def write(*parts):
        for number, (corpus, count, length) in enumerate(parts):
            pairs = (([number, n], [7] * length) for n in range(count))
            records.write_id_pairs(records.part_path(tmp_path, "train", number, corpus), pairs)
        return records.parts(tmp_path, "train")

    return write


def sources(mixture, *epochs):
    return [tuple(source) for epoch in epochs for source, _ in mixture.epoch(epoch)]


@pytest.mark.parametrize(
    ("pairs", "given", "expected"),
    [
        (20, {"memory": 5.0}, {"memory": 5.0}),
        (21, {"memory": 5.0}, {"memory": 5.0, "back_translation": 2.0}),
        (21, {}, {}),
        (99, {"back_translation": 9.0}, {"back_translation": 9.0}),
    ],
)
def test_back_translated_pairs_count_by_size_up_to_twice_the_others(
    write_parts, tmp_path, pairs, given, expected
):
    write_parts(("", 10, 3), ("memory", 10, 3), ("back_translation", pairs, 3))
    assert mixing.limit_back_translated(tmp_path, given) == expected


def test_short_epochs_read_a_large_corpus_once_and_any_can_come_first(write_parts, monkeypatch):
    parts = write_parts(("", 1000, 3), ("large", 8000, 3))
    resumed = [sources(Mixture(parts, {"large": 2.0}), epoch) for epoch in range(3)]
    opened, read = [], records.read_id_pairs
    monkeypatch.setattr(records, "read_id_pairs", lambda paths: opened.extend(paths) or read(paths))
    mixture = Mixture(parts, {"large": 2.0})
    assert [sources(mixture, epoch) for epoch in range(3)] == resumed
    assert opened.count(parts[1]) == 1
    assert sources(mixture, 1) == resumed[1]


def test_a_small_part_lasts_as_long_as_the_large_ones(write_parts):
    drawn = sources(Mixture(write_parts(*[("", 500, 3)] * 16, ("", 20, 3)), {}), 0)
    assert len(set(drawn)) == len(drawn) == 8020
    places = [place for place, (part, _) in enumerate(drawn) if part == 16]
    assert [place // 401 for place in places] == list(range(20))


def test_weights_are_shares_of_tokens_in_every_stretch(write_parts):
    parts = write_parts(("", 3000, 10), ("general", 1000, 10), ("my-memory", 1800, 5))
    mixture = Mixture(parts, {"my-memory": 3.0})
    assert mixture.shares() == [
        ("train", 3000, 0.1875),
        ("general", 1000, 0.0625),
        ("my-memory", 1800, 0.75),
    ]
    drawn = sources(mixture, 0, 1, 2)
    for start in range(0, 6000, 700):
        pairs = Counter(part for part, _ in drawn[start : start + 280])
        assert [pairs[0], pairs[1], pairs[2]] == pytest.approx([30, 10, 240], abs=1)


def test_each_epoch_goes_on_where_the_last_ended_and_repeats_nothing(write_parts):
    parts = write_parts(("", 2500, 4), ("memory", 1500, 4))
    drawn = sources(Mixture(parts, {"memory": 1.0}), 0, 1)
    assert len(set(drawn[:3000])) == 3000
    assert [n for part, n in drawn if part == 0] == [*range(2500), *range(500)]
    assert sources(Mixture(parts, {"memory": 1.0}), 1) == drawn[3000:]  # As on resuming.


def test_a_tiny_corpus_is_repeated_and_an_empty_one_is_left_out(write_parts):
    parts = write_parts(("", 5000, 4), ("terms", 10, 4), ("empty", 0, 4))
    pairs = Counter(part for part, _ in sources(Mixture(parts, {"terms": 1.0, "empty": 9.0}), 0))
    assert pairs == {0: mixing.MIN_EPOCH_PAIRS / 2, 1: mixing.MIN_EPOCH_PAIRS / 2}


def test_more_parts_than_may_be_open_are_all_read(write_parts, monkeypatch):
    monkeypatch.setattr(records, "OPEN_PARTS", 2)
    drawn = sources(Mixture(write_parts(*[("", 3, 1)] * 5), {}), 4)
    assert sorted(drawn) == list(itertools.product(range(5), range(3)))


def test_corpora_are_read_with_their_own_settings_beside_or_without_a_folder(
    write_corpus, tmp_path
):
    rows = "".join(f"Käse {n};Cheese {n}\n" for n in range(30))
    (tmp_path / "memory.csv").write_text(f"de;en\n{rows}", "utf-16")
    table = '[data.corpora.memory]\npath = "memory.csv"\nencoding = "utf-16"\nweight = 3\n'
    (tmp_path / "my.toml").write_text(table)

    assert ("Cheese 7", "Käse 7") in kt.load_corpus(tmp_path / "my.toml").train
    assert len(kt.load_corpus(tmp_path / "my.toml", write_corpus()).train) == 12 + 30
    for name in ("train.en", "train.de"):
        (tmp_path / "corpus" / name).unlink()
    assert len(kt.load_corpus(tmp_path / "my.toml", tmp_path / "corpus").train) == 30
    assert load_config(tmp_path / "my.toml").data.weights == {"memory": 3}


def test_a_corpus_beside_the_users_own_keeps_its_pairs_and_its_checksum(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"Dog {n}\tHund {n}\n" for n in range(400)]
    (tmp_path / "own").mkdir()
    (tmp_path / "own/train.tsv").write_text("".join(rows[:100]))
    (tmp_path / "train.tsv").write_text("".join(rows))
    (tmp_path / "my.toml").write_text(
        'extends = "finetune"\ndata.corpora.general.path = "train.tsv"'
    )

    corpus = kt.load_corpus("my.toml", "own")
    held_out = [*corpus.validation, *corpus.test]
    assert {f"{source}\t{target}\n" for source, target in held_out} < set(rows[:100])
    assert (corpus.counts["duplicate"], corpus.counts["overlap"]) == (0, len(held_out))
    assert list(corpus.files.checksums()) == ["train.tsv", "general: train.tsv"]

    (tmp_path / "train.tsv").write_bytes(b"\xff")
    with pytest.raises(kt.InputError, match=r"data\.corpora\.general\.encoding"):
        kt.load_corpus("my.toml", "own")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('[data.corpora.a]\npath = "no.tmx"', r"no\.tmx does not exist.*data\.corpora\.a\.path"),
        ('[data.corpora.a]\npath = "a.tsv"\nweight = 0', r"line 3: .*weight"),
        ('[data.corpora.a]\npath = "a.tsv"\nwieght = 2', r"Did you mean data\.corpora\.a\.weight"),
        ('[data.corpora."a/b"]\npath = "a.tsv"', "cannot name a corpus"),
        ('[data]\nvalidation = "v"\ncorpora.a.path = "a.tsv"', "data.dir, which is not set"),
        ('data.dir = "."\ntrain.max_steps = 0', "max_steps = 0 needs a model to start from"),
    ],
)
def test_a_bad_table_is_refused(lines, message, tmp_path):
    (tmp_path / "my.toml").write_text(lines)
    with pytest.raises(kt.InputError, match=message):
        kt.load_corpus(tmp_path / "my.toml")


def test_an_offset_draws_another_sample_of_a_large_corpus(write_parts):
    parts = write_parts(("", 9000, 3), ("new", 1000, 3))
    one, other = (set(sources(Mixture(parts, {"new": 1.0}, n), 0)) for n in (0, 4000))
    assert (len(one), len(one & other)) == (2000, 1000)
