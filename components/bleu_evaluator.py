"""BleuEvaluator: translates in Beam what the gate needs, and blesses or refuses by its verdict."""

import json
from pathlib import Path

import apache_beam as beam
from tfx.dsl.component.experimental.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
)
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model, ModelBlessing, ModelEvaluation

from components.artifacts import (
    ServedVersion,
    model_folder,
    read_checksums,
    registry_of,
    served_model,
    set_skipped,
)
from components.beam_workers import writing_to
from components.judgement import set_judgement
from components.score_model import Scoring, TranslateSplits, read_translations
from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data import records
from keras_transformer.data.reading.rows import Row
from keras_transformer.errors import InputError
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.stages.gate import (
    Corrections,
    GateInputs,
    GateStage,
    Models,
    Pairs,
    reason_to_skip,
)
from keras_transformer.storage.checksums import file_checksum
from keras_transformer.storage.mirror import location_of
from keras_transformer.tasks import TASKS


@component(use_beam=True)
def BleuEvaluator(
    saved_model: InputArtifact[Model],
    examples: InputArtifact[Examples],
    served: InputArtifact[ServedVersion],
    evaluation: OutputArtifact[ModelEvaluation],
    blessing: OutputArtifact[ModelBlessing],
    task: Parameter[str] = "translation",
    settings: Parameter[str] = "{}",
    data_settings: Parameter[str] = None,
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
    base_model: InputArtifact[Model] = None,
    canary: Parameter[bool] = False,
    init_from: Parameter[str] = None,
) -> None:
    """The settings are `[gate]` and `[data]` as JSON.

    While nothing is served, the `base_model` that was fine-tuned takes the served one's place.
    `canary` says that a blessed model becomes one.
    """
    candidate, corpus, output = model_folder(saved_model), Path(examples.uri), Path(evaluation.uri)
    gate = GateSettings.model_validate_json(settings)
    data, registry = _data_settings(data_settings, candidate, corpus), registry_of(served)
    inputs = GateInputs(gate, data, read_checksums(examples) or _checksums_of(corpus))
    blessing.set_string_custom_property("current_model", location_of(saved_model.uri))
    blessing.set_int_custom_property("current_model_id", saved_model.id)
    if skip := reason_to_skip(candidate, registry, inputs, canary):
        blessing.set_int_custom_property(
            "waiting_as" if skip.is_canary else "released_as", skip.number
        )
        set_skipped(blessing, str(skip))
        return

    stored = [split for split in ("validation", "test") if records.parts(corpus, split)]
    if "validation" not in stored:
        raise InputError(f"{corpus} has no split `validation` or `eval` of gzipped TFRecords.")
    sets: dict[str, Pairs] = {
        name: list(records.read_pairs(records.parts(corpus, name))) for name in stored
    }
    sets |= inputs.named_sets()
    models = Models(
        candidate, served_model(served), base_model and model_folder(base_model), init_from
    )
    stage = GateStage(models, sets, registry, TASKS[task], gate, data, _corrections(examples, data))
    for name in stage.sets.keys() - stored:
        with records.row_writer(records.part_path(output, name, 0)) as write:
            for line, pair in enumerate(stage.sets[name], start=1):
                write(name, Row(*pair, line))
    scorings = [
        Scoring(name, model, {split: corpus if split in stored else output for split in splits})
        for name, model, splits in stage.work()
    ]
    with writing_to(output, beam_pipeline) as pipeline:
        _ = pipeline | TranslateSplits(scorings, output)

    origins = inputs.origins()
    judgement = stage.judge(lambda name, split: read_translations(output / name, split), origins)
    set_judgement(blessing, judgement)
    blessing.set_string_custom_property("checksums", json.dumps(inputs.checksums))


def _corrections(examples: Examples, data: DataSettings) -> Corrections | None:
    spans = json.loads(examples.get_string_custom_property("new_spans") or "[]")
    parts = records.parts(Path(examples.uri), "train")
    own = [part for part in parts if records.corpus_of(part) == data.span_corpus]
    return Corrections(spans, records.read_pairs(own)) if spans else None


def _data_settings(given: str | None, candidate: Path, corpus: Path) -> DataSettings:
    """Without any, the languages are the model's. `src` and `tgt` name none."""
    if given:
        return DataSettings.model_validate_json(given)
    source, target = read_manifest(candidate).language_pair or ("src", "tgt")
    return DataSettings(dir=str(corpus), source=source, target=target)


def _checksums_of(corpus: Path) -> dict[str, str]:
    """For another ExampleGen's examples, which do not say what files they were read from."""
    return {part.name: file_checksum(part) for part in records.parts(corpus, "validation")}
