"""The Beam transform that translates stored pairs with a SavedModel, and counts for BLEU."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import apache_beam as beam
from more_itertools import chunked

from components.totals import WriteTotals, read_total
from keras_transformer.data import records
from keras_transformer.evaluation.bleu import BleuCounts
from serving.loaded_model import LoadedModel
from serving.signature import BATCH_ROWS


class Tally(NamedTuple):
    bleu: BleuCounts
    untranslated: int  # Rows that the model gave an error for. BLEU counts them as empty.

    @classmethod
    def total(cls, parts: Iterable["Tally"]) -> "Tally":
        bleu, untranslated = zip(*parts, strict=True)
        return cls(BleuCounts.total(bleu), sum(untranslated))

    @classmethod
    def read(cls, output: Path, split: str) -> "Tally":
        bleu, untranslated = read_total(output, split)
        return cls(BleuCounts(*bleu), untranslated)


class ScoreModel(beam.PTransform):
    """Writes each split's `Tally` to `output`, and the translations as JSON Lines."""

    def __init__(self, model: Path, examples: Path, splits: Sequence[str], output: Path) -> None:
        super().__init__()
        self._model = model
        self._parts = [(split, part) for split in splits for part in records.parts(examples, split)]
        self._output = output

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        return (
            start
            | "Parts" >> beam.Create(self._parts)
            | "Translate" >> beam.ParDo(_TranslatePart(self._model, self._output))
            | "Count" >> WriteTotals(self._output, Tally.total)
        )


def translations_path(output: Path, split: str, part: str = "part-00000") -> Path:
    return output / f"{split}-{part}.jsonl"


class _TranslatePart(beam.DoFn):
    def __init__(self, model: Path, output: Path) -> None:
        self._path = model
        self._output = output

    def setup(self) -> None:
        self._model = LoadedModel(self._path)

    def process(self, element: tuple[str, Path]) -> Iterator[tuple[str, Tally]]:
        split, part = element
        self._output.mkdir(exist_ok=True)
        with translations_path(self._output, split, part.stem).open("w") as file:
            for pairs in chunked(records.read_pairs([part]), BATCH_ROWS):
                rows = self._model.translate([pair.source for pair in pairs])
                for (source, reference), row in zip(pairs, rows, strict=True):
                    fields = {"source": source, "reference": reference, "translation": row.text}
                    print(json.dumps({**fields, "error": row.error}), file=file)
                bleu = BleuCounts.of([row.text for row in rows], [pair.target for pair in pairs])
                yield split, Tally(bleu, sum(bool(row.error) for row in rows))
