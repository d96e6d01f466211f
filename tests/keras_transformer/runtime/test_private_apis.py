"""A failure here says which private API an upgrade has moved. Mend it in private_apis.py."""

import ast
import inspect
import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_transformer.runtime import private_apis
from keras_transformer.training.devices import mirrored_strategy

ROOT = Path(__file__).parents[3]
PYTHONS = {"_replace", "_asdict", "_make", "_fields", "_exit"}  # Public, despite their names.
# Metrics load without Keras, so these stay with them. The gate's tests compare with sacreBLEU.
SACREBLEUS = {"_extract_corpus_statistics", "_compute_score_from_stats"}


@pytest.fixture
def weights():
    return [keras.Variable(np.zeros(size, "float32")) for size in (1, 2)]


@pytest.mark.parametrize(
    ("owner", "method", "parameters"),
    [
        (keras.Model, "_maybe_symbolic_build", ["iterator", "data_batch"]),
        (
            keras.optimizers.Adam,
            "_backend_update_step",
            ["grads", "trainable_variables", "learning_rate"],
        ),
        (keras.optimizers.Adam, "_all_reduce_sum_gradients", ["grads_and_vars"]),
        (keras.optimizers.Adam, "_get_variable_index", ["variable"]),
        (keras.optimizers.Adam, "_var_key", ["variable"]),
    ],
)
def test_keras_still_has_the_method(owner, method, parameters):
    assert hasattr(owner, method), f"Keras {keras.__version__} has no {owner.__name__}.{method}."
    assert list(inspect.signature(getattr(owner, method)).parameters)[1:] == parameters


def test_keras_builds_the_loss_from_the_models_own_sample():
    class Sampled(private_apis.ModelWithSampleBatch):
        asked = False

        def call(self, x):
            return x

        def sample_batch(self):
            self.asked = True

    model = Sampled()
    model.compile("sgd", "mse")
    model.evaluate(np.ones((1, 1)), np.ones((1, 1)), verbose=0)
    assert model.asked, "Keras no longer calls _maybe_symbolic_build."


def test_the_step_rate_reaches_every_weight(weights):
    class Doubling(private_apis.AdamWithStepRate):
        def step_rate(self, learning_rate):
            return 2 * learning_rate

    Doubling(0.5).apply([np.ones(weight.shape, "float32") for weight in weights], weights)
    moved = np.concatenate([weight.numpy() for weight in weights])
    assert_allclose(moved, -1, atol=1e-4, err_msg="Keras no longer calls _backend_update_step.")


def test_the_moments_are_those_of_the_weight(weights):
    adam = keras.optimizers.Adam(beta_1=0.5, beta_2=0.75)
    adam.apply([np.array([1], "float32"), np.array([2, 4], "float32")], weights)
    first, second = private_apis.adam_moments(adam, weights[1])
    assert (first.numpy().tolist(), second.numpy().tolist()) == ([1, 2], [1, 4])


@pytest.mark.parametrize(("stopped", "moved"), [(False, -2), (True, -1)])
def test_replicas_share_a_weights_key_and_can_keep_from_summing(stopped, moved):
    with mirrored_strategy().scope():
        weight, sgd = keras.Variable(0.0), keras.optimizers.SGD(1.0)
        sgd.build([weight])
    if stopped:
        private_apis.stop_summing_gradients(sgd)
    tf.function(lambda: mirrored_strategy().run(lambda: sgd.apply([tf.ones(())], [weight])))()
    assert weight.numpy() == moved
    copies = weight, *weight.value.values
    assert len({private_apis.weight_key(sgd, each) for each in copies}) == 1


@pytest.mark.parametrize("xla", [False, True])
def test_tensorflow_tells_whether_it_traces_for_xla(xla):
    tell = tf.function(lambda: tf.constant(private_apis.is_tracing_for_xla()), jit_compile=xla)
    assert bool(tell()) == xla


def test_the_sentencepiece_layer_outlives_seeding(tokenizer):
    layer = private_apis.sentencepiece_layer(tokenizer.to_bytes())
    keras.utils.set_random_seed(0)
    assert list(layer.tokenize("A dog.")) == tokenizer.source.processor.encode("A dog.")


def test_no_other_module_reaches_into_what_the_project_did_not_define():
    paths = [*ROOT.glob("keras_transformer/**/*.py"), *ROOT.glob("serving/**/*.py")]
    trees = {path: ast.parse(path.read_text()) for path in paths if path.stem != "private_apis"}
    nodes = [(name, node) for name, tree in trees.items() for node in ast.walk(tree)]
    attributes = [(name, node) for name, node in nodes if isinstance(node, ast.Attribute)]
    own = {
        node.name for _, node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    own |= {node.attr for _, node in attributes if isinstance(node.ctx, ast.Store)}
    assert not [
        (name, node.attr)
        for name, node in attributes
        if re.fullmatch("_[a-z].*|__internal__", node.attr)
        and node.attr not in own | PYTHONS | SACREBLEUS
    ]
