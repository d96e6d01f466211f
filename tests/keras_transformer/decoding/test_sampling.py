import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose

from keras_transformer.config.architecture import SpecialIds
from keras_transformer.decoding.sampling import Sampling

IDS = SpecialIds()


@pytest.mark.parametrize("temperature", [1.0, 0.5])
def test_even_draws_give_tokens_in_proportion_to_their_probability(model, source, temperature):
    count = 500
    draws = np.tile(np.arange(count, dtype="float32")[:, None] / count, 2)
    extras = np.full(count, temperature, "float32"), draws
    found = Sampling(model)(np.tile(source[:1], (count, 1)), np.full(count, 2), 1, extras=extras)

    logits = np.array(model((source[:1], np.array([[IDS.start]]))))[0, 0] / temperature
    logits[[IDS.pad, IDS.start, IDS.end]] = -np.inf
    shares = np.bincount(np.asarray(found.ids)[:, 0, 0], minlength=len(logits)) / count
    assert_allclose(shares, ops.softmax(logits), atol=2 / count)
    assert not shares[[IDS.pad, IDS.start, IDS.end]].any()
