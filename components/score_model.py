"""The Beam transform that translates stored pairs with exported models, and scores them."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import apache_beam as beam
from more_itertools import chunked

from components.totals import WriteTotals, read_total
from keras_transformer.data import records
from keras_transformer.evaluation.metric import EvaluationSet, Metric, MetricChoice
from keras_transformer.evaluation.totals import ScoredRow, ScoreTotals
from keras_transformer.inference.loading import load_engine
from keras_transformer.tasks import Task
from keras_transformer.text.terms import Terms
from serving.engine import Engine
from serving.manifest import read_manifest
from serving.signature import BATCH_ROWS

CANDIDATE, CONVERTED, SERVED = "candidate", "ctranslate2", "served"
# sacreBLEU holds all 1,000 resamples at once, in 50 kB a sentence.
MAX_RESAMPLED_SENTENCES = 10_000


class Scoring(NamedTuple):
    name: str
    model: Path
    splits: dict[str, Path]  # The examples folder that holds each.


def choose_metrics(task: Task, choice: MetricChoice, examples: Path) -> list[Metric]:
    """The validation references decide how every set is scored."""
    pairs = records.read_pairs(records.parts(examples, "validation"))
    return task.metrics(choice, (pair.target for pair in pairs))


def glossary_of(model: Path) -> dict[str, str]:
    return dict(read_manifest(model).get("decode", {}).get("glossary", {}))


class ScoreModels(beam.PTransform):
    """Writes a `ScoreTotals` and the translations of each split to `output/<name>`.

    All models share one chain of transforms: Beam's Dask runner computes only the last branch.
    """

    def __init__(
        self, scorings: Sequence[Scoring], task: Task, metrics: Sequence[Metric], output: Path
    ) -> None:
        super().__init__()
        self._parts = [
            (model, f"{name}/{split}", part)
            for name, model, splits in scorings
            for split, examples in splits.items()
            for part in records.parts(examples, split)
        ]
        self._translate = _TranslatePart(task, metrics, output)
        self._output = output

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        return (
            start
            | "Parts" >> beam.Create(self._parts)
            | "Translate" >> beam.ParDo(self._translate)
            | "Count" >> WriteTotals(self._output, ScoreTotals.total)
        )


def read_score_totals(output: Path, split: str) -> ScoreTotals:
    statistics, counts = read_total(output, split)
    return ScoreTotals(statistics, Counter(counts))


def read_translations(output: Path, split: str) -> Iterator[ScoredRow]:
    for path in sorted((output / split).glob("*.jsonl")):
        with path.open() as file:
            yield from (ScoredRow(**json.loads(line)) for line in file)


def evenly_spaced(rows: Iterable[ScoredRow], count: int) -> list[ScoredRow]:
    """All `count` rows, or as many as a bootstrap can take."""
    return list(itertools.islice(rows, 0, None, math.ceil(count / MAX_RESAMPLED_SENTENCES)))


def read_spaced(output: Path) -> list[ScoredRow]:
    """The validation split, or evenly spaced sentences of it."""
    count = read_score_totals(output, "validation").counts["sentences"]
    return evenly_spaced(read_translations(output, "validation"), count)


def read_sample(one: Path, other: Path) -> tuple[list[str], list[str], EvaluationSet]:
    """For a paired bootstrap: two models' outputs, and what they are scored against."""
    first, second = read_spaced(one), read_spaced(other)
    data = EvaluationSet.of(first)
    return [row.translation for row in first], [row.translation for row in second], data


class _TranslatePart(beam.DoFn):
    def __init__(self, task: Task, metrics: Sequence[Metric], output: Path) -> None:
        self._task = task
        self._metrics = metrics
        self._output = output

    def setup(self) -> None:
        self._engines: dict[Path, Engine] = {}

    def process(self, element: tuple[Path, str, Path]) -> Iterator[tuple[str, ScoreTotals]]:
        model, folder, part = element
        if model not in self._engines:
            self._engines[model] = load_engine(model)
        terms = Terms(glossary) if (glossary := glossary_of(model)) else None
        (self._output / folder).mkdir(parents=True, exist_ok=True)
        with (self._output / folder / f"{part.stem}.jsonl").open("w") as file:
            for pairs in chunked(records.read_pairs([part]), BATCH_ROWS):
                answers = self._engines[model].translate([pair.source for pair in pairs])
                rows = [
                    ScoredRow(*pair, answer.text, answer.error)
                    for pair, answer in zip(pairs, answers, strict=True)
                ]
                file.writelines(f"{json.dumps(row._asdict())}\n" for row in rows)
                demanded = terms.find([row.source for row in rows]) if terms else ()
                yield folder, ScoreTotals.of(rows, self._metrics, self._task.find_fault, demanded)
