import bz2
import gzip
import lzma
import re

import pytest

import keras_transformer as kt
from keras_transformer.data.cleaning.inputs import check_input
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import find_corpus
from keras_transformer.stages.job import load_config
from keras_transformer.tasks import DEFAULT_TASK

CLEAN = "Tür\nzwei\n"
PAIRS = [("door", "Tür"), ("two", "zwei")]


def training_pairs(folder, *changes):
    config = load_config("demo", data=folder, changes=["clean.drop=[]", *changes])
    files = find_corpus(config.data, folder)
    for text in files.inputs:
        check_input(text, DEFAULT_TASK.name)
    return list(Corpus(files, config.clean).train)


@pytest.mark.parametrize(
    "files",
    [
        {"train_de": CLEAN.encode()},
        {"train_de": CLEAN.replace("\n", "\r\n").encode()},
        {"train_de": CLEAN.encode("utf-8-sig")},
        {"train_de": CLEAN.rstrip().encode()},
        {"train_de": f"{CLEAN}\n \n".encode()},
        {"train_de": None, "train_de_gz": gzip.compress(CLEAN.encode())},
        {"train_de": None, "train_de_bz2": bz2.compress(CLEAN.encode())},
        {"train_de": None, "train_de_XZ": lzma.compress(CLEAN.encode())},
    ],
    ids=[
        "clean",
        "CRLF",
        "byte-order mark",
        "no final newline",
        "blank lines after",
        "gzip",
        "bzip2",
        "xz",
    ],
)
def test_files_as_people_save_them_give_the_same_pairs(write_corpus, files):
    assert training_pairs(write_corpus(train_en=b"door\ntwo\n", **files)) == PAIRS


@pytest.mark.parametrize("inside", ["\r", "\x85", "\u2028", "\f", "\t", '"', "\xa0"], ids=repr)
def test_only_a_line_feed_ends_a_line(write_corpus, inside):
    folder = write_corpus(train_en=f"a{inside}b\ntwo\n".encode(), train_de=CLEAN.encode())
    assert training_pairs(folder) == [(f"a{inside}b", "Tür"), ("two", "zwei")]


def test_a_blank_side_drops_its_pair_alone(write_corpus):
    folder = write_corpus(train_en=b"door\n \ntwo\n", train_de="Tür\nallein\nzwei\n".encode())
    assert training_pairs(folder) == PAIRS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_named(write_corpus, encoding):
    english, german = "door\ntwo\n".encode(encoding), CLEAN.encode(encoding)
    folder = write_corpus(train_en=english, train_de=german, val_en=english, val_de=german)
    assert training_pairs(folder, f"data.encoding={encoding}") == PAIRS


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train_de": b"eins\n"}, r"train\.en has 12 lines and \S+train\.de has 1\."),
        ({"val_de": b"\n" + b"a\n" * 12}, r"val\.en has 12 lines and \S+val\.de has 13\."),
        ({"val_en": b"a\rb\r", "val_de": b"c\rd\r"}, r"val\.en, line 1: lines end in CR alone"),
        ({"train_tsv": b"a\tb\n"}, r"Both \S+train\.tsv and \S+train\.en"),
        ({"val_de": None, "val_de_xz": b"plain text\n"}, r"xz cannot be read"),
        ({"val_de": None}, r"val\.de does not exist"),
        ({"test_en": b"one\n"}, r"test\.de does not exist"),
        ({"train_de": b"ok\nT\xfcr\n"}, r"train\.de, line 2: not utf-8 text.*data\.encoding"),
        ({"train_de": "Tür\n".encode("utf-16-le")}, r"train\.de, line 1: not utf-8"),
        ({"train_de": b"a\n" + b"b" * 200_000}, r"train\.de, line 2: longer than"),
        ({"val_de": b"\n" * 12}, "no line has both"),
        ({"train_de_gz": b""}, r"Both \S+train\.de and \S+train\.de\.gz"),
        ({"val_de": None, "val_de_gz": gzip.compress(b"a\n" * 12)[:-9]}, r"gz cannot be read"),
        ({"val_de": None, "val_de_gz": b"plain text\n"}, r"gz cannot be read"),
    ],
)
def test_bad_files_are_refused_in_one_line(write_corpus, files, message):
    with pytest.raises(kt.InputError, match=message) as refusal:
        training_pairs(write_corpus(**files))
    assert "\n" not in str(refusal.value)


def test_a_test_split_is_optional_unless_it_is_named(write_corpus):
    assert list(kt.load_corpus("demo", write_corpus()).test) == []
    with pytest.raises(kt.InputError, match=re.escape("held_out.en does not exist")):
        training_pairs(write_corpus(), "data.test=held_out")


