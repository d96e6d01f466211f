import keras
import numpy as np
from numpy.testing import assert_allclose

from keras_transformer.layers import DecoderLayer, EncoderLayer


def test_layers_work_in_a_functional_model_and_round_trip(tmp_path):
    inputs = keras.Input((None, 8))
    outputs = DecoderLayer(heads=2, d_ff=12)(inputs, EncoderLayer(heads=2, d_ff=12, d_v=3)(inputs))
    model = keras.Model(inputs, outputs)
    model.save(tmp_path / "own.keras")
    x = np.random.default_rng(0).normal(size=(2, 5, 8))
    assert_allclose(keras.saving.load_model(tmp_path / "own.keras")(x), model(x))
