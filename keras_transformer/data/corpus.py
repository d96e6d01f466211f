"""A corpus as cleaned splits of pairs, from files or from memory."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keras_transformer.config.settings import CleanSettings, DataSettings, GateSettings
from keras_transformer.data.cleaning.rejects import join_rejects, rejects_part
from keras_transformer.data.cleaning.rules import (
    DESTINATIONS,
    SPLITS,
    assigned_rows,
    count_assignments,
    count_by_corpus,
)
from keras_transformer.data.cleaning.scan import Cleaner
from keras_transformer.data.reading.corpus_files import CorpusFiles, Input
from keras_transformer.data.reading.rows import Row, one_line
from keras_transformer.text.user_text import checked_pairs

_NAME = "pairs"


class Pair(NamedTuple):
    source: str
    target: str


class Corpus:
    """`train`, `validation` and `test` stream their pairs from the files, each time anew."""

    def __init__(
        self,
        files: CorpusFiles,
        settings: CleanSettings,
        judged: Iterable[tuple[str, str]] = (),
        min_sentences: int = GateSettings().min_sentences,
    ) -> None:
        self.files = files
        cleaner = Cleaner.of(files, settings, judged, min_sentences)
        self.warnings = cleaner.filters.warnings  # Of filters that could not be learned.
        scan = np.concatenate([cleaner.scan(*numbered) for numbered in enumerate(files.inputs)])
        for _, mark in cleaner.comparisons():
            mark(scan)
        starts = np.searchsorted(scan["range"], range(1, len(files.inputs)))
        assignments = np.split(scan["destination"].copy(), starts)
        self.inputs = list(zip(files.inputs, assignments, strict=True))
        self.counts = count_assignments(assignments)
        self.counts_by_corpus = count_by_corpus(self.inputs)
        self.train, self.validation = Split(self, "train"), Split(self, "validation")
        self.test = Split(self, "test")

    def write_rejects(self, destination: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            with rejects_part(Path(scratch), "all") as reject:
                for text, assignments in self.inputs:
                    for row, reason in assigned_rows(text, assignments):
                        if reason not in SPLITS:
                            reject(reason, text.paths[0], row)
            join_rejects([Path(scratch)], destination)


@dataclass(frozen=True)
class Split:
    corpus: Corpus
    name: str

    def __iter__(self) -> Iterator[Pair]:
        for text, assignments in self.corpus.inputs:
            if DESTINATIONS.index(self.name) in assignments:
                rows = assigned_rows(text, assignments)
                yield from (
                    Pair(row.source, row.target)
                    for row, destination in rows
                    if destination == self.name
                )

    def __len__(self) -> int:
        return self.corpus.counts[self.name]


@dataclass(frozen=True)
class _PairsInMemory(Input):
    pairs: Sequence[tuple[str, str]] = field(repr=False)

    def rows(self) -> Iterator[Row]:
        for index, (source, target) in enumerate(self.pairs):
            yield Row(one_line(source), one_line(target), index)


def make_corpus(pairs: Iterable[tuple[str, str]], *, held_out_share: float = 0.01) -> Corpus:
    """Cleans and splits pairs, as a file of them would be by default.

    Args:
        pairs: `(source, target)` sentences.
        held_out_share: The share of sources that goes to validation, and again to test.
    """
    settings = DataSettings(dir=_NAME, held_out_share=held_out_share)
    listed = _PairsInMemory("train", (_NAME,), settings, list(checked_pairs(pairs)))
    return Corpus(CorpusFiles(_NAME, (listed,), cut=("validation", "test")), CleanSettings())
