"""The folder that training leaves: a `.keras` file, its vocabulary, and its longest source.

Beyond the longest source that it has seen a model drops words, so its export cuts sentences there.
"""

import json
from pathlib import Path

import keras

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.export.saved_model import read_saved_model, write_saved_model
from keras_transformer.inference.keras_engine import KerasEngine
from keras_transformer.model import Transformer
from keras_transformer.registry.manifest import (
    CTRANSLATE2_FOLDER,
    extra_asset,
    read_manifest,
    write_manifest,
)
from keras_transformer.storage.workdir import MODEL_FILE, VOCABULARY_FILE
from keras_transformer.tasks import Task, task_named
from keras_transformer.text.tokenizer import Tokenizer

RECORD_FILE = "training.json"
MIN_SENTENCE_TOKENS = 32


def write_trained(
    model: Transformer, tokenizer: Tokenizer, longest_source: int, output: Path
) -> None:
    output.mkdir(parents=True, exist_ok=True)
    model.save(output / MODEL_FILE)
    tokenizer.save(output / VOCABULARY_FILE)
    record = {"format_version": 1, "longest_source": longest_source}
    (output / RECORD_FILE).write_text(json.dumps(record))


def with_sentence_limit(settings: DecodeSettings, longest_source: int) -> DecodeSettings:
    limit = settings.max_sentence_tokens or max(longest_source, MIN_SENTENCE_TOKENS)
    return settings.model_copy(update={"max_sentence_tokens": limit})


def export_trained(
    trained: Path,
    settings: DecodeSettings,
    output: Path,
    task: Task,
    quantize: str | None = None,
    /,
    **manifest: object,
) -> None:
    """Writes the SavedModel of such a folder. `manifest` has further fields."""
    model = keras.saving.load_model(trained / MODEL_FILE, compile=False)
    tokenizer = Tokenizer.load(trained / VOCABULARY_FILE)
    longest = int(json.loads((trained / RECORD_FILE).read_bytes())["longest_source"])
    settings = with_sentence_limit(settings, longest)
    write_saved_model(KerasEngine(model, tokenizer, settings, task), output, quantize, **manifest)


def export_again(saved_model: Path, output: Path, quantize: str | None) -> None:
    """From its float32 weights, with today's graph."""
    manifest = read_manifest(saved_model)
    engine = KerasEngine(*read_saved_model(saved_model), task_named(manifest.task))
    origin = {k: v for k, v in manifest.fields_for_conversion().items() if k != "model_id"}
    write_saved_model(engine, output, quantize, **origin)


def add_ctranslate2(saved_model: Path, weights: str) -> None:
    """Converts a SavedModel into a folder within it, so that every copy of it has both."""
    from keras_transformer.export.ctranslate2 import export_ctranslate2  # It needs an extra.

    export_ctranslate2(
        *read_saved_model(saved_model),
        extra_asset(saved_model, CTRANSLATE2_FOLDER),
        None if weights == "float32" else weights,
        **read_manifest(saved_model).fields_for_conversion(),
    )
    write_manifest(saved_model, ctranslate2=weights)
