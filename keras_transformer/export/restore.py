"""From a SavedModel back to what it was exported from."""

from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.export.description import read_description, vocabulary_path
from keras_transformer.model import Transformer
from keras_transformer.text.tokenizer import Tokenizer


class Restored(NamedTuple):
    model: Transformer
    tokenizer: Tokenizer
    decode: DecodeSettings


def restore(saved_model: Path) -> Restored:
    described = read_description(saved_model)
    model = Transformer(described.model, dtype="float32")
    prefix = str(saved_model / "variables/variables")
    # Under the name that `TranslationGraph` gives them.
    weights = tf.train.Checkpoint(_weights=[weight.value for weight in model.weights])
    try:
        stored = sum(name.startswith("_weights/") for name, _ in tf.train.list_variables(prefix))
        weights.read(prefix).expect_partial().assert_existing_objects_matched()
    except (tf.errors.OpError, AssertionError, ValueError, IndexError):
        raise InputError(f"{saved_model / 'variables'} is missing or damaged.") from None
    if stored != len(model.weights):
        raise InputError(f"{saved_model} has more weights than the model in its manifest.")
    tokenizer = Tokenizer.load(vocabulary_path(saved_model))
    return Restored(model, tokenizer, described.decode)
