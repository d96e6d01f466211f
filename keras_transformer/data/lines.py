"""Reading text a line at a time, so that line N of two files is the same line."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from keras_transformer.errors import InputError

MAX_LINE_CHARACTERS = 100_000
# Bytes that did not decode, or NULs, which are what UTF-16 looks like in another encoding.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def read_lines(path: Path, encoding: str = "utf-8", advice: str = "") -> Iterator[str]:
    """The stripped lines of a file, which is gzipped if its name ends in `.gz`."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            yield from decode_lines(cast(BinaryIO, stream), str(path), encoding, advice)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}.") from None


def decode_lines(
    stream: BinaryIO, name: str, encoding: str = "utf-8", advice: str = ""
) -> Iterator[str]:
    """Only LF ends a line. A lone CR, U+0085 or U+2028 would shift all later pairs."""
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="\n")
    problem = f"not {encoding} text. {advice or 'Save it as UTF-8.'}"
    number = 0
    try:
        while line := text.readline(MAX_LINE_CHARACTERS + 1):
            number += 1
            if _NOT_TEXT.search(line):
                raise InputError(f"{name}, line {number:,}: {problem}")
            if len(line.removesuffix("\n")) > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{name}, line {number:,}: longer than {MAX_LINE_CHARACTERS:,} characters. "
                    "Put one sentence on each line."
                )
            yield line.removeprefix("\ufeff").strip()
    except UnicodeError:
        raise InputError(f"{name}, line {number + 1:,} or soon after: {problem}") from None


def require_same_length(first: Path, first_lines: int, second: Path, second_lines: int) -> None:
    if first_lines != second_lines:
        raise InputError(
            f"{first} has {first_lines:,} lines and {second} has {second_lines:,}. "
            "Line N of one must translate line N of the other."
        )
