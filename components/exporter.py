"""Exporter: writes the SavedModel. It is apart from training so that decoding can change alone."""

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Model

from components.artifacts import model_folder, set_summary
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.export.trained import add_ctranslate2, export_trained
from keras_transformer.tasks import TASKS


@component
def Exporter(
    model: InputArtifact[Model],
    saved_model: OutputArtifact[Model],
    task: Parameter[str],
    settings: Parameter[str],
    cache_key: Parameter[str],
    ctranslate2: Parameter[str] = None,
) -> None:
    """`settings` is the `[decode]` table as JSON, and `ctranslate2` that key of `[export]`."""
    decode = DecodeSettings.model_validate_json(settings)
    export_trained(model_folder(model), decode, model_folder(saved_model), TASKS[task])
    summary = f"SavedModel with beam {decode.beam_size}, length penalty {decode.length_penalty:g}"
    if ctranslate2:
        add_ctranslate2(model_folder(saved_model), ctranslate2)
        summary += f", and CTranslate2 in {ctranslate2}"
    set_summary(saved_model, summary)
