"""ServingValidator: blesses a SavedModel that loads and answers the way TF Serving runs it."""

from tfx.components.util.model_utils import is_model_blessed
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import InfraBlessing, Model, ModelBlessing

from components.artifacts import model_folder, set_blessing, set_skipped
from keras_transformer.errors import InputError
from keras_transformer.export.validation import (
    validate_for_serving,
)


@component
def ServingValidator(
    saved_model: InputArtifact[Model],
    model_blessing: InputArtifact[ModelBlessing],
    blessing: OutputArtifact[InfraBlessing],
    cache_key: Parameter[str] = "",
) -> None:
    if not is_model_blessed(model_blessing):
        set_skipped(blessing, "the gate has passed no new model")
        return
    try:
        set_blessing(blessing, True, validate_for_serving(model_folder(saved_model)))
    except InputError as error:
        set_blessing(blessing, False, str(error))
