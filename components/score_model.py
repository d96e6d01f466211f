"""The Beam transform that translates stored pairs with exported models, and scores them."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import apache_beam as beam

from components.totals import WriteTotals, read_total
from keras_transformer.data import records
from keras_transformer.evaluation.metric import EvaluationSet, Metric, MetricChoice
from keras_transformer.evaluation.totals import ScoredRow, ScoreTotals
from keras_transformer.inference.loading import load_engine
from keras_transformer.tasks import Task
from keras_transformer.text.terms import Terms
from serving.engine import Engine
from serving.manifest import read_manifest

CANDIDATE, CONVERTED, SERVED = "candidate", "ctranslate2", "served"
# sacreBLEU holds all 1,000 resamples at once, in 50 kB a sentence.
MAX_RESAMPLED_SENTENCES = 10_000
# What a worker translates at once. With fewer, sorting by length would save less padding.
RANGE_SENTENCES = 512


class Scoring(NamedTuple):
    name: str
    model: Path
    splits: dict[str, Path]  # The examples folder that holds each.


class _Range(NamedTuple):
    """Up to `RANGE_SENTENCES` of a part, for one model."""

    model: Path
    folder: str
    part: Path
    start: int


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
        self._ranges = [
            _Range(model, f"{name}/{split}", part, start)
            for name, model, splits in scorings
            for split, examples in splits.items()
            for part in records.parts(examples, split)
            for start in range(0, records.count_records([part]), RANGE_SENTENCES)
        ]
        self._translate = _TranslateRange(task, metrics, output)
        self._output = output

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        return (
            start
            | "Ranges" >> beam.Create(self._ranges)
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


class _TranslateRange(beam.DoFn):
    def __init__(self, task: Task, metrics: Sequence[Metric], output: Path) -> None:
        self._task = task
        self._metrics = metrics
        self._output = output

    def setup(self) -> None:
        self._engines: dict[Path, Engine] = {}
        self._terms: dict[Path, Terms] = {}

    def process(self, element: _Range) -> Iterator[tuple[str, ScoreTotals]]:
        model, folder, part, start = element
        if model not in self._engines:
            self._engines[model] = load_engine(model)
            if glossary := glossary_of(model):
                self._terms[model] = Terms(glossary)
        pairs = list(itertools.islice(records.read_pairs([part]), start, start + RANGE_SENTENCES))
        sources = [pair.source for pair in pairs]
        rows = [
            ScoredRow(*pair, answer.text, answer.error)
            for pair, answer in zip(pairs, self._engines[model].translate(sources), strict=True)
        ]
        (self._output / folder).mkdir(parents=True, exist_ok=True)
        with (self._output / folder / f"{part.stem}-{start:09d}.jsonl").open("w") as file:
            file.writelines(f"{json.dumps(row._asdict())}\n" for row in rows)
        demanded = self._terms[model].find(sources) if model in self._terms else ()
        yield folder, ScoreTotals.of(rows, self._metrics, self._task.find_fault, demanded)
