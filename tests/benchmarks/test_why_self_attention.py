import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.why_self_attention import layer_types, measurements
from benchmarks.why_self_attention.layer_types import LAYER_TYPES, NEIGHBOURS


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("self-attention", 1),
        ("restricted self-attention", 3),
        ("recurrent", 1),
        ("convolutional", 4),
    ],
)
def test_the_path_across_48_positions_is_table_1s(name, layers):
    keras.utils.set_random_seed(1)
    kind = LAYER_TYPES[name]
    assert measurements.path(kind, 48).layers == kind.layers_to_span(48) == layers


def test_attention_in_blocks_is_attention_under_a_band_mask(monkeypatch):
    attention = layer_types._attention(8)
    monkeypatch.setattr(layer_types, "_attention", lambda width: attention)
    x = keras.random.normal((2, 48, 8), seed=1)
    distance = np.arange(48)[:, None] - np.arange(48)
    masked = attention(x, x, attention_mask=((distance >= 0) & (distance <= NEIGHBOURS))[None])
    assert_allclose(LAYER_TYPES["restricted self-attention"].make(8, 0)(x), masked, atol=1e-5)


def test_only_unscaled_scores_lose_their_gradient_as_keys_widen():
    keras.utils.set_random_seed(1)
    (scaled_narrow, scaled_wide), (plain_narrow, plain_wide) = (
        [measurements.softmax_gradients(d_k, scaled, queries=300) for d_k in (16, 1024)]
        for scaled in (True, False)
    )
    assert scaled_wide == pytest.approx(scaled_narrow, rel=0.1)
    assert plain_wide < plain_narrow / 100