def test_a_recipe_with_a_folder_of_ones_own_needs_none_of_its_file_names(write_corpus):
    assert list(kt.load_corpus("multi30k", write_corpus()).test) == []
    folder = write_corpus(test_en=b"door\n", test_de="Tür\n".encode())
    assert list(kt.load_corpus("multi30k", folder).test) == PAIRS[:1]


def warnings(folder, *changes):
    config = load_config("demo", data=folder, changes=changes)
    return " ".join(find_corpus(config.data, folder).warnings())


def test_each_file_may_have_its_own_encoding_and_a_wrong_one_is_named(write_corpus):
    english = {"train_en": b"door\ntwo\n", "val_en": b"a girl\n"}
    folder = write_corpus(**english, train_de=CLEAN.encode("cp1252"), val_de="Mädchen".encode())
    with pytest.raises(kt.InputError, match=r"val\.de is UTF-8, .* cp1252: 'MÃ¤dchen'") as refusal:
        training_pairs(folder, "data.encoding=cp1252")
    advised = re.search(r"data\.encoding = \{.*\}", str(refusal.value))[0]
    for change in (advised, "data.encoding.train.*=cp1252"):
        assert (warnings(folder, change), training_pairs(folder, change)) == ("", PAIRS)


def test_every_file_that_is_passed_over_is_named(write_corpus):
    folder = write_corpus(val_en=None, val_de=None, validation_tsv=b"", dev_en=b"", my_toml=b"")
    (folder / "parts").mkdir()
    for name in ("a.tsv.zst", "b.tsv"):
        (folder / "parts" / name).write_text("A.\tB.\n")
    for pattern in ("parts/*", "parts/*.tsv"):
        found = warnings(folder, f'data.train=["train", "{pattern}"]')
        assert "not read: dev.en, parts/a.tsv.zst, validation.tsv. " in found
        assert "Validation is cut from the training pairs" in found


@pytest.mark.parametrize(
    ("prepare", "doubt"),
    [
        (lambda text: text, ""),
        (lambda text: text.replace("e", "&apos;", 1), "look escaped (&apos;)"),
        (str.lower, "look lowercased"),
        (lambda text: text.replace(".", " ."), "look tokenized"),
        (lambda text: text.replace("e", "e@@ ", 1), "look tokenized"),
    ],
)
def test_text_prepared_for_another_toolkit_is_warned_of(write_corpus, corpus, prepare, doubt):
    english, german = zip(*corpus.validation, strict=True)
    lines = ("\n".join(side).encode() for side in (english, map(prepare, german)))
    folder = write_corpus(train_en=next(lines), train_de=next(lines))
    found = warnings(folder)
    assert found.startswith(f"The targets of {folder}/train.de {doubt}.") if doubt else not found


@pytest.mark.parametrize(
    ("names", "location", "message"),
    [
        ("a.xlsx", "a.xlsx", "a.xlsx is a spreadsheet. Save it as CSV"),
        ("a.tsv.zst", "a.tsv.zst", "Decompress it"),
        ("de-en.txt.zip", "de-en.txt.zip", "is an archive. Unpack it"),
        ("a.tar.gz", "a.tar.gz", "is an archive. Unpack it"),
        ("train.xlsx", "", "train.xlsx is a spreadsheet"),
        ("README Books.de-en.de Books.de-en.en", "", 'data.train. That folder has: "Books.de-en".'),
        ("deu.txt", "", 'That folder has: "deu.txt".'),
    ],
)
def test_what_is_not_read_gets_a_line_that_says_what_to_do(tmp_path, names, location, message):
    for name in names.split():
        (tmp_path / name).touch()
    with pytest.raises(kt.InputError, match=re.escape(message)):
        training_pairs(tmp_path / location)


def test_a_wildcard_of_the_shell_gets_told_which_one_works(write_corpus):
    with pytest.raises(kt.InputError, match=r"Only \* is a wildcard"):
        training_pairs(write_corpus(), "data.validation=va[k-m]*")


def test_files_of_any_format_combine_in_order(write_corpus):
    folder = write_corpus(
        b_1_tsv=b"one.\teins.\n",
        b_2_en=b"two\n",
        b_2_de=b"zwei\n",
        c_JSONL=b'{"en": "3", "de": "4"}',
    )
    pairs = training_pairs(folder, 'data.train=["c.JSONL", "b.*"]')
    assert pairs == [("3", "4"), ("one.", "eins."), ("two", "zwei")]


def test_a_store_that_is_not_known_is_refused():
    with pytest.raises(kt.InputError, match="must be s3://BUCKET/PATH or gs://"):
        kt.load_corpus("demo", "bucket://c")
