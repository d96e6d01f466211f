"""Vocabulary: trains SentencePiece on the training split alone, or takes the base model's."""

from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model

from components.artifacts import SubwordVocabulary, model_folder, set_summary
from keras_transformer.data.shards import make_tokenizer
from keras_transformer.inference.loading import vocabulary_path
from keras_transformer.tasks import TASKS
from keras_transformer.workdir import VOCABULARY_FILE


@component
def Vocabulary(
    examples: InputArtifact[Examples],
    vocabulary: OutputArtifact[SubwordVocabulary],
    task: Parameter[str],
    size: Parameter[int],
    cache_key: Parameter[str],
    base_model: InputArtifact[Model] = None,
) -> None:
    base = vocabulary_path(model_folder(base_model)) if base_model else None
    tokenizer = make_tokenizer(Path(examples.uri), size, TASKS[task].symbols, base)
    tokenizer.save(Path(vocabulary.uri, VOCABULARY_FILE))
    set_summary(
        vocabulary,
        f"{tokenizer.vocabulary_size:,} pieces{' of the base model' if base_model else ''}",
    )
