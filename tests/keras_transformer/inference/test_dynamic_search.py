import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from keras_transformer.decoding.beam_search import BeamSearch
from keras_transformer.inference.dynamic_search import dynamic_beam_search

SOURCE = np.array([[4, 5, 1, 3], [5, 3, 0, 0], [1, 1, 3, 0]], "int32")


def test_the_dynamic_loop_equals_the_fixed_one(model):
    search, limits = BeamSearch(model, length_penalty=3.0), np.array([11, 2, 6], "int32")
    fixed = search(SOURCE, limits, 3, n_best=2)
    dynamic = tf.function(lambda *inputs: dynamic_beam_search(search, *inputs), autograph=False)(
        SOURCE, limits, tf.constant(3), tf.constant(2)
    )
    assert np.count_nonzero(fixed.ids[:, 0], axis=1).tolist() == [11, 2, 6]
    assert_array_equal(dynamic.ids, fixed.ids)
    assert_allclose(dynamic.scores, fixed.scores, atol=1e-5)
