"""ServingValidator: blesses a SavedModel that loads and answers the way TF Serving runs it."""

import shutil
from pathlib import Path

from tfx.components.util.model_utils import is_model_blessed
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import InfraBlessing, Model, ModelBlessing

from components.artifacts import model_folder, set_blessing, set_skipped
from keras_transformer.errors import ServingError
from keras_transformer.export.validation import (
    PROGRAM,
    check_in_bare_session,
    check_in_model_server,
    unlinked_ops,
)


@component
def ServingValidator(
    saved_model: InputArtifact[Model],
    model_blessing: InputArtifact[ModelBlessing],
    blessing: OutputArtifact[InfraBlessing],
    cache_key: Parameter[str],
) -> None:
    if not is_model_blessed(model_blessing):
        set_skipped(blessing, "the gate has passed no new model")
        return
    try:
        set_blessing(blessing, True, _validate(model_folder(saved_model)))
    except ServingError as error:
        set_blessing(blessing, False, str(error))


def _validate(model: Path) -> str:
    check_in_bare_session(model)
    if missing := unlinked_ops(model):
        raise ServingError(f"the model needs what TF Serving lacks: {', '.join(missing)}")
    if (program := shutil.which(PROGRAM)) is None:
        return "answers its warm-up requests in a bare Session"
    check_in_model_server(program, model)
    return f"answers its warm-up requests in a bare Session and in {PROGRAM}"
