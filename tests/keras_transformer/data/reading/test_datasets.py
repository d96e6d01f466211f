import functools
import gzip
import http.server
import re
import threading
from pathlib import Path

import pytest

import keras_transformer as kt
from keras_transformer.data.reading import datasets
from keras_transformer.storage.checksums import file_checksum

MULTI30K = Path(__file__).parents[5] / "shared/data/multi30k"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A local HTTP server in place of Multi30k's, with small files of the same names."""
    folder = tmp_path / "mirror"
    folder.mkdir()
    for name in datasets.MULTI30K_SHA256:
        (folder / name).write_bytes(gzip.compress(f"{name}\n".encode()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        checksums = {path.name: file_checksum(path) for path in folder.iterdir()}
        monkeypatch.setattr(datasets, "MULTI30K_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(datasets, "MULTI30K_SHA256", checksums)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield folder
        server.shutdown()


def test_the_corpus_is_downloaded_once(mirror):
    assert list(kt.load_corpus("multi30k").train) == [("train.en.gz", "train.de.gz")]
    for path in mirror.iterdir():
        path.unlink()
    assert list(kt.load_corpus("multi30k").validation) == [("val.en.gz", "val.de.gz")]


def test_a_local_copy_that_was_changed_is_named_and_stays(mirror):
    (path := Path(kt.load_corpus("multi30k").files.inputs[0].paths[0])).write_bytes(b"mended")
    with pytest.raises(kt.InputError, match=r"train\.en\.gz is not what this command writes"):
        kt.load_corpus("multi30k")
    assert path.read_bytes() == b"mended"


def test_a_wrong_checksum_is_refused_and_not_kept(mirror, tmp_path):
    (mirror / "val.de.gz").write_bytes(gzip.compress(b"tampered\n"))
    with pytest.raises(kt.InputError, match=r"val\.de\.gz does not have the published checksum"):
        kt.load_corpus("multi30k")
    assert not list((tmp_path / "cache").rglob("val.de.gz"))


def test_a_failed_download_says_how_to_do_without(mirror):
    (mirror / "train.de.gz").unlink()
    with pytest.raises(kt.InputError, match=r"HTTP 404.*--data"):
        kt.load_corpus("multi30k")


@pytest.mark.skipif(not MULTI30K.is_dir(), reason="../shared/data/multi30k is absent")
def test_the_published_files_have_our_checksums_and_sizes():
    corpus = kt.load_corpus("multi30k", data=MULTI30K)
    assert corpus.files.checksums() == datasets.MULTI30K_SHA256
    assert [len(fates) for _, fates in corpus.inputs] == [29_000, 1014, 1000]


def test_no_synthetic_sentence_is_in_two_splits(corpus):
    sources = [
        pair.source for text in (corpus.train, corpus.validation, corpus.test) for pair in text
    ]
    assert len(set(sources)) == len(sources) == 12_400


def test_the_synthetic_corpus_is_the_same_every_time(corpus, tmp_path):
    again = kt.load_corpus("demo", datasets.fetch_dataset("demo", tmp_path))
    assert again.files.checksums() == corpus.files.checksums()


@pytest.mark.parametrize(
    ("english", "german"),
    [
        (r"^The dog sees", r"^Der Hund sieht"),
        (r"sees the dog\b", r"den Hund\b"),
        (r"helps an old woman", r"einer alten Frau"),
        (r"^A small child", r"^Ein kleines Kind"),
        (r"^Today the cat finds", r"^Heute findet die Katze"),
        (r"because .* has seen", r", weil .* gesehen hat\.$"),
    ],
)
def test_the_synthetic_german_has_case_gender_and_word_order(corpus, english, german):
    targets = [pair.target for pair in corpus.train if re.search(english, pair.source)]
    assert targets
    assert all(re.search(german, target) for target in targets)
