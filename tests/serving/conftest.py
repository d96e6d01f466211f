"""The real TF Serving, started with the flags and files of serving/deploy."""

import contextlib
import shutil

import pytest

from benchmarks.servers import tf_serving
from keras_transformer.export.ctranslate2 import export_ctranslate2
from keras_transformer.export.validation import PROGRAM
from keras_transformer.export.warmup import read_warmup, write_warmup
from keras_transformer.registry.manifest import CTRANSLATE2_FOLDER, extra_asset


@pytest.fixture(scope="module")
def model_server_on_path():
    if not shutil.which(PROGRAM):
        pytest.skip(f"{PROGRAM} is not on PATH")


@pytest.fixture(scope="session")
def quick_to_load(saved_model, tmp_path_factory):
    """It warms up its default signature alone."""
    model = shutil.copytree(saved_model, tmp_path_factory.mktemp("quick") / "model")
    requests = read_warmup(model)
    write_warmup(model, [r for r in requests if r.model_spec.signature_name == "serving_default"])
    return model


@pytest.fixture(scope="session")
def with_ctranslate2(saved_model, translator, tmp_path_factory):
    """A model as `export.ctranslate2` makes it."""
    model = shutil.copytree(saved_model, tmp_path_factory.mktemp("both") / "model")
    own, folder = translator.engine, extra_asset(model, CTRANSLATE2_FOLDER)
    export_ctranslate2(own.model, own.tokenizer, own.settings, folder, "int8")
    return model


@pytest.fixture(scope="module")
def start_tf_serving(model_server_on_path):
    """Gives a function of a version folder. Only paths and ports differ from compose.yaml."""
    with contextlib.ExitStack() as running:
        yield lambda versions: running.enter_context(tf_serving(versions))
