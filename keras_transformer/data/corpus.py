"""A corpus as cleaned splits of pairs."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from keras_transformer.config.loading import load_config
from keras_transformer.config.settings import CleanSettings
from keras_transformer.data.cleaning import FATES, count_fates, decide, rows_with_fates, survey
from keras_transformer.data.inputs import CorpusFiles, find_corpus
from keras_transformer.tasks import TASKS


class Pair(NamedTuple):
    source: str
    target: str


class Corpus:
    """`train`, `validation` and `test` stream their pairs from the files, each time anew."""

    def __init__(self, files: CorpusFiles, settings: CleanSettings) -> None:
        self.files = files
        fates = decide([survey(text, files.cut, settings) for text in files.inputs], settings)
        self.inputs = list(zip(files.inputs, fates, strict=True))
        self.counts = count_fates(fates)
        self.train, self.validation = Split(self, "train"), Split(self, "validation")
        self.test = Split(self, "test")


@dataclass(frozen=True)
class Split:
    corpus: Corpus
    name: str

    def __iter__(self) -> Iterator[Pair]:
        for text, fates in self.corpus.inputs:
            if FATES.index(self.name) in fates:
                rows = rows_with_fates(text, fates)
                yield from (Pair(row.source, row.target) for row, fate in rows if fate == self.name)

    def __len__(self) -> int:
        return self.corpus.counts[self.name]


def load_corpus(
    config: str | os.PathLike[str], data: str | os.PathLike[str] | None = None
) -> Corpus:
    """The corpus of a recipe or a config file. `data` is a folder or file to read instead."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    settings = load_config(config, data=data)
    files = find_corpus(settings.data, cache / "keras-transformer")
    for warning in files.check(TASKS[settings.task]).warnings(TASKS[settings.task]):
        warnings.warn(warning, stacklevel=2)
    return Corpus(files, settings.clean)
