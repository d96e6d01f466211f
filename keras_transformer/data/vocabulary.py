"""The vocabulary of a run: learned from the training split, or that of the base model."""

from pathlib import Path

from keras_transformer.data import records
from keras_transformer.export.description import vocabulary_path
from keras_transformer.tasks import Task
from keras_transformer.text.tokenizer import Tokenizer


def make_tokenizer(examples: Path, size: int, base_model: str | None, task: Task) -> Tokenizer:
    if base_model:
        return Tokenizer.load(vocabulary_path(Path(base_model)))
    parts = records.parts(examples, "train")
    symbols = task.symbols(records.read_pairs(parts))
    return Tokenizer.train(records.read_pairs(parts), size, symbols=symbols)
