import keras
import numpy as np
from numpy.testing import assert_allclose

from keras_transformer.layers import (
    DecoderLayer,
    EncoderLayer,
    MultiHeadAttention,
    padding_mask,
    scaled_dot_product_attention,
)


def test_layers_work_in_a_functional_model_and_round_trip(tmp_path):
    inputs = keras.Input((None, 8))
    outputs = DecoderLayer(heads=2, d_ff=12)(inputs, EncoderLayer(heads=2, d_ff=12, d_v=3)(inputs))
    model = keras.Model(inputs, outputs)
    model.save(tmp_path / "own.keras")
    x = np.random.default_rng(0).normal(size=(2, 5, 8))
    assert_allclose(keras.saving.load_model(tmp_path / "own.keras")(x), model(x))


def test_a_mask_goes_by_either_of_its_names():
    x, mask = np.random.default_rng(0).normal(size=(1, 3, 8)), padding_mask(np.array([[4, 3, 0]]))
    for call, inputs, names in (
        (EncoderLayer(2, 12), [x], ("attention_mask", "visible")),
        (DecoderLayer(2, 12), [x, x], ("source_mask", "memory_visible")),
        (MultiHeadAttention(2), [x, x], ("attention_mask", "visible")),
        (scaled_dot_product_attention, [x, x, x], ("attention_mask", "visible")),
    ):
        masked = call(*inputs, mask)
        assert not np.allclose(masked, call(*inputs), atol=1e-3)
        for name in names:
            assert_allclose(call(*inputs, **{name: mask}), masked)
