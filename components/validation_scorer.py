"""ValidationScorer: translates the validation split, for a sweep. It judges nothing."""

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
from tfx.types.standard_artifacts import Examples, Model, ModelEvaluation

from components.artifacts import model_folder, set_summary
from components.beam_workers import writing_to
from components.score_model import Scoring, TranslateSplits, read_translations
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.evaluation.scored_set import score_rows
from keras_transformer.stages.gate import CANDIDATE
from keras_transformer.tasks import TASKS


@component(use_beam=True)
def ValidationScorer(
    saved_model: InputArtifact[Model],
    examples: InputArtifact[Examples],
    evaluation: OutputArtifact[ModelEvaluation],
    task: Parameter[str],
    metric_choice: Parameter[str],
    cache_key: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """`metric_choice` is a `MetricChoice` as JSON."""
    output, corpus = Path(evaluation.uri), Path(examples.uri)
    scoring = Scoring(CANDIDATE, model_folder(saved_model), {"validation": corpus})
    with writing_to(output, beam_pipeline) as pipeline:
        _ = pipeline | TranslateSplits([scoring], output)
    rows, choice = read_translations(output / CANDIDATE), MetricChoice(*json.loads(metric_choice))
    metric = TASKS[task].metrics(choice, (row.reference for row in rows))[0]
    set_summary(evaluation, f"validation {metric.name} {score_rows(rows, metric):.2f}")
