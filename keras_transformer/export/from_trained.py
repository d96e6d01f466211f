"""Exports what training wrote."""

from pathlib import Path

import keras

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.export.translator import Translator
from keras_transformer.model import MODEL_FILE
from keras_transformer.tasks import Task
from keras_transformer.text.pieces import VOCABULARY_FILE
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.training.longest_source import read_longest_source


def export_trained(trained: Path, settings: DecodeSettings, output: Path, task: Task) -> None:
    model = keras.saving.load_model(trained / MODEL_FILE, compile=False)
    tokenizer = Tokenizer.load(trained / VOCABULARY_FILE)
    limit = settings.max_sentence_tokens or read_longest_source(trained)
    settings = settings.model_copy(update={"max_sentence_tokens": limit})
    Translator(model, tokenizer, task=task.name, **settings.model_dump()).export(output)
