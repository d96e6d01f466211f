import gzip
import itertools

import pytest

from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading import ranges
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.rows import MalformedRow
from keras_transformer.errors import InputError

SOURCES = b"\xef\xbb\xbfone\r\ntwo\xe2\x80\xa8\rtwo\n\n\n\n\nbad \xff\n\nnine\nten"
TARGETS = "eins\nzwei\n\n\n\n\nsieben\nacht\nneun\nzehn Bären\n".encode()


@pytest.fixture
def cut(tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_ROWS", 3)
    monkeypatch.setattr(ranges, "_BLOCK_BYTES", 8)

    def cut(contents, **settings):
        for name, content in contents.items():
            (tmp_path / name).write_bytes(content)
        paths = tuple(str(tmp_path / name) for name in contents)
        text = Input("train", paths, DataSettings(dir=".", **settings))
        return text, [
            list(each.rows()) for each in ranges.cut_into_ranges(text, tmp_path / "spool")
        ]

    return cut


@pytest.mark.parametrize(
    ("contents", "sizes", "is_spooled"),
    [
        ({"a.en": SOURCES, "a.de": TARGETS}, [2, 0, 3, 1], False),
        ({"a.en": SOURCES, "a.de": TARGETS + b"\n\n"}, [3, 3], True),
        ({"a.en.gz": gzip.compress(SOURCES), "a.de": TARGETS}, [3, 3], True),
        ({"a.tsv": b"de\ten\n" + b"Hund\tdog\n" * 3 + b"\xff\tcat\n"}, [3, 1], True),
    ],
)
def test_ranges_hold_the_rows_of_their_input(cut, tmp_path, contents, sizes, is_spooled):
    text, rows = cut(contents, skip_malformed=True)
    joined = list(itertools.chain(*rows))
    assert list(map(len, rows)) == sizes
    assert joined == list(text.rows())
    assert sum(isinstance(row, MalformedRow) for row in joined) == 1
    assert (tmp_path / "spool").exists() == is_spooled


def test_a_newline_byte_in_utf_16_ends_no_range(cut):
    lines = "\u010a\n" * 4
    _, rows = cut(dict.fromkeys(("a.en", "a.de"), lines.encode("utf-16")), encoding="utf-16")
    assert [[row.source for row in each] for each in rows] == [["\u010a"] * 3, ["\u010a"]]


@pytest.mark.parametrize(
    ("sources", "message"),
    [(SOURCES, "a.en, line 7: not utf-8 text"), (b"a\n" * 9, "a.en has 9 lines and .* has 10")],
)
def test_an_error_counts_lines_from_the_start_of_the_file(cut, sources, message):
    with pytest.raises(InputError, match=message):
        cut({"a.en": sources, "a.de": TARGETS})
