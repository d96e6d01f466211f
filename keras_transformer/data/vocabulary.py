"""The vocabulary of a run: learned from the training split, or that of the base model."""

from pathlib import Path

from keras_transformer.data import records
from keras_transformer.export.description import vocabulary_path
from keras_transformer.text.tokenizer import Tokenizer


def make_tokenizer(examples: Path, size: int, base_model: str | None) -> Tokenizer:
    if base_model:
        return Tokenizer.load(vocabulary_path(Path(base_model)))
    return Tokenizer.train(records.read_pairs(records.parts(examples, "train")), size)
