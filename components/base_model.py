"""BaseModel: takes in the SavedModel that `train.init_from` names, so that ML Metadata knows it."""

import shutil

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Model

from components.artifacts import model_folder, set_summary
from serving.manifest import read_manifest


@component
def BaseModel(
    model: OutputArtifact[Model], path: Parameter[str], cache_key: Parameter[str]
) -> None:
    """The artifact is a copy, so every later component reads the same model."""
    shutil.copytree(path, model_folder(model), copy_function=shutil.copyfile, dirs_exist_ok=True)
    model_id = read_manifest(model_folder(model)).get("model_id", "")
    model.set_string_custom_property("copied_from", path)
    model.set_string_custom_property("model_id", model_id)
    set_summary(model, f"model {model_id[:12]} from {path}")
