"""From the names in a config to the files of a corpus, each with its reader."""

import dataclasses
import itertools
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from keras_transformer import files
from keras_transformer.config.settings import DataSettings, GateSettings, ReaderSettings
from keras_transformer.data.reading.datasets import TEST_NAMES, fetch_dataset
from keras_transformer.data.reading.formats import (
    ALIGNED,
    FORMATS,
    Format,
    format_of,
    refuse_unreadable,
    suffix_of,
)
from keras_transformer.data.reading.lines import UNREADABLE
from keras_transformer.data.reading.preprocessed import (
    SAMPLE_ROWS,
    encoding_warnings,
    preprocessing_warnings,
)
from keras_transformer.data.reading.rows import MalformedRow, Row
from keras_transformer.errors import InputError
from keras_transformer.fingerprint import stream_checksum

_NOT_CORPUS = re.compile(r"(?i)(readme|licen[sc]e).*|.*\.(toml|md)")


@dataclass(frozen=True)
class Input:
    """One file of pairs, or two line-aligned ones."""

    split: str
    paths: tuple[str, ...]
    settings: DataSettings
    corpus: str = field(default="", kw_only=True)  # Its name in `data.corpora`, if it is there.
    gives_splits: bool = field(default=True, kw_only=True)  # Whether they may be cut from it.

    @property
    def format(self) -> Format:
        return ALIGNED if len(self.paths) == 2 else FORMATS[format_of(self.paths[0])]

    def rows(self) -> Iterator[Row]:
        return self._with_malformed(self.format.read(*self.paths, self.settings))

    def _with_malformed(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Turns the rows that the line reader marked as unreadable into `MalformedRow`s."""
        return map(_as_malformed_if_marked, rows) if self.settings.skip_malformed else rows

    def check(self, task: str) -> None:
        """Reads to the end, and refuses what is wrong."""
        if (other := self.format.task) != task:
            raise InputError(f"{self.paths[0]} is for task = {other!r}, and not {task!r}.")
        try:
            pairs = sum(bool(row.source and row.target) for row in self.rows())
        except InputError as error:
            raise type(error)(self._with_own_keys(str(error))) from None
        if not pairs:
            raise InputError(f"{' and '.join(self.paths)}: no line has both a source and a target.")

    def _with_own_keys(self, advice: str) -> str:
        """Readers name the keys of `[data]`, and a corpus has its own."""
        table = f"data.corpora.{self.corpus}" if self.corpus else "data"
        return re.sub(rf"\bdata(?=\.({'|'.join(ReaderSettings.model_fields)})\b)", table, advice)

    def warnings(self) -> Iterator[str]:
        """Signs in its first rows that it is misread, or was prepared for another toolkit."""
        rows = list(itertools.islice(filter(all, self.rows()), SAMPLE_ROWS))
        sides = {"sources": [row.source for row in rows], "targets": [row.target for row in rows]}
        by_file = zip((self.paths[0], self.paths[-1]), sides.items(), strict=True)
        for path, (side, sentences) in by_file:
            if not self.format.declares_encoding:
                found = encoding_warnings(path, sentences, self.settings.encoding_of(path))
                yield from map(self._with_own_keys, found)
            if not self.format.is_tokenized:
                yield from preprocessing_warnings(f"The {side} of {path}", sentences)

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file, by path."""
        sums = {}
        for path in self.paths:
            with files.open_stored(path) as stream:
                sums[path] = stream_checksum(stream)
        return sums


@dataclass(frozen=True)
class CorpusFiles:
    location: str  # The folder, or the one file. Empty if there are only `data.corpora`.
    inputs: tuple[Input, ...]
    cut: tuple[str, ...]  # The splits that have no files, and are cut from the training pairs.
    passed_over: tuple[str, ...] = ()  # In the folder or under a wildcard, and not read.

    def check(self, task: str) -> "CorpusFiles":
        for each in self.inputs:
            each.check(task)
        return self

    def warnings(self) -> list[str]:
        found = [warning for each in self.inputs for warning in each.warnings()]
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
        folder = os.path.dirname(self.location) if format_of(self.location) else self.location
        return {
            f"{each.corpus}: {path}"
            if each.corpus
            else path.removeprefix(os.path.join(folder, "")): checksum
            for each in self.inputs
            for path, checksum in each.checksums().items()
        }


def find_corpus(settings: DataSettings, datasets: Path) -> CorpusFiles:
    """Locates the files, first fetching a known dataset into `datasets` if no folder is named."""
    location = settings.dir or (settings.dataset and str(fetch_dataset(settings.dataset, datasets)))
    cut = ("validation", "test") if settings.test else ("validation",)
    found = _find_at(location, cut, settings) if location else CorpusFiles("", (), cut)
    # The gate should judge the user's own text, and not a general corpus that is far larger.
    are_alone = not any(each.split == "train" for each in found.inputs)
    mixed_in = [
        dataclasses.replace(text, corpus=name, gives_splits=are_alone)
        for name, each in settings.corpora.items()
        for text in _find(
            "train", each.path, f"data.corpora.{name}.path", settings.for_corpus(name)
        )
    ]
    return dataclasses.replace(found, inputs=(*found.inputs, *mixed_in)).without(mixed_in)


def _find_at(location: str, cut: tuple[str, ...], settings: DataSettings) -> CorpusFiles:
    if format_of(location):
        return CorpusFiles(location, tuple(_find("train", location, "data.dir", settings)), cut)
    if not (files.is_remote(location) or os.path.isdir(location)):
        refuse_unreadable(files.matches(location))
        raise InputError(
            f"{location} is not a folder, or a file in {', '.join(FORMATS)}. "
            "Set data.dir, or pass --data."
        )

    inputs, near = [], files.matches(os.path.join(location, "*"))
    for split in ("train", "validation", "test"):
        named = getattr(settings, split)
        default = DataSettings.model_fields[split].default
        if named in TEST_NAMES and not files.matches(f"{files.locate(named, location)}.*"):
            named = default  # A recipe's config was extended, with a corpus of the user's own.
        optional = named == default and (split != "train" or bool(settings.corpora))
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
    if not format_of(path):
        refuse_unreadable([path])
        raise InputError(f"{path} is not a file of pairs, in {', '.join(FORMATS)}.")
    return Input("test", (path,), settings)


def _as_malformed_if_marked(row: Row) -> Row:
    text = f"{row.source}\t{row.target}".strip()
    return (
        MalformedRow(text.replace(UNREADABLE, "\ufffd"), "", row.line)
        if UNREADABLE in text
        else row
    )


def _find(
    split: str, name: str, setting: str, data: DataSettings, optional: bool = False
) -> list[Input]:
    """`name` is a file, or a stem that a format or the two languages complete. It may have a *."""
    if format_of(name):
        found = [(path,) for path in files.matches(name)]
        if not found:
            raise _nothing_named(name, setting, data)
        return [Input(split, paths, data) for paths in found]

    endings = "|".join(map(re.escape, (data.source, data.target, *FORMATS)))
    pattern = re.compile(rf"({re.escape(name).replace(re.escape('*'), '.*')})\.((?i:{endings}))")
    by_stem: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in files.matches(f"{name}.*"):
        if match := pattern.fullmatch(files.without_compression(path)):
            by_stem[match[1]][match[2].lower()].append(path)
    if not (by_stem or optional):
        refuse_unreadable([*files.matches(name), *files.matches(f"{name}.*")])
        raise _nothing_named(name, setting, data)
    return [Input(split, _choose(stem, by_stem[stem], setting, data), data) for stem in by_stem]


def _nothing_named(name: str, setting: str, data: DataSettings) -> InputError:
    missing = name if suffix_of(name) in (*FORMATS, "txt") else f"{name}.{data.source}"
    message = f"{missing} does not exist{', nor that name in any format' * (missing != name)}. "
    message += f"Its name comes from {setting}."
    if re.search(r"[?\[{]", os.path.basename(name)):
        return InputError(f"{message} Only * is a wildcard, so list several names if need be.")
    folder = os.path.join(os.path.dirname(name), "")
    beside = [path.removeprefix(folder) for path in files.matches(f"{folder}*")]
    plain = list(map(files.without_compression, beside))
    stems = [each.removesuffix(f".{data.source}") for each in plain]
    usable = [stem for stem in stems if f"{stem}.{data.target}" in plain]
    usable += [each for each in beside if format_of(folder + each)]
    if usable:
        message += f" That folder has: {', '.join(map(json.dumps, usable[:8]))}."
    elif setting == "data.train":
        refuse_unreadable(folder + each for each in beside)
    return InputError(message)


def _choose(
    stem: str, by_ending: dict[str, list[str]], setting: str, data: DataSettings
) -> tuple[str, ...]:
    sides = [by_ending.get(language.lower(), []) for language in (data.source, data.target)]
    whole = [path for ending in FORMATS for path in by_ending.get(ending, [])]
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
