"""CorpusExampleGen: reads, cleans and splits the corpus, in Beam."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.pool import ThreadPool
from pathlib import Path

import apache_beam as beam
import numpy as np
from more_itertools import flatten
from numpy.typing import NDArray
from tfx.dsl.component.experimental.annotations import (
    BeamComponentParameter,
    OutputArtifact,
    Parameter,
)
from tfx.dsl.component.experimental.decorators import component
from tfx.types import artifact_utils
from tfx.types.standard_artifacts import Examples

from components.artifacts import set_summary
from components.beam_workers import writing_to
from components.totals import WriteTotals, add_counters, has_total, read_total
from keras_transformer.config.settings import CleanSettings, DataSettings
from keras_transformer.data.cleaning.checks import require_enough_pairs
from keras_transformer.data.cleaning.inputs import check_input
from keras_transformer.data.cleaning.rejects import describe_counts
from keras_transformer.data.cleaning.rules import SPLITS, Assignments, count_by_corpus
from keras_transformer.data.cleaning.scan import Cleaner, in_corpus_order, without_hashes
from keras_transformer.data.cleaning.splits import HASH_BUCKETS, Scan
from keras_transformer.data.reading.corpus_files import CorpusFiles, Input, find_corpus
from keras_transformer.data.reading.ranges import cut_into_ranges
from keras_transformer.data.reading.spans import describe_spans
from keras_transformer.data.shards import StoringTask, plan_storing, sample_training
from keras_transformer.registry.held_out import HeldOut
from keras_transformer.stages.ingest import unfiltered_noise

_Task = tuple[str, StoringTask]  # With the name of the total that its counts go to.


@component(use_beam=True)
def CorpusExampleGen(
    examples: OutputArtifact[Examples],
    settings: Parameter[str],
    clean_settings: Parameter[str],
    cache_key: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
    held_out: Parameter[str] = "{}",
    learned_spans: Parameter[str] = None,
) -> None:
    """The settings are `[data]` and `[clean]` as JSON, and `held_out` a `HeldOut`.

    In an incremental run, `learned_spans` has the `spans` of the served version's manifest.
    """
    output, data = Path(examples.uri), DataSettings.model_validate_json(settings)
    learned = {int(span): each for span, each in json.loads(learned_spans or "{}").items()}
    files = find_corpus(data, datasets=output).with_learned(learned)
    checksums = files.checksums()
    clean, judged = (
        CleanSettings.model_validate_json(clean_settings),
        HeldOut.model_validate_json(held_out),
    )
    cleaner = Cleaner.of(files, clean, judged.pairs(data), judged.min_sentences)
    task = files.inputs[0].format.task
    # On a cluster, no command has checked the inputs. This process does, while the workers clean.
    with ThreadPool(1) as meanwhile:
        inputs = [*files.inputs, *judged.named(data)]
        checked = meanwhile.imap(lambda text: check_input(text, task, clean.drop), inputs)
        counts = _ingest(files, cleaner, output, beam_pipeline)
        warnings = [*flatten(checked), *cleaner.filters.warnings]
        require_enough_pairs(counts)
    warnings += unfiltered_noise(sample_training(output, counts["train"]), task, data, clean)
    # TFX's own components fail on an empty split, as a small corpus's test split may be.
    examples.split_names = artifact_utils.encode_split_names(list(filter(counts.get, SPLITS)))
    examples.set_string_custom_property("checksums", json.dumps(checksums))
    examples.set_string_custom_property("warning", " ".join(warnings))
    summary = describe_counts(counts)
    if spans := files.spans():
        examples.span = max(spans)
        examples.set_string_custom_property("spans", json.dumps(spans))
    if learned_spans:
        new = sorted(span for span, _ in spans.items() - learned.items())
        examples.set_string_custom_property("new_spans", json.dumps(new))
        summary += f"; new: {describe_spans(new)}"
    set_summary(examples, summary)


def _ingest(
    files: CorpusFiles, cleaner: Cleaner, output: Path, pipeline: beam.Pipeline
) -> dict[str, int]:
    with tempfile.TemporaryDirectory(dir=output) as spool, writing_to(output, pipeline):
        ranges = [
            (number, each)
            for number, text in enumerate(files.inputs)
            for each in cut_into_ranges(text, Path(spool, str(number)))
        ]
        _ = pipeline | _Clean([each for _, each in ranges], cleaner) | _Store(ranges, output)
    return dict(read_total(output, "counts")) if has_total(output, "counts") else {}


class _Clean(beam.PTransform):
    """Gives each range's number with its assignments. Only hashes go from worker to worker."""

    def __init__(self, ranges: list[Input], cleaner: Cleaner) -> None:
        super().__init__()
        self._ranges = ranges
        self._cleaner = cleaner

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        scans = (
            start
            | "Ranges" >> beam.Create(enumerate(self._ranges))
            | "Scan" >> beam.MapTuple(self._cleaner.scan)
        )
        for column, mark in self._cleaner.comparisons():
            scans = (
                scans
                | f"Deal out by {column}" >> beam.FlatMap(_by_hash, column)
                | f"Group by {column}" >> beam.GroupByKey()
                | f"Compare by {column}" >> beam.Map(_compare, mark)
            )
        return (
            scans
            | "Deal out by range" >> beam.FlatMap(_by_range)
            | "Group by range" >> beam.GroupByKey()
            | "Assign" >> beam.MapTuple(_assignments)
        )


