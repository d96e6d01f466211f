import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_transformer.config.settings import TrainSettings
from keras_transformer.training.devices import mirrored_strategy
from keras_transformer.training.optimizers import (
    UPDATE_SIZE,
    FusedAdam,
    make_optimizer,
    orthogonalize,
)


def test_the_fused_adam_on_two_replicas_is_the_adam_of_keras():
    x, y = np.random.default_rng(0).normal(size=(2, 8, 4)).astype("float32")

    def trained(kind):
        keras.utils.set_random_seed(0)
        with mirrored_strategy().scope():
            model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4)])
            model.compile(kind(learning_rate=0.1, beta_2=0.98, epsilon=1e-3), "mse")
        model.fit(x, y, epochs=5, verbose=0)
        return model.get_weights()[0]

    assert_allclose(trained(FusedAdam), trained(keras.optimizers.Adam), atol=1e-5)


def test_rows_that_are_sped_up_move_that_much_further_on_two_replicas():
    x, y = np.random.default_rng(0).normal(size=(2, 8, 4)).astype("float32")
    with mirrored_strategy().scope():
        model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4)])
        model.compile(FusedAdam(learning_rate=0.01, epsilon=1e-9), "mse")
    model.optimizer.scale_row_rates(model.weights[0], first_row=3, factor=20.0)
    before = model.get_weights()[0]
    model.fit(x, y, verbose=0)
    # Adam's first step moves each value by the rate.
    assert_allclose(
        abs(model.get_weights()[0] - before).T, [[0.01, 0.01, 0.01, 0.2]] * 4, rtol=1e-3
    )


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_orthogonalizing_keeps_the_directions_and_levels_their_sizes(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    matrix = tf.constant(left * np.geomspace(1, 30, 8) @ right, tf.float32)
    core = left.T @ orthogonalize(matrix).numpy() @ right.T
    assert_allclose(core, np.diag(np.diag(core)), atol=1e-3)
    assert_allclose(np.diag(core), 0.95, atol=0.3)


def test_muon_moves_the_matrices_and_adam_the_rest(model):
    settings = TrainSettings(optimizer="muon", learning_rate=0.01, warmup_steps=1)
    weights = [model.encoder.layers[0].feed_forward.inner.kernel, model.embedding.table]
    gradients = [tf.random.stateless_normal(weight.shape, [1, 2]) for weight in weights]
    before = [weight.numpy() for weight in weights]
    make_optimizer(model, settings).apply(gradients, weights)
    matrix, table = ((old - new.numpy()) / 0.01 for old, new in zip(before, weights, strict=True))
    assert_allclose(matrix, UPDATE_SIZE * 24**0.5 * orthogonalize(gradients[0]), atol=1e-3)
    assert_allclose(table, np.sign(gradients[1]), atol=1e-3)


@pytest.mark.parametrize("name", ["adam", "muon"])
def test_weight_decay_shrinks_the_matrices_alone(make_model, name):
    settings = TrainSettings(optimizer=name, learning_rate=0.1, warmup_steps=1, weight_decay=0.5)
    with mirrored_strategy().scope():
        model = make_model(layers=1)
        optimizer = make_optimizer(model, settings)
    weights = [*model.encoder.layers[0].feed_forward.inner.weights, model.embedding.table]
    before = [weight.numpy() for weight in weights]
    zeros = [tf.zeros(weight.shape) for weight in weights]
    tf.function(lambda: mirrored_strategy().run(lambda: optimizer.apply(zeros, weights)))()
    for weight, old, factor in zip(weights, before, (0.95, 1, 1), strict=True):
        assert_allclose(weight.numpy(), factor * old, atol=1e-6)


def test_the_cooldown_follows_the_length_of_the_run(model):
    settings = TrainSettings(max_steps=8, cooldown=0.5, warmup_steps=8, learning_rate=0.8)
    optimizer = make_optimizer(model, settings)
    optimizer.iterations.assign(6)
    assert float(optimizer.learning_rate) == pytest.approx(0.7 / 2)
