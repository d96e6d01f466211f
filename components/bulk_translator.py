"""BulkTranslator: translates files of text or JSON Lines, in Beam."""

from pathlib import Path

import apache_beam as beam
from tfx.dsl.component.experimental.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
)
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import InferenceResult, Model

from components.artifacts import model_folder, set_summary
from components.translate_shards import translate_in_bulk
from keras_transformer.errors import require_choice
from keras_transformer.inference.loading import ENGINES
from keras_transformer.stages.bulk import BulkJob, describe_record


@component(use_beam=True)
def BulkTranslator(
    saved_model: InputArtifact[Model],
    translations: OutputArtifact[InferenceResult],
    pattern: Parameter[str],
    engine: Parameter[str] = None,
    field: Parameter[str] = "text",
    cache_key: Parameter[str] = "",
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    """The parameters are the options of `bulk`. `pattern` is its `--input`."""
    if engine:
        require_choice("engine", engine, ENGINES)
    job = BulkJob(model_folder(saved_model), pattern, Path(translations.uri), engine, field)
    set_summary(translations, describe_record(translate_in_bulk(job, beam_pipeline)))
