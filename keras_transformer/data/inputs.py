"""From the names in a config to the files of a corpus, each with its reader."""

import dataclasses
import itertools
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data import doubts, files
from keras_transformer.data.known import TEST_NAMES, fetch_dataset
from keras_transformer.data.lines import UNREADABLE
from keras_transformer.data.readers.aligned import read_aligned
from keras_transformer.data.readers.delimited import DelimitedFile
from keras_transformer.data.readers.objects import read_json_lines, read_parquet
from keras_transformer.data.readers.row import MalformedRow, Row
from keras_transformer.data.readers.tmx import read_tmx
from keras_transformer.data.readers.treebank import read_treebank
from keras_transformer.errors import InputError
from keras_transformer.fingerprint import stream_checksum
from keras_transformer.tasks import TASKS, Task

READERS: dict[str, Callable[[str, DataSettings], Iterator[Row]]] = {
    "tsv": lambda path, settings: DelimitedFile(path, settings, tabs=True).rows(),
    "csv": lambda path, settings: DelimitedFile(path, settings, tabs=False).rows(),
    "jsonl": read_json_lines,
    "parquet": read_parquet,
    "tmx": read_tmx,
    "ptb": read_treebank,
    "mrg": read_treebank,
}
# What users often have, and no reader takes.
_CONVERSIONS = {
    ("xlsx", "xls", "ods"): "is a spreadsheet. Save it as CSV in UTF-8",
    ("zip", "tar", "tgz", "7z", "rar"): "is an archive. Unpack it, and name the folder",
    ("zst", "lz4"): "has a compression that is not read. Decompress it, or use .gz, .bz2 or .xz",
    ("json",): "is JSON. Save it as .jsonl, with one object on each line",
    ("xlf", "xliff", "po"): "is not read. Export it as TMX or TSV",
}
_NOT_CORPUS = re.compile(r"(?i)(readme|licen[sc]e).*|.*\.(toml|md)")


@dataclass(frozen=True)
class Input:
    """One file of pairs, or two line-aligned ones."""

    split: str
    paths: tuple[str, ...]
    settings: DataSettings

    def rows(self) -> Iterator[Row]:
        if len(self.paths) == 2:
            rows = read_aligned(self.paths[0], self.paths[1], self.settings)
        else:
            rows = READERS[_format(self.paths[0])](self.paths[0], self.settings)
        return map(_as_malformed_if_marked, rows) if self.settings.skip_malformed else rows

    def check(self, task: Task) -> None:
        """Reads to the end, and refuses what is wrong."""
        suffix = _format(self.paths[0]) if len(self.paths) == 1 else ""
        if suffix not in task.formats:
            (other,) = (other.name for other in TASKS.values() if suffix in other.formats)
            raise InputError(f"{self.paths[0]} is for task = {other!r}, and not {task.name!r}.")
        if not sum(bool(row.source and row.target) for row in self.rows()):
            raise InputError(f"{' and '.join(self.paths)}: no line has both a source and a target.")

    def warnings(self, task: Task) -> Iterator[str]:
        """Of what its first rows suggest."""
        rows = list(itertools.islice(filter(all, self.rows()), doubts.SAMPLE_ROWS))
        sides = {"sources": [row.source for row in rows], "targets": [row.target for row in rows]}
        by_file = zip((self.paths[0], self.paths[-1]), sides.items(), strict=True)
        for path, (side, sentences) in by_file:
            if _format(path) not in ("tmx", "parquet"):  # They declare their own encoding.
                yield from doubts.doubt_encoding(path, sentences, self.settings.encoding_of(path))
            if task.takes_raw_text:
                yield from doubts.doubt_preparation(f"The {side} of {path}", sentences)

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file, by path."""
        sums = {}
        for path in self.paths:
            with files.open_stored(path) as stream:
                sums[path] = stream_checksum(stream)
        return sums


@dataclass(frozen=True)
class CorpusFiles:
    location: str  # The folder, or the one file.
    inputs: tuple[Input, ...]
    cut: tuple[str, ...]  # The splits that have no files, and are cut from the training pairs.
    passed_over: tuple[str, ...] = ()  # In the folder or under a wildcard, and not read.

    @property
    def splits(self) -> list[str]:
        present = {each.split for each in self.inputs} | set(self.cut)
        return [split for split in ("train", "validation", "test") if split in present]

    def check(self, task: Task) -> "CorpusFiles":
        for each in self.inputs:
            each.check(task)
        return self

    def warnings(self, task: Task) -> list[str]:
        found = [warning for each in self.inputs for warning in each.warnings(task)]
        if self.passed_over:
            names = (
                path.removeprefix(os.path.join(self.location, "")) for path in self.passed_over
            )
            cut = " Validation is cut from the training pairs." * ("validation" in self.cut)
            found.append(
                f"In {self.location}, these files are not read: {', '.join(names)}. "
                f"data.train, data.validation and data.test name those that are.{cut}"
            )
        return found

    def without(self, inputs: Iterable[Input]) -> "CorpusFiles":
        """Files that are read for another purpose are not passed over."""
        read = {files.absolute(path) for each in inputs for path in each.paths}
        others = (path for path in self.passed_over if files.absolute(path) not in read)
        return dataclasses.replace(self, passed_over=tuple(others))

    def checksums(self) -> dict[str, str]:
        folder = os.path.dirname(self.location) if _format(self.location) else self.location
        return {
            path.removeprefix(os.path.join(folder, "")): checksum
            for each in self.inputs
            for path, checksum in each.checksums().items()
        }


def find_corpus(settings: DataSettings, datasets: Path) -> CorpusFiles:
    """Locates the files, first fetching a known dataset into `datasets` if no folder is named."""
    location = settings.dir
    if location is None:
        assert settings.dataset is not None
        location = str(fetch_dataset(settings.dataset, datasets))
    cut: tuple[str, ...] = ("validation", "test") if settings.test else ("validation",)
    if _format(location):
        return CorpusFiles(location, tuple(_find("train", location, "data.dir", settings)), cut)
    if not (files.is_remote(location) or os.path.isdir(location)):
        _refuse_unreadable(files.matches(location))
        raise InputError(
            f"{location} is not a folder, or a file in {', '.join(READERS)}. "
            "Set data.dir, or pass --data."
        )

    inputs, near = [], files.matches(os.path.join(location, "*"))
    for split in ("train", "validation", "test"):
        named = getattr(settings, split)
        default = DataSettings.model_fields[split].default
        if named in TEST_NAMES and not files.matches(f"{files.locate(named, location)}.*"):
            named = default  # A recipe's config was extended, with a corpus of the user's own.
        optional = split != "train" and named == default
        for name in filter(None, [named] if isinstance(named, str) else named):
            path = files.locate(name, location)
            inputs += _find(split, path, f"data.{split}", settings, optional)
            near += files.matches(f"{path.rpartition('*')[0]}*") if "*" in name else []
    present = {each.split for each in inputs}
    cut = () if "validation" in present else tuple(split for split in cut if split not in present)
    others = sorted({path for path in near if not _NOT_CORPUS.fullmatch(os.path.basename(path))})
    return CorpusFiles(location, tuple(inputs), cut, tuple(others)).without(inputs)


def find_validation_sets(gate: GateSettings, data: DataSettings) -> list[Input]:
    """Each has its set's name as its split."""
    return [
        found
        for name, each in gate.sets.items()
        for found in _find(name, each.path, f"gate.sets.{name}.path", data)
    ]


