"""CorpusExampleGen: reads, cleans and splits the corpus, in Beam."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import apache_beam as beam
from tfx.dsl.component.experimental.annotations import (
    BeamComponentParameter,
    OutputArtifact,
    Parameter,
)
from tfx.dsl.component.experimental.decorators import component
from tfx.types import artifact_utils
from tfx.types.standard_artifacts import Examples

from components.artifacts import set_summary
from components.totals import WriteTotals, add_counters, read_total
from keras_transformer.config.settings import CleanSettings, DataSettings
from keras_transformer.data.cleaning.checks import require_enough_pairs
from keras_transformer.data.cleaning.rejects import describe_counts
from keras_transformer.data.cleaning.rules import Assignments, Scan, assign, scan
from keras_transformer.data.reading.corpus_files import CorpusFiles, find_corpus
from keras_transformer.data.shards import store_input


def _scan(number: int, files: CorpusFiles, settings: CleanSettings) -> tuple[str, tuple[int, Scan]]:
    return "corpus", (number, scan(files.inputs[number], files.cut, settings))


def _assign(
    scans: tuple[str, Iterable[tuple[int, Scan]]], settings: CleanSettings
) -> Iterator[tuple[int, Assignments]]:
    by_input = dict(scans[1])
    yield from enumerate(assign([by_input[number] for number in sorted(by_input)], settings))


def _store(
    assigned: tuple[int, Iterable[Assignments]], files: CorpusFiles, output: Path
) -> tuple[str, Counter[str]]:
    number, (assignments,) = assigned
    return "counts", store_input(number, files.inputs[number], assignments, output)


@component(use_beam=True)
def CorpusExampleGen(
    examples: OutputArtifact[Examples],
    settings: Parameter[str],
    clean_settings: Parameter[str],
    cache_key: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """The settings are `[data]` and `[clean]` as JSON."""
    output, clean = Path(examples.uri), CleanSettings.model_validate_json(clean_settings)
    files = find_corpus(DataSettings.model_validate_json(settings), datasets=output)
    checksums = files.checksums()
    with beam_pipeline as pipeline:
        _ = (
            pipeline
            | "Inputs" >> beam.Create(range(len(files.inputs)))
            | "Scan" >> beam.Map(_scan, files, clean)
            | "Gather" >> beam.GroupByKey()
            | "Decide" >> beam.FlatMap(_assign, clean)
            | "Spread" >> beam.GroupByKey()
            | "Store" >> beam.Map(_store, files, output)
            | "Count" >> WriteTotals(output, add_counters)
        )
    counts = read_total(output, "counts")
    require_enough_pairs(counts, files.splits)  # TFX's own components fail on an empty split.
    examples.split_names = artifact_utils.encode_split_names(files.splits)
    examples.set_string_custom_property("checksums", json.dumps(checksums))
    set_summary(examples, describe_counts(counts))
