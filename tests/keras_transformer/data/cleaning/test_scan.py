"""The filters and near-duplicates, as a corpus applies them."""

import pytest

import keras_transformer as kt
from keras_transformer.config.settings import CleanSettings
from keras_transformer.data.cleaning import scan
from keras_transformer.data.cleaning.filters import Filters
from keras_transformer.data.cleaning.rules import DESTINATIONS
from keras_transformer.data.corpus import Corpus

ROWS = [
    ("A dog.", "Ein Hund.", "train"),
    ("A dog.", "Ein Hund.", "duplicate"),
    ("A DOG!", "Ein Hund", "near_duplicate"),
    ("A dog.", "Ein Köter.", "train"),
    ("A bear.", "Ein BÃ¤r lÃ¤uft Ã¼ber die StraÃŸe.", "mojibake"),
    ("dog val 3", "Anders", "overlap"),
    ("Dog val, 3.", "Anders", "near_duplicate"),
]


def test_filters_and_near_duplicates_leave_validation_files_alone(write_corpus):
    sources, targets, expected = zip(*ROWS, strict=True)
    folder = write_corpus(
        train_en="\n".join(sources).encode(),
        train_de="\n".join(targets).encode(),
        val_de=f"{targets[4]}\n".encode() * 12,
    )
    drop = ["duplicate", "overlap", "near_duplicate", "mojibake"]
    corpus = Corpus(kt.load_corpus("demo", folder).files, CleanSettings(drop=drop))
    found = [DESTINATIONS[index] for _, assignments in corpus.inputs for index in assignments]
    assert found == [*expected, *["validation"] * 12]


def test_a_near_copy_of_a_validation_pair_overlaps_and_of_another_corpus_stays(write_corpus):
    folder = write_corpus(
        train_en=b"Dog val 5 .\nA cat.",
        train_de=b"Hund val 5 .\nEine Katze.",
        more_tsv=b"en\tde\nA cat!\tEine Katze!\nDOG, val\tHund, val",
    )
    (folder / "c.toml").write_text(
        'data = { dir = ".", corpora.more.path = "more.tsv" }\n'
        'clean.drop = ["overlap", "near_duplicate"]'
    )
    counts = kt.load_corpus(folder / "c.toml").counts
    assert counts == {"train": 2, "overlap": 2, "validation": 12}


def test_filters_learn_from_training_pairs_of_the_whole_corpus(tmp_path, monkeypatch):
    for name, lines in (("a", range(500)), ("b", range(500, 1000))):
        named = ((n, chr(0x4E00 + n)) for n in lines)  # Without a name, all would be near copies.
        rows = (f"Dog {n} {name}\t{'Hund' if n % 2 else 'Dog'} {n} {name}\n" for n, name in named)
        (tmp_path / f"{name}.tsv").write_text("en\tde\n" + "".join(rows))
    (tmp_path / "c.toml").write_text(
        '[data]\ndir = "."\ntrain = "*.tsv"\nheld_out_share = 0.2\n[gate]\nmin_sentences = 1'
    )
    samples = []
    monkeypatch.setattr(scan, "SAMPLE_PAIRS", 400)
    monkeypatch.setattr(Filters, "learn", lambda pairs, *_: samples.append(pairs) or Filters())

    plain = kt.load_corpus(tmp_path / "c.toml")
    assert not samples
    for _ in range(2):
        Corpus(plain.files, CleanSettings(drop=["copy", "misaligned"]))
    assert samples[0] == samples[1]
    assert samples[0] == [pair for pair in plain.train if pair in samples[0]]
    assert len(samples[0]) == pytest.approx(0.4 * len(plain.train), rel=0.2)
    assert {int(source.split()[1]) // 200 for source, _ in samples[0]} == set(range(5))
