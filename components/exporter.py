"""Exporter: writes the SavedModel."""

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Model

from components.artifacts import model_folder, set_summary
from keras_transformer.stages.export import ExportPlan, export_model


@component
def Exporter(
    model: InputArtifact[Model],
    saved_model: OutputArtifact[Model],
    plan: Parameter[str] = "{}",
    cache_key: Parameter[str] = "",
    base_model: InputArtifact[Model] = None,
) -> None:
    """`plan` is an `ExportPlan` as JSON. The `base_model` passes on its origin and licence."""
    planned, base = ExportPlan.model_validate_json(plan), base_model and model_folder(base_model)
    summary = export_model(model_folder(model), planned, base, model_folder(saved_model))
    set_summary(saved_model, summary)