def one_file(path: str, settings: DataSettings) -> Input:
    if not _format(path):
        _refuse_unreadable([path])
        raise InputError(f"{path} is not a file of pairs, in {', '.join(READERS)}.")
    return Input("test", (path,), settings)


def _format(path: str) -> str:
    """Empty if the name has none."""
    suffix = _suffix(path)
    if suffix == "txt" and files.matches(path):  # It may also be the stem of train.txt.en.
        return "tsv"
    return suffix if suffix in READERS else ""


def _suffix(path: str) -> str:
    return os.path.splitext(files.without_compression(path))[1][1:].lower()


def _as_malformed_if_marked(row: Row) -> Row:
    text = f"{row.source}\t{row.target}".strip()
    return (
        MalformedRow(text.replace(UNREADABLE, "\ufffd"), "", row.line)
        if UNREADABLE in text
        else row
    )


def _refuse_unreadable(paths: Iterable[str]) -> None:
    for path, (suffixes, advice) in itertools.product(paths, _CONVERSIONS.items()):
        if _suffix(path) in suffixes:
            raise InputError(f"{path} {advice}.")


def _find(
    split: str, name: str, setting: str, data: DataSettings, optional: bool = False
) -> list[Input]:
    """`name` is a file, or a stem that a format or the two languages complete. It may have a *."""
    if _format(name):
        found = [(path,) for path in files.matches(name)]
        if not found:
            raise _nothing_named(name, setting, data)
        return [Input(split, paths, data) for paths in found]

    endings = "|".join(map(re.escape, (data.source, data.target, *READERS)))
    pattern = re.compile(rf"({re.escape(name).replace(re.escape('*'), '.*')})\.((?i:{endings}))")
    by_stem: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in files.matches(f"{name}.*"):
        if match := pattern.fullmatch(files.without_compression(path)):
            by_stem[match[1]][match[2].lower()].append(path)
    if not (by_stem or optional):
        _refuse_unreadable([*files.matches(name), *files.matches(f"{name}.*")])
        raise _nothing_named(name, setting, data)
    return [Input(split, _choose(stem, by_stem[stem], setting, data), data) for stem in by_stem]


def _nothing_named(name: str, setting: str, data: DataSettings) -> InputError:
    missing = name if _suffix(name) in (*READERS, "txt") else f"{name}.{data.source}"
    message = f"{missing} does not exist{', nor that name in any format' * (missing != name)}. "
    message += f"Its name comes from {setting}."
    if re.search(r"[?\[{]", os.path.basename(name)):
        return InputError(f"{message} Only * is a wildcard, so list several names if need be.")
    folder = os.path.join(os.path.dirname(name), "")
    beside = [path.removeprefix(folder) for path in files.matches(f"{folder}*")]
    plain = list(map(files.without_compression, beside))
    stems = [each.removesuffix(f".{data.source}") for each in plain]
    usable = [stem for stem in stems if f"{stem}.{data.target}" in plain]
    usable += [each for each in beside if _format(folder + each)]
    if usable:
        message += f" That folder has: {', '.join(map(json.dumps, usable[:8]))}."
    elif setting == "data.train":
        _refuse_unreadable(folder + each for each in beside)
    return InputError(message)


def _choose(
    stem: str, by_ending: dict[str, list[str]], setting: str, data: DataSettings
) -> tuple[str, ...]:
    sides = [by_ending.get(language.lower(), []) for language in (data.source, data.target)]
    whole = [path for ending in READERS for path in by_ending.get(ending, [])]
    for rivals in (whole + side for side in sides):
        if len(rivals) > 1:
            raise InputError(
                f"Both {rivals[0]} and {rivals[1]} exist. Remove the one that is stale."
            )
    for language, side in zip((data.source, data.target), sides, strict=True):
        if not (whole or side):
            raise InputError(
                f"{stem}.{language} does not exist, compressed or not. "
                f"Its name comes from {setting}, and data.source or data.target."
            )
    return tuple(whole or sides[0] + sides[1])
