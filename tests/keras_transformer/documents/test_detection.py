"""Text mode names the right option for a whole file, and leaves lines of text alone."""

import gzip
import json

import pytest

from keras_transformer.documents.detection import advice_for


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b'{\n  "open": "Open the file",\n  "n": {"a": true}\n}\n', "--format json"),
        (b'\xef\xbb\xbf{"open": "Open the file"}', "--format json"),
        (
            json.dumps(dict.fromkeys(range(9000), "a \\ é"), indent=1).encode()[:65536],
            "--format json",
        ),
        (b"---\ntitle: A dog\n---\nText.\n", "--format markdown"),
        (b"Run:\n```sh\nls\n```\n", "--format markdown"),
        (b"| a | b |\n|---|---|\n", "--format markdown"),
        (b"# A dog\n\nText.\n\n## A cat\n\nText.\n", "--format markdown"),
        (b"<!-- a -->\n<!DOCTYPE html>\n<p>A dog", "--format html"),
        (b"<div>\n<ul>\n<li>A dog</li>\n</ul>\n</div>\n", "--format html"),
        (b'<?xml version="1.0"?>\n<xliff version="1.2">', "--format xliff"),
        ("<xliff>".encode("utf-16"), "--format xliff"),
        (b'# A comment.\nmsgid ""\nmsgstr ""\n', "--format po"),
        (b"1\r\n00:00:01,000 --> 00:00:02,000\r\nA dog\r\n", "--format srt"),
        (b"%PDF-1.7\n", "PDF"),
        (b"PK\x03\x04", "docx"),
        (gzip.compress(b"A dog"), "gzip"),
        (b"\xde\x12\x04\x95", ".mo"),
        ("A dog".encode("utf-16"), "UTF-16"),
        ("A dog".encode("utf-16-be"), "UTF-16"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_whole_file_gets_advice(content, advice):
    assert advice in advice_for(content)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"Click <b>Save</b>.\n<p>A dog.</p>\n<div>A cat.</div>\n",
        b"# A dog\n- a **cat**\n- [a cow](b)\n> `a hen`\n",
        b"{name} is here.\n",
        b'{"a": 1} is an object.\n',
        b"{count, plural, one {# dog} other {# dogs}}\n",
        b"<html> starts a page.\n",
        b"msgid is a keyword.\n",
        b"1\n2\n",
        b"---\nA dog.\n---\n",
        b"A dog.\na\0b\n\xff\n",
        b"\xff\xfe\nA dog.\n",
    ],
    ids=ascii,
)
def test_lines_of_text_get_none(content):
    assert advice_for(content) == ""
