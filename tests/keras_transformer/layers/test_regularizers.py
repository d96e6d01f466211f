import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_transformer.layers.residual import EPSILON, Dropout, LayerNorm


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.9])
def test_dropout_drops_its_share_of_each_unit_and_keeps_the_mean(rate):
    keras.utils.set_random_seed(0)
    y = np.asarray(Dropout(rate)(np.ones((40_000, 5), "float32"), training=True))
    assert_allclose(np.mean(y == 0, axis=0), rate, atol=0.01)
    assert_allclose(y[y != 0], 1 / (1 - rate), rtol=1e-3)
    assert_allclose(np.corrcoef(y.T), np.eye(5), atol=0.03)


def test_layer_norm_passes_back_the_gradient_that_keras_derives():
    x, y = np.random.default_rng(0).normal(size=(2, 3, 4, 8)).astype("float32")

    def trained(norm):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((4, 8)), keras.layers.Dense(8), norm])
        model.compile(keras.optimizers.SGD(1.0), "mse")
        model.train_on_batch(x, y)
        return model.get_weights()

    expected = trained(keras.layers.LayerNormalization(epsilon=EPSILON))
    for ours, theirs in zip(trained(LayerNorm()), expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-5)
