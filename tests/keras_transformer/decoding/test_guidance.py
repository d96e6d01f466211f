import keras
import numpy as np
import pytest

from keras_transformer.decoding.beam_search import BeamSearch
from keras_transformer.decoding.guidance import TOLERANCE, Guide, guided_logits

MATCH, SURPRISALS = [5, 6, 5, 7, 3, 0], [2.0, 3.0, 1.0, 50.0, 4.0, 0.0]


@pytest.mark.parametrize(
    ("written", "rewards"),
    [
        ([], {5: 2 + TOLERANCE}),
        ([5], {6: 3 + TOLERANCE, 7: 9.0}),  # Both follow a 5, and the second is capped.
        ([5, 6], {5: 1 + TOLERANCE}),
        ([5, 6, 5], {7: 9.0}),  # The match has only one 6.
        ([5, 6, 5, 7], {}),  # Ending is left to the model.
        ([9], {}),
    ],
)
def test_only_what_continues_the_match_is_rewarded(model, source, written, rewards):
    special = model.config.special_ids
    state = BeamSearch(model).start(source[:1], np.array([9]), 1, 1, capacity=6)
    ids = np.array([[written + [special.pad] * (6 - len(written))]], "int32")
    state = state._replace(ids=ids, last_ids=np.array([[[special.start, *written][-1]]], "int32"))
    logits = np.full((1, 20), -9, "float32")
    logits[0, 10] = np.log(1 - 19 * np.exp(-9))
    guide = Guide(*map(keras.ops.array, (np.int32([MATCH]), np.float32([SURPRISALS]))))
    gains = np.array(guided_logits(keras.ops.array(logits), state, guide, special)) - logits
    assert list(gains[0]) == pytest.approx([rewards.get(n, 0) for n in range(20)], abs=1e-4)
