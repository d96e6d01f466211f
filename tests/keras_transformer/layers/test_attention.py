import keras
import numpy as np
from numpy.testing import assert_allclose

from keras_transformer.layers import MultiHeadAttention, scaled_dot_product_attention

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype("float32")


def test_attention_is_equation_1():
    queries, keys, values = normal(3, 8), normal(5, 8), normal(5, 2)
    weights = np.exp(queries @ keys.T / np.sqrt(8))
    expected = weights / weights.sum(axis=1, keepdims=True) @ values
    assert_allclose(scaled_dot_product_attention(queries, keys, values), expected, atol=1e-5)


def test_masking_a_key_is_removing_it():
    queries, keys, values = normal(3, 8), normal(5, 8), normal(5, 2)
    masked = scaled_dot_product_attention(queries, keys, values, np.arange(5) < 3)
    assert_allclose(masked, scaled_dot_product_attention(queries, keys[:3], values[:3]), atol=1e-6)


def test_heads_of_any_width_match_keras():
    x, memory = normal(2, 4, 10), normal(2, 6, 10)
    ours = MultiHeadAttention(heads=3, d_k=5, d_v=7)
    theirs = keras.layers.MultiHeadAttention(3, key_dim=5, value_dim=7)
    ours.build(x.shape, memory.shape), theirs.build(x.shape, memory.shape)
    weights = [normal(*weight.shape) / 3 for weight in ours.weights]
    ours.set_weights(weights)
    theirs.set_weights([w.reshape(t.shape) for w, t in zip(weights, theirs.weights, strict=True)])
    expected, _ = theirs(x, memory, return_attention_scores=True)  # JAX's kernel needs d_k = d_v.
    assert_allclose(ours(x, memory), expected, atol=1e-5)
