"""BleuEvaluator: scores the candidate and the served model in Beam, and blesses or refuses."""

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

from components.artifacts import ServedVersion, model_folder, set_blessing
from components.score_model import ScoreModel, Tally
from keras_transformer.config.settings import GateSettings
from keras_transformer.evaluation.bleu import bleu_signature
from keras_transformer.evaluation.gate import judge
from serving.manifest import read_manifest

CANDIDATE, SERVED = "candidate", "served"


@component(use_beam=True)
def BleuEvaluator(
    saved_model: InputArtifact[Model],
    examples: InputArtifact[Examples],
    served: InputArtifact[ServedVersion],
    evaluation: OutputArtifact[ModelEvaluation],
    blessing: OutputArtifact[ModelBlessing],
    settings: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """`settings` is the `[gate]` table as JSON. The test split is reported, and decides nothing."""
    candidate, corpus, output = model_folder(saved_model), Path(examples.uri), Path(evaluation.uri)
    released = served.get_json_value_custom_property("released") or {}
    if (version := released.get(read_manifest(candidate)["model_id"])) is not None:
        blessing.set_int_custom_property("released_as", int(version))
        set_blessing(blessing, False, f"skipped: this model is version {int(version)}")
        return

    splits = [s for s in artifact_utils.decode_split_names(examples.split_names) if s != "train"]
    served_path = served.get_string_custom_property("path")
    with beam_pipeline as pipeline:
        _ = pipeline | "Candidate" >> ScoreModel(candidate, corpus, splits, output / CANDIDATE)
        if served_path:
            # Its old score may be from other sentences, so it is scored again on today's.
            rescore = ScoreModel(Path(served_path), corpus, ["validation"], output / SERVED)
            _ = pipeline | "Served" >> rescore

    tallies = {split: Tally.read(output / CANDIDATE, split) for split in splits}
    bleu = {split: tally.bleu.score for split, tally in tallies.items()}
    served_bleu = Tally.read(output / SERVED, "validation").bleu.score if served_path else None
    verdict = judge(bleu["validation"], served_bleu, GateSettings.model_validate_json(settings))
    set_blessing(blessing, *verdict)
    blessing.set_int_custom_property("served_version", served.get_int_custom_property("version"))
    scores = {
        "bleu": bleu,
        "untranslated": {split: tally.untranslated for split, tally in tallies.items()},
        "served_bleu": served_bleu,
        "signature": bleu_signature(),
    }
    blessing.set_string_custom_property("scores", json.dumps(scores))
