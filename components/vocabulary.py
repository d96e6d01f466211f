"""Vocabulary: trains SentencePiece on the training split alone, or extends the base model's."""

import textwrap
from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model

from components.artifacts import SubwordVocabulary, model_folder, set_summary
from keras_transformer.data.shards import make_tokenizer
from keras_transformer.inference.loading import vocabulary_path
from keras_transformer.storage.workdir import VOCABULARY_FILE
from keras_transformer.tasks import TASKS
from keras_transformer.text.tokenizer import Tokenizer


@component
def Vocabulary(
    examples: InputArtifact[Examples],
    vocabulary: OutputArtifact[SubwordVocabulary],
    task: Parameter[str],
    size: Parameter[int],
    cache_key: Parameter[str],
    base_model: InputArtifact[Model] = None,
    add_pieces: Parameter[bool] = True,
) -> None:
    base = vocabulary_path(model_folder(base_model)) if base_model else None
    tokenizer = make_tokenizer(Path(examples.uri), size, TASKS[task].symbols, base, add_pieces)
    tokenizer.save(Path(vocabulary.uri, VOCABULARY_FILE))
    summary = f"{tokenizer.vocabulary_size:,} pieces"
    if base:
        added = tokenizer.pieces()[Tokenizer.load(base).vocabulary_size :]
        listed = textwrap.shorten(" ".join(map(_visible, added)), 60, placeholder=" …")
        summary += f": the base model's, and {listed}" if added else " of the base model"
    set_summary(vocabulary, summary)


def _visible(piece: str) -> str:
    return f"U+{ord(piece[0]):04X}" if piece.isspace() else piece
