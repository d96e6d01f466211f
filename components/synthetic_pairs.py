"""BackTranslator and Distiller: one component under two names, which translates text in Beam."""

import json
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import apache_beam as beam
from tfx.dsl.component.experimental.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
)
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model

from components.artifacts import Sentences, model_folder, set_summary, synthetic_origins
from components.beam_workers import writing_to
from components.totals import WriteTotals, add_counters, read_total
from components.translate_shards import TranslateShards
from keras_transformer.storage.mirror import local_path
from keras_transformer.storage.workdir import Workdir
from keras_transformer.synthesis import pairs
from keras_transformer.synthesis.corpus import SyntheticCorpus
from keras_transformer.synthesis.monolingual import StoredText
from keras_transformer.synthesis.translations import Translations


class TranslateText(beam.PTransform):
    """Translates each shard that no earlier run did, and stores the pairs in a few large parts."""

    def __init__(self, writer: pairs.PairWriter) -> None:
        super().__init__()
        self._writer = writer

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        parts = {shard: part for part, shard in self._writer.plan()}
        return (
            start
            | TranslateShards(list(parts), self._writer.translations.translate)
            | "Key by part" >> beam.Map(lambda shard: (parts[Path(shard)], shard))
            | "Gather" >> beam.GroupByKey()
            | "Store" >> beam.MapTuple(self._store)
            | "Count" >> WriteTotals(self._writer.own_folder, add_counters)
        )

    def _store(self, part: int, shards: Iterable[str]) -> tuple[str, Counter[str]]:
        return "pairs", self._writer.write_part(part, map(Path, shards))


@component(use_beam=True)
def SyntheticPairs(
    examples: InputArtifact[Examples],
    text: InputArtifact[Sentences],
    model: InputArtifact[Model],
    extended: OutputArtifact[Examples],
    settings: Parameter[str],
    workdir: Parameter[str],
    resume: Parameter[bool],
    cache_key: Parameter[str],
    beam_size: Parameter[int] = None,
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """`extended` has the pairs of `examples` too, so that later components read one artifact.

    `settings` is a `SyntheticCorpus` as JSON.
    """
    corpus, output = SyntheticCorpus.model_validate_json(settings), Path(extended.uri)
    saved_model, stored = model_folder(model), StoredText(Path(text.uri))
    shutil.copytree(examples.uri, output, copy_function=shutil.copyfile, dirs_exist_ok=True)
    translations = Translations(saved_model, beam_size, Workdir(local_path(workdir)))
    writer = pairs.PairWriter(corpus, stored, translations, output)
    with translations.in_progress(stored.shards(), resume):
        writer.try_model()
        with writing_to(output, beam_pipeline) as pipeline:
            _ = pipeline | TranslateText(writer)
    counts = writer.finish(Counter(read_total(writer.own_folder, "pairs")))

    extended.split_names = examples.split_names
    for name in filter(examples.has_custom_property, ("spans", "new_spans")):
        extended.set_string_custom_property(name, examples.get_string_custom_property(name))
    real, own = (json.loads(a.get_string_custom_property("checksums")) for a in (examples, text))
    origins = synthetic_origins(examples) | {corpus.name: pairs.origin(saved_model, counts)}
    extended.set_string_custom_property("checksums", json.dumps(real | own))
    extended.set_string_custom_property("synthetic", json.dumps(origins))
    extended.set_string_custom_property("counts", json.dumps(counts))
    extended.set_string_custom_property("warning", pairs.warning(corpus, counts))
    set_summary(extended, pairs.describe_pairs(corpus, counts))


@component
def ReverseCorpus(
    examples: InputArtifact[Examples],
    turned: OutputArtifact[Examples],
    cache_key: Parameter[str],
) -> None:
    """Each pair with its sides swapped, for training the model that back-translates."""
    pairs.write_reversed(Path(examples.uri), Path(turned.uri))
    turned.split_names = json.dumps(["train", "validation"])
