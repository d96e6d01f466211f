"""The file formats that hold pairs. A new one needs a reader, and a line in `FORMATS`."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from keras_transformer.data.reading.delimited import DelimitedFile
from keras_transformer.data.reading.json_and_parquet import read_json_lines, read_parquet
from keras_transformer.data.reading.lines import read_aligned
from keras_transformer.data.reading.localization import read_po, read_xliff
from keras_transformer.data.reading.rows import Row
from keras_transformer.data.reading.tmx import read_tmx
from keras_transformer.data.reading.treebank import read_treebank
from keras_transformer.errors import InputError
from keras_transformer.storage import files


class Format(NamedTuple):
    read: Callable[..., Iterator[Row]]  # Takes the path or paths, and then the `DataSettings`.
    settings: tuple[str, ...]  # The keys of `ReaderSettings` that apply to it.
    task: str = "translation"
    is_tokenized: bool = False  # If so, a space before punctuation is no mistake.
    is_memory: bool = False  # Whether it is a translators' format, which names its languages.


_LINES = "encoding", "skip_malformed"
_COLUMNS = "source_column", "target_column"
_TABLE = *_LINES, *_COLUMNS, "header", "delimiter", "quoted"
_TREEBANK = Format(read_treebank, _LINES, task="parsing", is_tokenized=True)
# By suffix.
FORMATS = {
    "tsv": Format(lambda path, settings: DelimitedFile(path, settings, tabs=True).rows(), _TABLE),
    "csv": Format(lambda path, settings: DelimitedFile(path, settings, tabs=False).rows(), _TABLE),
    "jsonl": Format(read_json_lines, (*_LINES, *_COLUMNS)),
    "parquet": Format(read_parquet, (*_COLUMNS, "skip_malformed")),
    "tmx": Format(read_tmx, (*_COLUMNS, "skip_malformed"), is_memory=True),
    "xlf": Format(read_xliff, _COLUMNS, is_memory=True),
    "xliff": Format(read_xliff, _COLUMNS, is_memory=True),
    "po": Format(read_po, _COLUMNS, is_memory=True),
    "ptb": _TREEBANK,
    "mrg": _TREEBANK,
}
# CAT tools have their own, such as .sdlxliff, .mqxliff, .mxliff and .txlf.
XLIFF_SUFFIX = r"\w*xl(?:f|iff?)\d*"
ALIGNED = Format(read_aligned, _LINES)  # Two files, which have the languages as their suffixes.
# Common formats that have no reader, and how to convert them.
_CONVERSIONS = {
    ("xlsx", "xls", "ods"): "is a spreadsheet. Save it as CSV in UTF-8",
    ("zip", "tar", "tgz", "7z", "rar"): "is an archive. Unpack it, and name the folder",
    ("sdlppx", "sdlrpx", "mqxlz", "xlz", "wsxz"): "is a ZIP archive. Unpack its XLIFF files",
    ("zst", "lz4"): "has a compression that is not read. Decompress it, or use .gz, .bz2 or .xz",
    ("json",): "is JSON. Save it as .jsonl, with one object on each line",
    ("mo",): "is a compiled catalogue. Use its .po file, or make one with msgunfmt",
}


def format_of(path: str) -> str:
    """Its key in `FORMATS`, or empty if the name has none."""
    suffix = suffix_of(path)
    if suffix == "txt" and files.matches(path):  # It may also be the stem of train.txt.en.
        return "tsv"
    if suffix in FORMATS:
        return suffix
    return "xliff" if re.fullmatch(XLIFF_SUFFIX, suffix) else ""


def suffix_of(path: str) -> str:
    return os.path.splitext(files.without_compression(path))[1][1:].lower()


def refuse_unreadable(paths: Iterable[str]) -> None:
    for path, (suffixes, advice) in itertools.product(paths, _CONVERSIONS.items()):
        if suffix_of(path) in suffixes:
            raise InputError(f"{path} {advice}.")
