import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from keras_transformer.decoding.beam_search import log_normalizer, top_tokens


@pytest.mark.parametrize(("size", "k"), [(1000, 1), (1000, 8), (128, 70), (101, 4), (6, 6)])
def test_the_top_tokens_are_those_of_a_full_sort(size, k):
    logits = np.random.default_rng(0).normal(size=(5, size)).astype("float32")
    logits[0] = np.sort(logits[0])  # All the best in one block.
    values, ids = top_tokens(logits, k)
    assert_array_equal(ids, np.argsort(-logits)[:, :k])
    assert_array_equal(values, -np.sort(-logits)[:, :k])


def test_the_normalizer_survives_large_logits():
    logits = np.array([[1000, 1000, -1e9], [0, 1, 2]], "float32")
    assert_allclose(log_normalizer(logits)[:, 0], np.logaddexp.reduce(logits, axis=1), rtol=1e-6)
