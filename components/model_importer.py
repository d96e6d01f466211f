"""ModelImporter: takes in a base model, teacher or reverse model, for ML Metadata to know."""

import shutil

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Model

from components.artifacts import model_folder, set_summary
from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.stages.base_model import NamedModel


@component
def ModelImporter(
    model: OutputArtifact[Model],
    path: Parameter[str],
    source: Parameter[str],
    target: Parameter[str],
    settings: Parameter[str],
    cache_key: Parameter[str],
) -> None:
    """The artifact is a SavedModel of its own, so every later component reads the same model.

    A pretrained model is imported with `settings`, the `[decode]` table as JSON.
    """
    folder = model_folder(model)
    named = NamedModel(
        path, Languages(source, target), DecodeSettings.model_validate_json(settings)
    )
    if (found := named.saved_model(folder)) != folder:
        shutil.copytree(found, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    model_id = read_manifest(folder).model_id or ""
    model.set_string_custom_property("copied_from", path)
    model.set_string_custom_property("model_id", model_id)
    set_summary(model, f"model {model_id[:12]} from {path}")
