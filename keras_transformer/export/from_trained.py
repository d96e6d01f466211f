"""Exports what training wrote."""

from pathlib import Path

import keras

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.export.translator import Translator
from keras_transformer.model import MODEL_FILE
from keras_transformer.text.pieces import VOCABULARY_FILE
from keras_transformer.text.tokenizer import Tokenizer


def export_trained(trained: Path, settings: DecodeSettings, output: Path) -> None:
    model = keras.saving.load_model(trained / MODEL_FILE, compile=False)
    tokenizer = Tokenizer.load(trained / VOCABULARY_FILE)
    Translator(model, tokenizer, **settings.model_dump()).export(output)
