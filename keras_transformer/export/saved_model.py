"""Writing a SavedModel, and reading the Keras model back from one."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.export.graph_optimization import optimize_functions
from keras_transformer.export.int8 import in_int8
from keras_transformer.export.warmup import warmup_requests, write_warmup
from keras_transformer.inference.keras_engine import KerasEngine
from keras_transformer.inference.loading import read_description, vocabulary_path
from keras_transformer.inference.signature import GRAPH_VERSION
from keras_transformer.model import Transformer
from keras_transformer.registry.integrity import weights_id, weights_prefix
from keras_transformer.registry.manifest import read_manifest, write_manifest
from keras_transformer.storage.atomic import atomic_folder
from keras_transformer.storage.checksums import fingerprint
from keras_transformer.text.tokenizer import Tokenizer


def write_saved_model(
    engine: KerasEngine, path: Path, quantize: str | None = None, /, **manifest: object
) -> None:
    """Writes a new folder, which appears whole or not at all. `manifest` has further fields."""
    model, tokenizer, settings = engine.model, engine.tokenizer, engine.settings
    with atomic_folder(path) as folder:
        if quantize:
            with in_int8(model) as weights:
                quantized = KerasEngine(model, tokenizer, settings, engine.task)
                quantized.graph.weights = weights
                _write_graph(quantized, folder)
            float_weights = tf.train.Checkpoint(weights=dict(engine.graph.weights))
            float_weights.write(str(weights_prefix(folder, quantize)))
            manifest["quantization"] = quantize
        else:
            _write_graph(engine, folder)
        write_warmup(folder, warmup_requests(engine.signatures))
        write_manifest(
            folder,
            task=engine.task.name,
            model_id=model_id(model, tokenizer, settings, quantize),
            weights_id=weights_id(model.get_weights()),
            graph_version=GRAPH_VERSION,
            model=model.config.model_dump(),
            decode=settings.model_dump(),
            **manifest,
        )
        tokenizer.save(vocabulary_path(folder))


def _write_graph(engine: KerasEngine, folder: Path) -> None:
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(engine.graph, str(folder), engine.functions, options)
    optimize_functions(folder)


def model_id(
    model: Transformer, tokenizer: Tokenizer, settings: DecodeSettings, quantize: str | None = None
) -> str:
    """Equal for two exports of the same weights and settings, though their files differ."""
    content = hashlib.sha256(tokenizer.to_bytes())
    for weight in model.get_weights():
        content.update(weight.tobytes())
    described = model.config.identity(), settings.identity(), *filter(None, [quantize])
    return fingerprint(content.hexdigest(), described)


class ExportedModel(NamedTuple):
    model: Transformer
    tokenizer: Tokenizer
    decode: DecodeSettings


def read_saved_model(path: Path) -> ExportedModel:
    """The Keras model, tokenizer and settings that a SavedModel was written from, in float32."""
    described = read_description(path)
    model = Transformer(described.model, dtype="float32")
    prefix = weights_prefix(path, read_manifest(path).quantization)
    by_name = {name: weight.value for name, weight in model.named_weights().items()}
    try:
        stored = Counter(key.partition("/")[0] for key, _ in tf.train.list_variables(str(prefix)))
        # Under their attribute of `TranslationGraph`. Format 1 had a list, in the same order.
        graph = {"_weights": [*by_name.values()]} if stored["_weights"] else {"weights": by_name}
        status = tf.train.Checkpoint(**graph).read(str(prefix))
        status.expect_partial().assert_existing_objects_matched()
    except (tf.errors.OpError, AssertionError, ValueError, IndexError):
        raise InputError(f"{prefix.parent} is missing or damaged.") from None
    if stored["weights"] + stored["_weights"] != len(by_name):
        raise InputError(
            f"{path} has more weights than the model in its manifest, as a subclass's export has. "
            "It can be served, and gated with `release`, but not trained on or converted."
        )
    return ExportedModel(model, Tokenizer.load(vocabulary_path(path)), described.decode)
