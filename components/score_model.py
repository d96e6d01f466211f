"""The Beam transform that translates stored pairs with a SavedModel, and tallies the result."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import apache_beam as beam
from more_itertools import chunked

from components.totals import WriteTotals, read_total
from keras_transformer.data import records
from keras_transformer.evaluation.bleu import BleuCounts
from keras_transformer.evaluation.tally import Scored, Tally
from serving.loaded_model import LoadedModel
from serving.signature import BATCH_ROWS


class ScoreModel(beam.PTransform):
    """Writes a `Tally` and the translations to `output`, for each split of its examples folder."""

    def __init__(self, model: Path, splits: Mapping[str, Path], output: Path) -> None:
        super().__init__()
        self._model = model
        self._parts = [
            (split, part) for split in splits for part in records.parts(splits[split], split)
        ]
        self._output = output

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        return (
            start
            | "Parts" >> beam.Create(self._parts)
            | "Translate" >> beam.ParDo(_TranslatePart(self._model, self._output))
            | "Count" >> WriteTotals(self._output, Tally.total)
        )


def read_tally(output: Path, split: str) -> Tally:
    bleu, counts = read_total(output, split)
    return Tally(BleuCounts(*bleu), Counter(counts))


def read_translations(output: Path, split: str) -> Iterator[Scored]:
    for path in sorted((output / split).glob("*.jsonl")):
        with path.open() as file:
            yield from (Scored(**json.loads(line)) for line in file)


class _TranslatePart(beam.DoFn):
    def __init__(self, model: Path, output: Path) -> None:
        self._path = model
        self._output = output

    def setup(self) -> None:
        self._model = LoadedModel(self._path)

    def process(self, element: tuple[str, Path]) -> Iterator[tuple[str, Tally]]:
        split, part = element
        (self._output / split).mkdir(parents=True, exist_ok=True)
        with (self._output / split / f"{part.stem}.jsonl").open("w") as file:
            for pairs in chunked(records.read_pairs([part]), BATCH_ROWS):
                answers = self._model.translate([pair.source for pair in pairs])
                rows = [
                    Scored(*pair, answer.text, answer.error)
                    for pair, answer in zip(pairs, answers, strict=True)
                ]
                file.writelines(f"{json.dumps(row._asdict())}\n" for row in rows)
                yield split, Tally.of(rows)