class _Store(beam.PTransform):
    """Writes parts and rejects, and counts them. `ranges` have the numbers of their inputs."""

    def __init__(self, ranges: list[tuple[int, Input]], output: Path) -> None:
        super().__init__()
        self._ranges = ranges
        self._output = output

    def expand(self, assigned: beam.PCollection) -> beam.PCollection:
        return (
            assigned
            | "Key by input" >> beam.Map(lambda each: (self._ranges[each[0]][0], each))
            | "Group by input" >> beam.GroupByKey()
            | "Plan" >> beam.FlatMapTuple(self._plan)
            | "Spread" >> beam.GroupByKey()  # On Dask, `Reshuffle` does nothing.
            | "Write" >> beam.FlatMapTuple(_run)
            | "Count" >> WriteTotals(self._output, add_counters)
        )

    def _plan(
        self, number: int, assigned: Iterable[tuple[int, Assignments]]
    ) -> Iterator[tuple[str, _Task]]:
        by_range = dict(assigned)
        ranges = [(self._ranges[index][1], by_range[index]) for index in sorted(by_range)]
        for index, task in enumerate(plan_storing(number, ranges, self._output)):
            yield f"{number}-{index}", ("counts", task)
        for corpus, counts in count_by_corpus(ranges).items():
            yield f"{number}", (f"corpus-{corpus}", counts.copy)


def _by_hash(scan: Scan, column: str) -> Iterator[tuple[int, Scan]]:
    return _split_by(scan[column] % HASH_BUCKETS, scan)


def _by_range(scan: Scan) -> Iterator[tuple[int, Scan]]:
    return _split_by(scan["range"], without_hashes(scan))


def _split_by(keys: NDArray[np.uint64], scan: Scan) -> Iterator[tuple[int, Scan]]:
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    yield from zip(distinct.tolist(), np.split(scan[order], starts)[1:], strict=True)


def _compare(bucket: tuple[int, Iterable[Scan]], mark: Callable[[Scan], None]) -> Scan:
    scan = in_corpus_order(bucket[1])
    mark(scan)
    return scan


def _assignments(number: int, scans: Iterable[Scan]) -> tuple[int, Assignments]:
    return number, in_corpus_order(scans)["destination"].copy()


def _run(_: str, tasks: Iterable[_Task]) -> Iterator[tuple[str, Counter[str]]]:
    for total, task in tasks:
        yield total, task()


def read_counts_by_corpus(examples: Path) -> dict[str, dict[str, int]]:
    totals = sorted(path.stem for path in examples.glob("corpus-*.json"))
    return {total.removeprefix("corpus-"): read_total(examples, total) for total in totals}
