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
from keras_transformer.data.cleaning import Fates, Survey, decide, survey
from keras_transformer.data.counts import describe_counts
from keras_transformer.data.fitness import require_enough_pairs
from keras_transformer.data.inputs import CorpusFiles, find_corpus
from keras_transformer.data.shards import store_input


def _survey(
    number: int, files: CorpusFiles, settings: CleanSettings
) -> tuple[str, tuple[int, Survey]]:
    return "corpus", (number, survey(files.inputs[number], files.cut, settings))


def _decide(
    surveys: tuple[str, Iterable[tuple[int, Survey]]], settings: CleanSettings
) -> Iterator[tuple[int, Fates]]:
    by_input = dict(surveys[1])
    yield from enumerate(decide([by_input[number] for number in sorted(by_input)], settings))


def _store(
    decided: tuple[int, Iterable[Fates]], files: CorpusFiles, output: Path
) -> tuple[str, Counter[str]]:
    number, (fates,) = decided
    return "counts", store_input(number, files.inputs[number], fates, output)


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
            | "Survey" >> beam.Map(_survey, files, clean)
            | "Gather" >> beam.GroupByKey()
            | "Decide" >> beam.FlatMap(_decide, clean)
            | "Spread" >> beam.GroupByKey()
            | "Store" >> beam.Map(_store, files, output)
            | "Count" >> WriteTotals(output, add_counters)
        )
    counts = read_total(output, "counts")
    require_enough_pairs(counts, files.splits)  # TFX's own components fail on an empty split.
    examples.split_names = artifact_utils.encode_split_names(files.splits)
    examples.set_string_custom_property("checksums", json.dumps(checksums))
    set_summary(examples, describe_counts(counts))
