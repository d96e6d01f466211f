"""BleuEvaluator: scores the candidate and the served model in Beam, and blesses or refuses."""

import json
from pathlib import Path
from typing import Any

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

from components.artifacts import ServedVersion, model_folder, set_blessing, set_skipped
from components.score_model import (
    CANDIDATE,
    SERVED,
    ScoreModels,
    Scoring,
    read_sample,
    read_tally,
    read_translations,
)
from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data import records
from keras_transformer.data.inputs import find_validation_sets
from keras_transformer.data.seen import SEEN_FILE, count_seen
from keras_transformer.evaluation.faults import FAULTS
from keras_transformer.evaluation.gate import Rival, judge
from keras_transformer.evaluation.metric import Metric
from keras_transformer.evaluation.tally import Tally
from keras_transformer.tasks import TASKS
from serving.manifest import extra_asset, read_manifest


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
) -> None:
    """The settings are `[gate]` and `[data]` as JSON. The test split decides nothing."""
    candidate, corpus, output = model_folder(saved_model), Path(examples.uri), Path(evaluation.uri)
    if version := _released_as(read_manifest(candidate), served):
        blessing.set_int_custom_property("released_as", version)
        set_skipped(blessing, f"this model is version {version}")
        return

    gate, metric = GateSettings.model_validate_json(settings), TASKS[task].metric
    held_out = artifact_utils.decode_split_names(examples.split_names)
    splits = {split: corpus for split in held_out if split != "train"}
    named = find_validation_sets(gate, DataSettings.model_validate_json(data_settings))
    checksums = {path: checksum for text in named for path, checksum in text.checksums().items()}
    blessing.set_string_custom_property("checksums", json.dumps(checksums))
    for number, text in enumerate(named):
        with records.row_writer(records.part_path(output, text.split, number)) as write:
            for row in filter(all, text.rows()):
                write(text.paths[0], row)
        splits[text.split] = output
    scorings = [Scoring(CANDIDATE, candidate, splits)]
    if served_path := served.get_string_custom_property("path"):
        # Its old score may be from other sentences, so it is scored again on today's.
        scorings.append(Scoring(SERVED, Path(served_path), {"validation": corpus}))
    with beam_pipeline as pipeline:
        _ = pipeline | ScoreModels(scorings, metric, output)

    tallies = {split: read_tally(output / CANDIDATE, split) for split in splits}
    rival = _rival(output, metric) if served_path else None
    set_blessing(blessing, *judge(tallies, rival, gate, metric))
    scores = {
        metric.key: {split: tally.score(metric) for split, tally in tallies.items()},
        "untranslated": {split: tally.counts["untranslated"] for split, tally in tallies.items()},
        "faults": _faults(tallies["validation"]),
        "signature": metric.signature(),
        "served": _served_scores(rival, served, output, metric) if rival else None,
    }
    blessing.set_string_custom_property("scores", json.dumps(scores))


def _released_as(manifest: dict[str, Any], served: ServedVersion) -> int:
    """0 if it is new. Only the served model counts as new again, once other code exports it."""
    released = json.loads(served.get_string_custom_property("released"))
    same = {n: code for n, model, code in released if model == manifest["model_id"]}
    if served.get_int_custom_property("version") in same:
        return max((n for n, code in same.items() if code == manifest["code_id"]), default=0)
    return max(same, default=0)


def _rival(output: Path, metric: Metric) -> Rival:
    resampled = metric.resample(*read_sample(output / SERVED, output / CANDIDATE))
    return Rival(read_tally(output / SERVED, "validation"), resampled.p_value)


def _faults(tally: Tally) -> dict[str, int]:
    return {fault: tally.counts[fault] for fault in FAULTS}


def _served_scores(
    rival: Rival, served: ServedVersion, output: Path, metric: Metric
) -> dict[str, Any]:
    seen = extra_asset(served.get_string_custom_property("path"), SEEN_FILE)
    sources = (row.source for row in read_translations(output / SERVED, "validation"))
    return {
        "version": served.get_int_custom_property("version"),
        metric.key: rival.tally.score(metric),
        "p_value": rival.p_value,
        "faults": _faults(rival.tally),
        # A model that the pipeline did not release has no such file.
        "validation_seen": count_seen(sources, seen) if seen.exists() else None,
    }
