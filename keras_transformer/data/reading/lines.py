"""Text with a sentence on each line: two aligned files, or one side of a test set."""

import functools
import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.rows import Row
from keras_transformer.errors import InputError
from keras_transformer.storage.files import open_content

MAX_LINE_CHARACTERS = 100_000
# Bytes that did not decode, or NULs, which are what UTF-16 looks like in another encoding.
NOT_TEXT = re.compile("[\0\ud800-\udfff]")
UNREADABLE = "\ufdd0"  # Marks a malformed line. Unicode reserves it for a program's own use.
SKIP_ADVICE = "To drop such rows, set data.skip_malformed = true."
_UTF16_BYTE_ORDER_MARKS = "\udcff\udcfe", "\udcfe\udcff"

_SGML = re.compile(r"<(?:src|ref|tst)set\b", re.IGNORECASE)
_XML = re.compile(r"<(?:\?xml|mteval|dataset)\b")
_SEGMENT = re.compile(r"<seg\b[^>]*>(.*)</seg>", re.IGNORECASE)


class UnequalLinesError(InputError):
    """Two files that should translate each other line by line differ in length."""


class LineSpan(NamedTuple):
    """Some of a file's lines."""

    start: int  # In bytes.
    lines: range  # Their numbers.


def read_lines(path: str | os.PathLike[str]) -> Iterator[str]:
    """The stripped lines of a file in UTF-8."""
    return map(str.strip, read_raw_lines(os.fspath(path)))


def read_raw_lines(
    path: str, corpus: DataSettings | None = None, span: LineSpan | None = None
) -> Iterator[str]:
    """`corpus` has the encoding, and whether a bad line is marked `UNREADABLE` or refused."""
    with open_content(path) as stream:
        if span:
            stream.seek(span.start)
        yield from _decode_lines(stream, path, corpus, span.lines if span else itertools.count(1))


def _decode_lines(
    stream: BinaryIO, name: str, corpus: DataSettings | None, numbers: Iterable[int]
) -> Iterator[str]:
    """Only LF ends a line. A lone CR, U+0085 or U+2028 would shift all later pairs."""
    encoding = corpus.encoding_of(name) if corpus else "utf-8"
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="\n")
    advice = (
        "Set data.encoding to its encoding, or save it as UTF-8." if corpus else "Save it as UTF-8."
    )
    number = 0

    def refuse_unless_skipped(cause: str) -> None:
        if not (corpus and corpus.skip_malformed):
            raise InputError(f"{name}, line {number:,}: {cause}{f' {SKIP_ADVICE}' * bool(corpus)}")

    lines = iter(functools.partial(text.readline, MAX_LINE_CHARACTERS + 1), "")
    try:
        for number, line in zip(numbers, lines, strict=False):
            if number == 1 and line.startswith(_UTF16_BYTE_ORDER_MARKS):
                raise InputError(f"{name}, line 1: not {encoding} text, but utf-16. {advice}")
            if number == 1 and not line.endswith("\n") and "\r" in line.strip():
                raise InputError(f"{name}, line 1: lines end in CR alone. Save it with LF or CRLF.")
            if not _is_text(line):
                refuse_unless_skipped(f"not {encoding} text. {advice}")
                line = NOT_TEXT.sub(UNREADABLE, line)
            if len(line) > MAX_LINE_CHARACTERS and not line.endswith("\n"):
                refuse_unless_skipped(
                    f"longer than {MAX_LINE_CHARACTERS:,} characters. "
                    "Put one sentence on each line."
                )
                while line and not line.endswith("\n"):
                    line = text.readline(MAX_LINE_CHARACTERS)
                line = f"{UNREADABLE}\n"
            yield line.removeprefix("\ufeff")
    except UnicodeError:
        where = f"{name}, line {number + 1:,} or soon after"
        raise InputError(f"{where}: not {encoding} text. {advice}") from None


def _is_text(line: str) -> bool:
    """Whether it has nothing of `NOT_TEXT`, in a fraction of the time of a search."""
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return "\0" not in line


def aligned_length(
    first: object, first_lines: Iterable[str], second: object, second_lines: Iterable[str]
) -> int:
    """How many lines two files share. One may go on with blank lines, and with nothing else."""
    (first_count, first_text), (second_count, second_text) = map(
        _count_lines, (first_lines, second_lines)
    )
    shared = min(first_count, second_count)
    if max(first_text, second_text) > shared:
        raise UnequalLinesError(
            f"{first} has {first_count:,} lines and {second} has {second_count:,}. "
            "Line N of one must translate line N of the other."
        )
    return shared


def _count_lines(lines: Iterable[str]) -> tuple[int, int]:
    """The number of lines, and that of the last one with text."""
    number = last_with_text = 0
    for number, line in enumerate(lines, start=1):
        if line:
            last_with_text = number
    return number, last_with_text


def read_aligned(
    source: str, target: str, settings: DataSettings, spans: tuple[LineSpan, LineSpan] | None = None
) -> Iterator[Row]:
    """`spans` are the same lines of each file, if not all are wanted."""

    def lines(path: str, span: LineSpan | None = None) -> Iterator[str]:
        return map(str.strip, read_raw_lines(path, settings, span))

    pairs = itertools.zip_longest(*map(lines, (source, target), spans or (None, None)))
    for number, (one, other) in enumerate(pairs, start=spans[0].lines.start if spans else 1):
        if one is None or other is None:
            aligned_length(source, lines(source), target, lines(target))
            return
        if one or other:
            yield Row(one, other, number)


def read_segments(path: Path) -> dict[int, str]:
    """Each sentence, by the number of its line."""
    lines = dict(enumerate(read_lines(path), start=1))
    first = next(filter(None, lines.values()), "")
    if _XML.match(first):
        raise InputError(f"{path} is XML. Save its sentences as text, one on each line.")
    if not (_SGML.match(first) or ".sgm" in map(str.lower, path.suffixes)):
        return lines
    segments = {}
    for number, line in lines.items():
        if found := _SEGMENT.fullmatch(line):
            # WMT's files are not escaped, and sacreBLEU leaves their entities alone too.
            segments[number] = " ".join(found[1].split())
        elif "<seg" in line.lower():
            raise InputError(f"{path}, line {number:,}: a <seg> must be alone on one line.")
    if not segments:
        raise InputError(f"{path} has no <seg> elements, as the .sgm files of WMT have.")
    return segments
