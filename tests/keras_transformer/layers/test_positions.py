import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_transformer.layers import LearnedPositions, SinusoidalPositions


def encodings(layer, length, d_model, start=0):
    return np.asarray(layer(np.zeros((1, length, d_model), "float32"), start=start))[0]


@pytest.mark.parametrize("d_model", [8, 7])
def test_sinusoids_follow_the_formula(d_model):
    table = encodings(SinusoidalPositions(), 30, d_model)
    for (position, dimension), value in np.ndenumerate(table):
        i, odd = divmod(dimension, 2)
        wave = math.cos if odd else math.sin
        assert value == pytest.approx(wave(position / 10000 ** (2 * i / d_model)), abs=1e-5)


@pytest.mark.parametrize("k", [1, 7, 40])
def test_an_offset_is_one_linear_map_at_every_position(k):
    table = encodings(SinusoidalPositions(), 200, 16)
    rotations = np.zeros((16, 16))
    for i in range(0, 16, 2):
        angle = k / 10000 ** (i / 16)
        cos, sin = math.cos(angle), math.sin(angle)
        rotations[i : i + 2, i : i + 2] = [[cos, -sin], [sin, cos]]
    assert_allclose(table[:-k] @ rotations, table[k:], atol=1e-4)


@pytest.mark.parametrize("make", [SinusoidalPositions, lambda: LearnedPositions(10)])
def test_start_shifts_the_positions(make):
    layer = make()
    assert_allclose(encodings(layer, 3, 8, start=4), encodings(layer, 7, 8)[4:], atol=1e-6)
