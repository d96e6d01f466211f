"""The Beam transform that translates stored pairs with exported models, and reading its rows."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import apache_beam as beam

from keras_transformer.data import records
from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.inference.pair_translator import PairTranslator
from keras_transformer.stages.gate import load_for_gate
from keras_transformer.storage.mirror import borrowed, write_file

# What a worker translates at once. With fewer, sorting by length would save less padding.
RANGE_SENTENCES = 512


class Scoring(NamedTuple):
    name: str
    model: Path
    splits: dict[str, Path]  # The examples folder that holds each.


class _Range(NamedTuple):
    """Up to `RANGE_SENTENCES` of a part, for one model."""

    name: str
    model: Path
    folder: Path
    part: Path
    start: int


class TranslateSplits(beam.PTransform):
    """Writes the `ScoredRow`s of each split to `output/<name>/<split>`.

    All models share one chain of transforms: Beam's Dask runner computes only the last branch.
    """

    def __init__(self, scorings: Sequence[Scoring], output: Path) -> None:
        super().__init__()
        self._ranges = [
            _Range(name, model, output / name / split, part, start)
            for name, model, splits in scorings
            for split, examples in splits.items()
            for part in records.parts(examples, split)
            for start in range(0, records.count_records([part]), RANGE_SENTENCES)
        ]

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        ranges = start | "Ranges" >> beam.Create(self._ranges)
        return ranges | "Translate" >> beam.ParDo(_TranslateRange())


def read_translations(output: Path, split: str = "validation") -> list[ScoredRow]:
    files = sorted((output / split).glob("*.jsonl"))
    return [
        ScoredRow(**json.loads(row)) for path in files for row in path.read_bytes().splitlines()
    ]


class _TranslateRange(beam.DoFn):
    def setup(self) -> None:
        self._translators: dict[str, PairTranslator] = {}

    def process(self, element: _Range) -> None:
        name, model, folder, part, start = element
        if name not in self._translators:
            self._translators[name] = load_for_gate(name, model)
        with borrowed(part) as file:
            pairs = list(
                itertools.islice(records.read_pairs([file]), start, start + RANGE_SENTENCES)
            )
        rows = (f"{json.dumps(row._asdict())}\n" for row in self._translators[name](pairs))
        write_file(folder / f"{part.stem}-{start:09d}.jsonl", "".join(rows).encode())
