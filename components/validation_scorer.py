"""ValidationScorer: translates the validation split, for a sweep. It judges nothing."""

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
from components.score_model import CANDIDATE, ScoreModels, Scoring, read_tally
from keras_transformer.tasks import TASKS


@component(use_beam=True)
def ValidationScorer(
    saved_model: InputArtifact[Model],
    examples: InputArtifact[Examples],
    evaluation: OutputArtifact[ModelEvaluation],
    task: Parameter[str],
    cache_key: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    output, metric = Path(evaluation.uri), TASKS[task].metric
    scoring = Scoring(CANDIDATE, model_folder(saved_model), {"validation": Path(examples.uri)})
    with beam_pipeline as pipeline:
        _ = pipeline | ScoreModels([scoring], metric, output)
    score = read_tally(output / CANDIDATE, "validation").score(metric)
    set_summary(evaluation, f"validation {metric.name} {score:.2f}")
