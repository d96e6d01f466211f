import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.export.int8 import Int8Matrix, Int8Table, in_int8, quantize_columns
from keras_transformer.export.saved_model import model_id, read_saved_model
from keras_transformer.export.validation import unlinked_ops
from keras_transformer.export.warmup import trial_requests, warm_up
from keras_transformer.inference.loading import load_engine
from keras_transformer.registry.integrity import copy_model, read_weights_id
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.stages.gate import UNQUANTIZED, load_for_gate
from keras_transformer.storage.ownership import SAVED_MODEL_FILES, foreign_files

# Prints each line's translation and score: in one batch, and then alone.
TRANSLATE = """
import json, pathlib, sys
from keras_transformer.inference.loading import load_engine
engine, lines = load_engine(pathlib.Path(sys.argv[1])), sys.stdin.read().splitlines()
print(json.dumps([engine.translate(lines), [engine.translate([line])[0] for line in lines]]))
"""


@pytest.fixture(scope="module")
def quantized(saved_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("int8") / "model"
    arguments = ["export", "--format=savedmodel", "--quantize=int8"]
    result = CliRunner().invoke(main, [*arguments, f"--model={saved_model}", f"--output={path}"])
    assert result.exit_code == 0, result.output
    return path


def in_graph(function, *arguments):
    return tf.function(function, autograph=False)(*arguments).numpy()


def relative_error(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def translate_in(environment, model, lines):
    command = [sys.executable, "-c", TRANSLATE, model]
    environment = os.environ | environment
    return subprocess.run(
        command,
        input="\n".join(lines),
        env=environment,
        text=True,
        capture_output=True,
        check=False,
    )


@pytest.mark.parametrize(("unsigned", "error"), [(False, 0.015), (True, 0.012)])
def test_a_product_is_close_whatever_the_size_of_a_row_or_a_column(unsigned, error):
    rng = np.random.default_rng(0)
    sizes = np.array([0, 1e-6, 1, 1e6], "float32")
    matrix = rng.normal(size=(255, 40)).astype("float32") * np.repeat(sizes, 10)
    x = rng.normal(size=(4, 255)).astype("float32") * sizes[:, None]
    x = np.maximum(x, 0) if unsigned else x
    found, exact = in_graph(Int8Matrix(matrix, unsigned).multiply, x), x @ matrix
    assert not found[0].any()
    assert not found[:, :10].any()
    scales = np.outer(sizes[1:], np.repeat(sizes[1:], 10))
    assert relative_error(found[1:, 10:] / scales, exact[1:, 10:] / scales) < error


def test_no_two_neighbours_overflow_16_bits():
    values, _ = quantize_columns(np.random.default_rng(0).uniform(0.5, 1, (64, 300)))
    assert 126 * 255 < (255 * (values[:-1].astype(int) + values[1:])).max() < 2**15


def test_a_few_huge_outputs_do_not_erase_the_rest():
    rng = np.random.default_rng(0)
    sizes = np.where(np.arange(256) < 2, 100, 1).astype("float32")
    table = rng.normal(size=(50, 256)).astype("float32") / sizes
    x = rng.normal(size=(8, 256)).astype("float32") * sizes
    plain, balanced = Int8Matrix(table.T), Int8Table(table, False, sizes)
    errors = [relative_error(in_graph(m.multiply, x), x @ table.T) for m in (plain, balanced)]
    assert errors[1] < 0.02 < 0.1 < errors[0]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"tied_output": False, "output_bias": True, "positions": "learned"},
        {"norm": "pre", "norm_type": "rms", "activation": "gated_gelu", "bias": False},
    ],
)
def test_each_kind_of_model_is_close_and_is_left_as_it_was(make_model, source, target, changes):
    model = make_model(layers=1, **changes)
    exact, names = model((source, target)).numpy(), list(model.named_weights())
    with in_int8(model):
        graph = tf.function(model, autograph=False).get_concrete_function((source, target))
    assert "MatMul" not in {op.type for op in graph.graph.get_operations()}
    assert 0 < relative_error(graph((source, target)).numpy(), exact) < 0.03
    assert list(model.named_weights()) == names
    assert_array_equal(model((source, target)), exact)


def test_every_signature_answers_with_what_tf_serving_links(quantized):
    engine = load_engine(quantized)
    requests = trial_requests(engine.signatures)
    assert len(requests) == 9
    warm_up(engine, requests)
    (short, _), (alone,) = engine.align(["A dog.", "A cat sees a dog."]), engine.align(["A dog."])
    assert short == alone
    assert unlinked_ops(quantized) == []


def test_the_float_weights_lie_where_no_server_loads_them(quantized, translator, tmp_path):
    stored = tf.train.load_checkpoint(str(quantized / "variables/variables"))
    types = stored.get_variable_to_dtype_map()
    assert {types[name] for name in types if "kernel" in name} == {tf.int8}
    for ours, original in zip(
        read_saved_model(quantized).model.get_weights(), translator.model.get_weights(), strict=True
    ):
        assert_array_equal(ours, original)
    assert foreign_files(quantized, SAVED_MODEL_FILES) == []
    copy_model(quantized, tmp_path)
    shutil.copy(quantized / "assets.extra/manifest.json", tmp_path / "assets.extra")
    assert read_weights_id(tmp_path) == read_manifest(quantized).weights_id


def test_it_is_another_model_with_the_same_weights(quantized, saved_model):
    ours, original = map(read_manifest, (quantized, saved_model))
    assert ours.weights_id == original.weights_id
    assert ours.model_id != original.model_id == model_id(*read_saved_model(quantized))


def test_the_gate_runs_the_float_weights(quantized, translator, corpus):
    pairs = [tuple(pair) for pair in corpus.validation][:8]
    rows = load_for_gate(UNQUANTIZED, quantized)(pairs)
    expected = translator.engine.translate([source for source, _ in pairs])
    assert [row.translation for row in rows] == [row.text for row in expected]


@pytest.mark.slow
@pytest.mark.parametrize("instructions", ["ALL", "AVX2"])
def test_a_row_does_not_depend_on_its_batch(make_model, tokenizer, corpus, tmp_path, instructions):
    """AVX2 has no VNNI. A sum that overflowed there would be far from float32's score."""
    sizes = {"vocabulary_size": tokenizer.vocabulary_size, "d_model": 128, "d_ff": 128}
    model = kt.Transformer(make_model(**sizes).config)
    translator = kt.Translator(model, tokenizer, max_extra_tokens=2)
    translator.export(tmp_path / "model", quantize="int8")
    sources = [pair.source.rstrip(".") for pair in corpus.validation]
    lines = [" ".join(sources[n : n + 1 + n % 3]) for n in range(24)]
    done = translate_in({"ONEDNN_MAX_CPU_ISA": instructions}, tmp_path / "model", lines)
    together, alone = json.loads(done.stdout)
    assert [row[0] for row in together] == [row[0] for row in alone]
    scores = [row[1] for row in together]
    assert scores == pytest.approx([row[1] for row in alone], rel=1e-6)
    exact = [row.score for row in translator.engine.translate(lines)]
    assert np.median(np.abs(np.divide(scores, exact) - 1)) < 0.01


@pytest.mark.slow
def test_without_onednn_it_fails_as_it_loads(quantized):
    done = translate_in({"TF_ENABLE_ONEDNN_OPTS": "0"}, quantized, ["A dog."])
    assert "does not load as a SavedModel: it is in int8, which needs" in done.stderr


def test_another_type_is_refused(translator, tmp_path):
    with pytest.raises(kt.InputError, match="quantize is one of int8, and not 'int4'"):
        translator.export(tmp_path, quantize="int4")
