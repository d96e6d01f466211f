import gc
import os

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # As the commands do, before it is read.

import keras
import numpy as np
import pytest
from hypothesis import settings

import keras_transformer as kt
from keras_transformer.data.reading.synthetic import write_synthetic_corpus

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    # Two logical CPUs stand in for two GPUs. This has to come before TensorFlow runs anything.
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )

gc.set_threshold(100_000)  # As the commands do.
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that neither worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("training", "embedded"))


@pytest.fixture(scope="session")
def make_model():
    """Small models with the same weights each time, and no bias or gain at its neutral value."""

    def make(dtype="float32", **changes):
        sizes = {"vocabulary_size": 20, "layers": 2, "d_model": 16, "heads": 2, "d_ff": 24}
        keras.utils.set_random_seed(0)
        config = kt.TransformerConfig(**{**sizes, "dropout": 0.0, **changes})
        model = kt.Transformer(config, dtype=dtype)
        rng = np.random.default_rng(0)
        model.set_weights([w + rng.normal(0, 0.2, w.shape) for w in model.get_weights()])
        return model

    return make


@pytest.fixture
def model(make_model):
    return make_model()


@pytest.fixture
def source():
    return np.array([[5, 6, 7, 8, 3], [9, 4, 3, 0, 0]], "int32")


@pytest.fixture
def target():
    return np.array([[2, 10, 11, 12, 13, 14], [2, 15, 16, 17, 0, 0]], "int32")


@pytest.fixture
def uneven_batch():
    """The first two rows hold 2 target tokens and the last two 12."""
    rng = np.random.default_rng(0)
    labels = rng.integers(4, 20, (4, 6), "int32")
    labels[:2, 1:] = 0
    shifted = np.where(labels == 0, 0, np.roll(labels, 1, axis=1))
    shifted[:, 0] = 2
    return (rng.integers(4, 20, (4, 5), "int32"), shifted), labels


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_synthetic_corpus(folder)
    return kt.load_corpus("demo", data=folder)


@pytest.fixture(scope="session")
def tokenizer(corpus):
    return kt.Tokenizer.train(corpus.train, vocabulary_size=400)


@pytest.fixture(scope="session")
def translator(make_model, tokenizer):
    """Untrained, with dropout, and with more ids than the tokenizer has pieces."""
    model = make_model(vocabulary_size=tokenizer.vocabulary_size + 50, layers=1, dropout=0.1)
    return kt.Translator(model, tokenizer, max_extra_tokens=3, max_sentence_tokens=40)


@pytest.fixture(scope="session")
def saved_model(translator, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model"
    translator.export(path)
    return path


@pytest.fixture(scope="session")
def loaded(saved_model):
    from keras_transformer.inference.saved_model_engine import (
        SavedModelEngine,  # The tests on JAX have no TensorFlow.
    )

    return SavedModelEngine(saved_model)


@pytest.fixture
def write_corpus(tmp_path):
    """Writes a valid corpus. `files` replace its files by name; None removes one."""

    def write(**files):
        folder = tmp_path / "corpus"
        folder.mkdir(exist_ok=True)
        contents = {
            f"{split}_{language}": "".join(f"{word} {split} {n}\n" for n in range(12)).encode()
            for split in ("train", "val")
            for language, word in (("en", "dog"), ("de", "Hund"))
        }
        for name, content in (contents | files).items():
            if content is not None:
                (folder / name.replace("_", ".")).write_bytes(content)
        return folder

    return write
