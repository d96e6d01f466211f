"""From the names in a config to the files of a corpus, each with its reader."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data import files
from keras_transformer.data.known import fetch_dataset
from keras_transformer.data.readers.aligned import read_aligned
from keras_transformer.data.readers.delimited import DelimitedFile
from keras_transformer.data.readers.objects import read_json_lines, read_parquet
from keras_transformer.data.readers.row import Row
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


@dataclass(frozen=True)
class Input:
    """One file of pairs, or two line-aligned ones."""

    split: str
    paths: tuple[str, ...]
    settings: DataSettings

    def rows(self) -> Iterator[Row]:
        if len(self.paths) == 2:
            return read_aligned(self.paths[0], self.paths[1], self.settings)
        return READERS[_format(self.paths[0])](self.paths[0], self.settings)

    def check(self, task: Task) -> None:
        """Reads to the end, and refuses what is wrong."""
        suffix = _format(self.paths[0]) if len(self.paths) == 1 else ""
        if suffix not in task.formats:
            (other,) = (other.name for other in TASKS.values() if suffix in other.formats)
            raise InputError(f"{self.paths[0]} is for task = {other!r}, and not {task.name!r}.")
        if not sum(bool(row.source and row.target) for row in self.rows()):
            raise InputError(f"{' and '.join(self.paths)}: no line has both a source and a target.")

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

    @property
    def splits(self) -> list[str]:
        present = {each.split for each in self.inputs} | set(self.cut)
        return [split for split in ("train", "validation", "test") if split in present]

    def check(self, task: Task) -> "CorpusFiles":
        for each in self.inputs:
            each.check(task)
        return self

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
        raise InputError(
            f"{location} is not a folder, or a file in {', '.join(READERS)}. "
            "Set data.dir, or pass --data."
        )

    inputs = []
    for split in ("train", "validation", "test"):
        named = getattr(settings, split)
        optional = split != "train" and named == DataSettings.model_fields[split].default
        for name in filter(None, [named] if isinstance(named, str) else named):
            path = files.locate(name, location)
            inputs += _find(split, path, f"data.{split}", settings, optional)
    present = {each.split for each in inputs}
    cut = () if "validation" in present else tuple(split for split in cut if split not in present)
    return CorpusFiles(location, tuple(inputs), cut)


def find_validation_sets(gate: GateSettings, data: DataSettings) -> list[Input]:
    """Each has its set's name as its split."""
    return [
        found
        for name, each in gate.sets.items()
        for found in _find(name, each.path, f"gate.sets.{name}.path", data)
    ]


def one_file(path: str, settings: DataSettings) -> Input:
    if not _format(path):
        raise InputError(f"{path} is not a file of pairs, in {', '.join(READERS)}.")
    return Input("test", (path,), settings)


def _format(path: str) -> str:
    """Empty if the name has none."""
    suffix = os.path.splitext(files.without_compression(path))[1][1:].lower()
    return suffix if suffix in READERS else ""


def _find(
    split: str, name: str, setting: str, data: DataSettings, optional: bool = False
) -> list[Input]:
    """`name` is a file, or a stem that a format or the two languages complete. It may have a *."""
    if _format(name):
        found = [(path,) for path in files.matches(name)]
        if not found:
            raise InputError(f"{name} does not exist. Its name comes from {setting}.")
        return [Input(split, paths, data) for paths in found]

    endings = "|".join(map(re.escape, (data.source, data.target, *READERS)))
    pattern = re.compile(rf"({re.escape(name).replace(re.escape('*'), '.*')})\.((?i:{endings}))")
    by_stem: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in files.matches(f"{name}.*"):
        if match := pattern.fullmatch(files.without_compression(path)):
            by_stem[match[1]][match[2].lower()].append(path)
    stems = by_stem if by_stem or optional else {name: {}}
    return [Input(split, _choose(stem, stems[stem], setting, data), data) for stem in stems]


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
