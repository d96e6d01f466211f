"""The library alone, by plain pip, on the newest TensorFlow and Keras that setup.py allows."""

import os
import re
import shutil
import subprocess
import sys

import nbformat
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_transformer as kt

LOAD_STORED = """
import keras, numpy, keras_transformer as kt
model = keras.saving.load_model("model.keras")
ids = numpy.array(kt.Tokenizer.load("vocabulary.model").encode(["A dog."]))
numpy.save("logits.npy", model((ids, ids)))
"""


def default_python():
    """Colab's, if it is there. Under pyenv, its name runs only once that version is chosen."""
    command = ["env", "PYENV_VERSION=3.13", "python3.13", "-c", "import sys; print(sys.executable)"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or sys.executable


@pytest.fixture(scope="module", params=os.environ.get("LIBRARY_PYTHONS", default_python()).split())
def library(request, wheel, make_environment):
    environment = make_environment(request.param)
    environment("pip", "install", "--quiet", wheel)
    return environment


@pytest.mark.parametrize(
    ("command", "extra"), [("run", "pipeline"), ("sweep --grid table3", "pipeline")]
)
def test_a_command_without_its_extra_says_how_to_get_it(library, command, extra):
    (line,) = library("keras-transformer", *command.split(), status=2).splitlines()
    assert f"keras-transformer-tfx[{extra}]" in line
    assert not (library.folder / "runs").exists()


def test_train_needs_no_extra(library):
    quick = "--workdir", "alone", "--set", "train.max_steps=40"
    assert "on validation, decoding greedily" in library("keras-transformer", "train", *quick)


def test_what_the_locked_stack_stored_gives_the_same_answers(
    library, make_model, tokenizer, translator, saved_model
):
    model, ids = make_model(vocabulary_size=400), tf.constant(tokenizer.encode(["A dog."]))
    model.compile("adam", kt.LabelSmoothedCrossentropy())
    model.save(library.folder / "model.keras")
    tokenizer.save(library.folder / "vocabulary.model")

    library("python", "-c", LOAD_STORED)
    assert_allclose(np.load(library.folder / "logits.npy"), model((ids, ids)), atol=1e-4)
    output = library("keras-transformer", "translate", "--model", saved_model, stdin="A dog.\n")
    assert output == f"{translator.translate(['A dog.'])[0]}\n"


def test_the_notebook_runs(library, repository):
    library.uv_install("nbclient", "ipykernel")
    notebook = (
        shutil.copytree(repository, library.folder / "clone") / "notebooks/train_with_fit.ipynb"
    )
    library("jupyter-execute", "--inplace", notebook)

    outputs = [
        each for cell in nbformat.read(notebook, 4).cells for each in cell.get("outputs", [])
    ]
    printed = "".join(
        each.get("text", "") + each.get("data", {}).get("text/plain", "") for each in outputs
    )
    assert float(re.findall(r"val_bleu: (\S+)", printed)[-1]) > 80
    assert "Die Katze hat einen Vogel gesehen." in printed
    assert ("Österreich" in printed, "sieht den Vierbeiner" in printed) == (True, True)
    assert sum("image/png" in each.get("data", {}) for each in outputs) == 3
    assert list(notebook.parent.glob("transformer-*/translator/1/saved_model.pb"))
