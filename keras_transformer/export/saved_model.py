"""Writing a SavedModel, and reading the Keras model back from one."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.export.warmup import write_warmup
from keras_transformer.inference.keras_engine import KerasEngine
from keras_transformer.inference.loading import read_description, vocabulary_path
from keras_transformer.inference.signature import GRAPH_VERSION, MODEL_NAME
from keras_transformer.inference.signature_tensors import predict_request
from keras_transformer.model import Transformer
from keras_transformer.registry.integrity import weights_id
from keras_transformer.registry.manifest import write_manifest
from keras_transformer.storage.atomic import atomic_folder
from keras_transformer.storage.checksums import fingerprint
from keras_transformer.text.tokenizer import Tokenizer

# Short enough for any model's limits, in any language.
WARMUP_INPUTS = {
    "text": [b"A", b""],
    "translation": [b"A", b""],
    "terms": [b"A\tB", b""],
    "beam_size": [2, 1],
    "n": [2, 1],
    "seed": [1, 2],
    "temperature": [1.0, 1.0],
}


def write_saved_model(engine: KerasEngine, path: Path, /, **manifest: object) -> None:
    """Writes a new folder, which appears whole or not at all. `manifest` has further fields."""
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    requests = [
        predict_request(
            MODEL_NAME, name, {s.name: WARMUP_INPUTS[s.name] for s in f.input_signature}
        )
        for name, f in engine.functions.items()
    ]
    with atomic_folder(path) as folder:
        tf.saved_model.save(engine.graph, str(folder), engine.functions, options)
        write_warmup(folder, requests)
        write_manifest(
            folder,
            task=engine.task.name,
            model_id=model_id(engine.model, engine.tokenizer, engine.settings),
            weights_id=weights_id(engine.model.get_weights()),
            graph_version=GRAPH_VERSION,
            model=engine.model.config.model_dump(),
            decode=engine.settings.model_dump(),
            **manifest,
        )
        engine.tokenizer.save(vocabulary_path(folder))


def model_id(model: Transformer, tokenizer: Tokenizer, settings: DecodeSettings) -> str:
    """Equal for two exports of the same weights and settings, though their files differ."""
    content = hashlib.sha256(tokenizer.to_bytes())
    for weight in model.get_weights():
        content.update(weight.tobytes())
    return fingerprint(content.hexdigest(), (model.config.identity(), settings.identity()))


class ExportedModel(NamedTuple):
    model: Transformer
    tokenizer: Tokenizer
    decode: DecodeSettings


def read_saved_model(path: Path) -> ExportedModel:
    """The Keras model, tokenizer and settings that a SavedModel was written from."""
    described = read_description(path)
    model = Transformer(described.model, dtype="float32")
    prefix = str(path / "variables/variables")
    by_name = {name: weight.value for name, weight in model.named_weights().items()}
    try:
        stored = Counter(key.partition("/")[0] for key, _ in tf.train.list_variables(prefix))
        # Under their attribute of `TranslationGraph`. Format 1 had a list, in the same order.
        graph = {"_weights": [*by_name.values()]} if stored["_weights"] else {"weights": by_name}
        tf.train.Checkpoint(**graph).read(prefix).expect_partial().assert_existing_objects_matched()
    except (tf.errors.OpError, AssertionError, ValueError, IndexError):
        raise InputError(f"{path / 'variables'} is missing or damaged.") from None
    if stored["weights"] + stored["_weights"] != len(by_name):
        raise InputError(
            f"{path} has more weights than the model in its manifest, as a subclass's export has. "
            "It can be served, and gated with `release`, but not trained on or converted."
        )
    return ExportedModel(model, Tokenizer.load(vocabulary_path(path)), described.decode)
