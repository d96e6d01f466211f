"""CorpusExampleGen: reads and cleans the corpus, in Beam."""

from collections import Counter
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
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.corpus import find_corpus
from keras_transformer.data.counts import describe_counts
from keras_transformer.data.shards import Shard, ingest_shard, plan_shards


def _ingest(shard: Shard, output: Path) -> tuple[str, Counter[str]]:
    return "counts", ingest_shard(shard, output)


@component(use_beam=True)
def CorpusExampleGen(
    examples: OutputArtifact[Examples],
    settings: Parameter[str],
    checksums: Parameter[str],
    cache_key: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """`settings` is the `[data]` table as JSON, with `dir` set. `checksums` names its content."""
    output = Path(examples.uri)
    corpus = find_corpus(DataSettings.model_validate_json(settings), datasets=output)
    with beam_pipeline as pipeline:
        _ = (
            pipeline
            | "Shards" >> beam.Create(plan_shards(corpus))
            | "Ingest" >> beam.Map(_ingest, output)
            | "Count" >> WriteTotals(output, add_counters)
        )
    examples.split_names = artifact_utils.encode_split_names(list(corpus.splits))
    examples.set_string_custom_property("checksums", checksums)
    set_summary(examples, describe_counts(read_total(output, "counts")))
