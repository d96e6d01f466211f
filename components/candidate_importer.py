"""CandidateImporter: takes in a model that was made elsewhere, for the gate to judge."""

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Model

from components.artifacts import model_folder, set_summary
from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import ExportSettings
from keras_transformer.registry.buckets import model_path
from keras_transformer.stages.export import copy_candidate


@component
def CandidateImporter(
    saved_model: OutputArtifact[Model],
    path: Parameter[str],
    source: Parameter[str],
    target: Parameter[str],
    cache_key: Parameter[str] = "",
    ctranslate2: Parameter[str] = None,
    quantize: Parameter[str] = None,
) -> None:
    wanted = ExportSettings.model_validate({"ctranslate2": ctranslate2, "quantize": quantize})
    summary = copy_candidate(
        model_path(path), Languages(source, target), wanted, model_folder(saved_model)
    )
    saved_model.set_string_custom_property("copied_from", path)
    set_summary(saved_model, summary)
