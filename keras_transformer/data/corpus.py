"""A corpus as line-aligned files, one for each split and language."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from keras_transformer.config.loading import load_config
from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data.known import fetch_dataset
from keras_transformer.data.lines import aligned_length, read_lines
from keras_transformer.errors import InputError
from keras_transformer.fingerprint import file_checksum

_ENCODING_ADVICE = "Set data.encoding to the files' encoding, or save them as UTF-8."


class Pair(NamedTuple):
    source: str
    target: str


@dataclass(frozen=True)
class ParallelText:
    """Two aligned files. Iterating streams their pairs, less those that are blank on a side."""

    source: Path
    target: Path
    encoding: str = "utf-8"

    def __iter__(self) -> Iterator[Pair]:
        return (pair for pair in self.lines() if all(pair))

    def lines(self, start: int = 0, stop: int | None = None) -> Iterator[Pair]:
        """Every pair of lines in the range, blank or not."""
        pairs = map(Pair, self._read(self.source), self._read(self.target))
        return itertools.islice(pairs, start, stop)

    def check(self) -> int:
        """Reads both files to the end, refuses what is wrong with them, and counts the lines."""
        source, target = self.source, self.target
        lines = aligned_length(source, self._read(source), target, self._read(target))
        if next(iter(self), None) is None:
            raise InputError(f"{self.source} and {self.target} have no line with text in both.")
        return lines

    def _read(self, path: Path) -> Iterator[str]:
        return read_lines(path, self.encoding, _ENCODING_ADVICE)


@dataclass(frozen=True)
class Corpus:
    folder: Path
    train: ParallelText
    validation: ParallelText
    test: ParallelText | None

    @property
    def splits(self) -> dict[str, ParallelText]:
        test = {} if self.test is None else {"test": self.test}
        return {"train": self.train, "validation": self.validation, **test}

    def check(self) -> "Corpus":
        for text in self.splits.values():
            text.check()
        return self

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file, by name."""
        paths = [path for text in self.splits.values() for path in (text.source, text.target)]
        return {path.name: file_checksum(path) for path in paths}


def load_corpus(
    config: str | os.PathLike[str], data: str | os.PathLike[str] | None = None
) -> Corpus:
    """The corpus of a recipe or a config file. `data` is a folder to read it from instead."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    settings = load_config(config, data=data).data
    return find_corpus(settings, cache / "keras-transformer").check()


def find_corpus(settings: DataSettings, datasets: Path) -> Corpus:
    """Locates the files, first fetching a known dataset into `datasets` if no folder is named."""
    if settings.dir is not None:
        folder = Path(settings.dir)
    else:
        assert settings.dataset is not None
        folder = fetch_dataset(settings.dataset, datasets)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Set data.dir, or pass --data.")

    def split(setting: str) -> ParallelText:
        return _find_text(f"{folder / getattr(settings, setting)}", f"data.{setting}", settings)

    has_test = settings.test != "" and (settings.test != "test" or _has_test(folder, settings))
    return Corpus(folder, split("train"), split("validation"), split("test") if has_test else None)


def find_validation_sets(gate: GateSettings, data: DataSettings) -> dict[str, ParallelText]:
    return {
        name: _find_text(each.path, f"gate.sets.{name}.path", data)
        for name, each in gate.sets.items()
    }


def _find_text(stem: str, setting: str, data: DataSettings) -> ParallelText:
    source, target = (
        _find_file(Path(f"{stem}.{side}"), setting) for side in (data.source, data.target)
    )
    return ParallelText(source, target, data.encoding)


def _has_test(folder: Path, settings: DataSettings) -> bool:
    return any(_existing(folder / f"test.{side}") for side in (settings.source, settings.target))


def _existing(path: Path) -> list[Path]:
    return [found for found in (path, Path(f"{path}.gz")) if found.exists()]


def _find_file(path: Path, setting: str) -> Path:
    found = _existing(path)
    if not found:
        raise InputError(
            f"{path} does not exist, gzipped or not. "
            f"Its name comes from {setting}, and data.source or data.target."
        )
    if len(found) > 1:
        raise InputError(f"Both {found[0]} and {found[1]} exist. Remove the one that is stale.")
    return found[0]
