"""Vocabulary: trains SentencePiece on the training split alone, or takes the base model's."""

from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples

from components.artifacts import SubwordVocabulary, set_summary
from keras_transformer.data.vocabulary import make_tokenizer
from keras_transformer.tasks import TASKS
from keras_transformer.text.pieces import VOCABULARY_FILE


@component
def Vocabulary(
    examples: InputArtifact[Examples],
    vocabulary: OutputArtifact[SubwordVocabulary],
    task: Parameter[str],
    size: Parameter[int],
    cache_key: Parameter[str],
    base_model: Parameter[str] = None,
) -> None:
    tokenizer = make_tokenizer(Path(examples.uri), size, base_model, TASKS[task])
    tokenizer.save(Path(vocabulary.uri, VOCABULARY_FILE))
    set_summary(
        vocabulary,
        f"{tokenizer.vocabulary_size:,} pieces{' of the base model' if base_model else ''}",
    )
