"""ServingValidator: blesses a SavedModel that loads and answers the way TF Serving runs it."""

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import InfraBlessing, Model

from components.artifacts import model_folder, set_blessing
from serving.bare_session import translate_in_bare_session
from serving.errors import ServingError

PROBES = ["A", ""]


@component
def ServingValidator(
    saved_model: InputArtifact[Model],
    blessing: OutputArtifact[InfraBlessing],
    asked_at: Parameter[str],
) -> None:
    """`asked_at` differs on every run, so the answer never comes from the cache."""
    try:
        rows = translate_in_bare_session(model_folder(saved_model), PROBES)
    except ServingError as error:
        set_blessing(blessing, False, str(error))
        return
    if len(rows) != len(PROBES) or any(row.error for row in rows):
        set_blessing(blessing, False, f"the model answers {PROBES} with {rows}")
    else:
        set_blessing(blessing, True, "loads and answers in a bare Session")
