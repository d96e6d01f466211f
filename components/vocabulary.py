"""Vocabulary: trains SentencePiece on the training split alone, or extends the base model's."""

from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model

from components.artifacts import SubwordVocabulary, model_folder, set_summary
from keras_transformer.stages.vocabulary import VocabularyPlan, make_vocabulary


@component
def Vocabulary(
    examples: InputArtifact[Examples],
    vocabulary: OutputArtifact[SubwordVocabulary],
    plan: Parameter[str] = "{}",
    cache_key: Parameter[str] = "",
    base_model: InputArtifact[Model] = None,
) -> None:
    """`plan` is a `VocabularyPlan` as JSON."""
    base, output = base_model and model_folder(base_model), Path(vocabulary.uri)
    planned = VocabularyPlan.model_validate_json(plan)
    set_summary(vocabulary, make_vocabulary(Path(examples.uri), planned, base, output))
