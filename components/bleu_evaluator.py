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
from tfx.types import artifact_utils
from tfx.types.standard_artifacts import Examples, Model, ModelBlessing, ModelEvaluation

from components.artifacts import (
    ServedVersion,
    model_folder,
    registry_of,
    set_skipped,
)
from components.judgement import set_judgement
from components.score_model import Scoring, TranslateSplits, read_translations
from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data import records
from keras_transformer.data.reading.corpus_files import find_validation_sets
from keras_transformer.data.reading.rows import Row
from keras_transformer.registry.held_out import set_origins
from keras_transformer.registry.manifest import Manifest, read_manifest
from keras_transformer.stages.gate import GateStage, Models
from keras_transformer.tasks import TASKS


@component(use_beam=True)
def BleuEvaluator(
    saved_model: InputArtifact[Model],
    examples: InputArtifact[Examples],
    served: InputArtifact[ServedVersion],
    evaluation: OutputArtifact[ModelEvaluation],
    blessing: OutputArtifact[ModelBlessing],
    task: Parameter[str],
    settings: Parameter[str],
    data_settings: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
    base_model: InputArtifact[Model] = None,
    canary: Parameter[bool] = False,
    init_from: Parameter[str] = None,
) -> None:
    """The settings are `[gate]` and `[data]` as JSON.

    While nothing is served, the `base_model` that was fine-tuned takes the served one's place.
    `canary` says that a blessed model becomes one, so the canary that waits is judged again only
    if the rules or the data have changed.
    """
    candidate, corpus, output = model_folder(saved_model), Path(examples.uri), Path(evaluation.uri)
    manifest, registry = read_manifest(candidate), registry_of(served)
    if version := registry.released_as(manifest):
        blessing.set_int_custom_property("released_as", version)
        set_skipped(blessing, f"this model is version {version}")
        return

    gate = GateSettings.model_validate_json(settings)
    data = DataSettings.model_validate_json(data_settings)
    named = find_validation_sets(gate, data)
    checksums = {path: checksum for text in named for path, checksum in text.checksums().items()}
    data_checksums = json.loads(examples.get_string_custom_property("checksums"))
    waiting = registry.waiting_canary(manifest) if canary else None
    if waiting and _was_judged_by(waiting.manifest, gate, data, data_checksums, checksums):
        blessing.set_int_custom_property("waiting_as", waiting.number)
        set_skipped(blessing, f"this model is canary {waiting.number}")
        return

    stored = [s for s in artifact_utils.decode_split_names(examples.split_names) if s != "train"]
    sets: dict[str, list[tuple[str, str]]] = {
        name: list(records.read_pairs(records.parts(corpus, name))) for name in stored
    }
    for text in named:
        sets.setdefault(text.split, []).extend(row[:2] for row in text.rows() if all(row[:2]))
    path, base = served.get_string_custom_property("path"), base_model and model_folder(base_model)
    models = Models(candidate, Path(path) if path else None, base, init_from)
    stage = GateStage(models, sets, registry, TASKS[task], gate, data)
    for name in stage.sets.keys() - stored:
        with records.row_writer(records.part_path(output, name, 0)) as write:
            for line, pair in enumerate(stage.sets[name], start=1):
                write(name, Row(*pair, line))
    scorings = [
        Scoring(name, model, {split: corpus if split in stored else output for split in splits})
        for name, model, splits in stage.work()
    ]
    with beam_pipeline as pipeline:
        _ = pipeline | TranslateSplits(scorings, output)

    origins = set_origins(data_checksums, data, gate)
    judgement = stage.judge(lambda name, split: read_translations(output / name, split), origins)
    set_judgement(blessing, judgement)
    blessing.set_string_custom_property("checksums", json.dumps(checksums))


def _was_judged_by(
    manifest: Manifest,
    gate: GateSettings,
    data: DataSettings,
    data_checksums: dict[str, str],
    gate_checksums: dict[str, str],
) -> bool:
    """Whether a release passed these very rules, on these very sentences."""
    rules = {"gate": gate.model_dump(mode="json"), "data": data.model_dump(mode="json")}
    sentences = manifest.data_checksums, manifest.gate_checksums
    is_same = all(manifest.config.get(table) == rules[table] for table in rules)
    return is_same and sentences == (data_checksums, gate_checksums)
