"""The library alone, by plain pip, on the newest TensorFlow and Keras that setup.py allows."""

import os
import sys

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_transformer as kt
from processes import Command

LOAD_STORED = """
import keras, numpy, keras_transformer as kt
model = keras.saving.load_model("model.keras")
ids = numpy.array(kt.Tokenizer.load("vocabulary.model").encode(["A dog."]))
numpy.save("logits.npy", model((ids, ids)))
"""


@pytest.fixture(scope="module", params=os.environ.get("LIBRARY_PYTHONS", "").split() or [None])
def library(request, wheel, make_environment, python313):
    environment = make_environment(request.param or python313 or sys.executable)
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


def test_a_memory_works_in_a_program_that_imported_tensorflow_first(library):
    (library.folder / "memory.tsv").write_text("Open 2 files\t2 Dateien öffnen\n", "utf-8")
    program = (
        "import tensorflow, keras_transformer as kt;"
        "print(kt.Memory('memory.tsv', source='en', target='de').find('Open 2 logs').similarity)"
    )
    assert "66" in library("python", "-c", program).splitlines()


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
    assert output.splitlines()[0] == translator.translate(["A dog."])[0]  # Warnings follow.


def test_int8_answers_as_on_the_locked_stack(library, saved_model, tmp_path):
    """It depends on an op that is internal to TensorFlow."""
    export = "export", f"--model={saved_model}", "--format=savedmodel", "--quantize=int8"
    Command(*export, "--output", tmp_path / "locked").succeed()
    library("keras-transformer", *export, "--output", tmp_path / "newest")
    (expected,) = kt.Translator.from_export(tmp_path / "locked").translate(["A dog."])
    for model in (tmp_path / "locked", tmp_path / "newest"):
        output = library("keras-transformer", "translate", "--model", model, stdin="A dog.\n")
        assert output.splitlines()[0] == expected
