"""Vocabulary: trains SentencePiece on both sides of the training split, and on nothing else."""

from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples

from components.artifacts import SubwordVocabulary, set_summary
from keras_transformer.data import records
from keras_transformer.text.pieces import VOCABULARY_FILE
from keras_transformer.text.tokenizer import Tokenizer


@component
def Vocabulary(
    examples: InputArtifact[Examples],
    vocabulary: OutputArtifact[SubwordVocabulary],
    size: Parameter[int],
    cache_key: Parameter[str],
) -> None:
    pairs = records.read_pairs(records.parts(Path(examples.uri), "train"))
    tokenizer = Tokenizer.train(pairs, size)
    tokenizer.save(Path(vocabulary.uri, VOCABULARY_FILE))
    set_summary(vocabulary, f"{tokenizer.vocabulary_size:,} pieces")
