import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_transformer.layers import (
    DecoderLayer,
    EncoderLayer,
    MultiHeadAttention,
    padding_mask,
)


def test_layers_work_in_a_functional_model_and_round_trip(tmp_path):
    inputs = keras.Input((None, 8))
    outputs = DecoderLayer(heads=2, d_ff=12)(inputs, EncoderLayer(heads=2, d_ff=12, d_v=3)(inputs))
    model = keras.Model(inputs, outputs)
    model.save(tmp_path / "own.keras")
    x = np.random.default_rng(0).normal(size=(2, 5, 8))
    assert_allclose(keras.saving.load_model(tmp_path / "own.keras")(x), model(x))


@pytest.mark.parametrize(
    ("make", "inputs", "name", "old_name"),
    [
        (lambda: EncoderLayer(2, 12), 1, "attention_mask", "visible"),
        (lambda: DecoderLayer(2, 12), 2, "source_mask", "memory_visible"),
        (lambda: MultiHeadAttention(2), 2, "attention_mask", "visible"),
    ],
)
def test_only_a_stored_model_may_pass_a_mask_under_its_old_name(make, inputs, name, old_name):
    x, mask = np.random.default_rng(0).normal(size=(1, 3, 8)), padding_mask(np.array([[4, 3, 0]]))
    layer, symbols = make(), [keras.Input((3, 8)), keras.Input((1, 3), dtype="bool")]
    masked = layer(*[x] * inputs, **{name: mask})
    assert not np.allclose(masked, layer(*[x] * inputs), atol=1e-3)
    stored = keras.Model(symbols, layer(*symbols[:1] * inputs, **{old_name: symbols[1]}))
    assert_allclose(stored([x, np.asarray(mask)]), masked, atol=1e-6)
    with pytest.raises(TypeError, match=old_name):
        layer(*[x] * inputs, **{old_name: mask})
