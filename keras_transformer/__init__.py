"""The Transformer of *Attention Is All You Need*, from parallel text to a SavedModel."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keras_transformer import layers
    from keras_transformer.config.architecture import TransformerConfig
    from keras_transformer.data.corpus import make_corpus
    from keras_transformer.data.dataset import make_dataset
    from keras_transformer.errors import InputError
    from keras_transformer.memory.lookup import Memory
    from keras_transformer.model import Transformer
    from keras_transformer.stages.job import load_config, load_corpus
    from keras_transformer.text.tokenizer import Tokenizer
    from keras_transformer.training.loss import LabelSmoothedCrossentropy
    from keras_transformer.training.schedule import WarmupSchedule
    from keras_transformer.training.validation import BleuCallback
    from keras_transformer.translator import Translator

__version__ = "0.1.0"
__all__ = [
    "BleuCallback",
    "InputError",
    "LabelSmoothedCrossentropy",
    "Memory",
    "Tokenizer",
    "Transformer",
    "TransformerConfig",
    "Translator",
    "WarmupSchedule",
    "layers",
    "load_config",
    "load_corpus",
    "make_corpus",
    "make_dataset",
]

# Names load on first use, so that the command line starts without Keras or TensorFlow.
_MODULES = {
    "BleuCallback": "training.validation",
    "InputError": "errors",
    "LabelSmoothedCrossentropy": "training.loss",
    "Memory": "memory.lookup",
    "Tokenizer": "text.tokenizer",
    "Transformer": "model",
    "TransformerConfig": "config.architecture",
    "Translator": "translator",
    "WarmupSchedule": "training.schedule",
    "load_config": "stages.job",
    "load_corpus": "stages.job",
    "make_corpus": "data.corpus",
    "make_dataset": "data.dataset",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_MODULES.get(name, name)}")
    _register_with_keras()
    return getattr(module, name) if name in _MODULES else module


def __dir__() -> list[str]:
    return __all__


def _register_with_keras() -> None:
    """`keras.saving.load_model` finds only the classes whose modules were imported."""
    if "keras" in sys.modules:
        for name in ("Transformer", "LabelSmoothedCrossentropy", "WarmupSchedule"):
            importlib.import_module(f"{__name__}.{_MODULES[name]}")


_register_with_keras()
