import itertools

import numpy as np
import pytest
from keras import ops

from keras_transformer.config.architecture import SpecialIds
from keras_transformer.decoding.beam_search import BeamSearch

IDS = SpecialIds()
WORDS = [1, 4, 5]
SOURCE = np.array([[4, 5, 1, 3], [5, 3, 0, 0], [1, 1, 3, 0]], "int32")


def exhaustive_search(model, source, limit, alpha):
    scored = []
    for length in range(1, limit):
        words = np.array(list(itertools.product(WORDS, repeat=length)), "int32")
        shifted, labels = (
            np.insert(words, 0, IDS.start, axis=1),
            np.insert(words, length, IDS.end, axis=1),
        )
        logits = model((np.tile(source, (len(words), 1)), shifted))
        chosen = np.take_along_axis(np.asarray(ops.log_softmax(logits)), labels[..., None], -1)
        scores = chosen.sum(axis=(1, 2)) / ((5 + length + 1) / 6) ** alpha
        scored += zip(scores, labels.tolist(), strict=True)
    return sorted(scored, reverse=True)


def unpadded(ids):
    return [int(token) for token in ids if token != IDS.pad]


@pytest.mark.parametrize(("alpha", "n_best"), [(0.0, 1), (0.6, 5), (4.0, 1)])
def test_a_wide_beam_finds_what_exhaustive_search_finds(make_model, alpha, n_best):
    model, limits = make_model(vocabulary_size=6), np.array([5, 4, 5])
    best = BeamSearch(model, alpha)(SOURCE, limits, beam_size=120, n_best=n_best)
    for row, limit in enumerate(limits):
        scores, ids = zip(
            *exhaustive_search(model, SOURCE[row], limit, alpha)[:n_best], strict=True
        )
        assert tuple(map(unpadded, best.ids[row])) == ids
        assert np.asarray(best.scores[row]) == pytest.approx(scores, abs=1e-4)


def test_the_length_penalty_favours_longer_translations(make_model):
    model, limits = make_model(vocabulary_size=6), np.full(3, 5)
    short, long = (BeamSearch(model, alpha)(SOURCE, limits, 8).ids for alpha in (0.0, 8.0))
    assert np.count_nonzero(short) < np.count_nonzero(long)


def test_a_beam_of_one_is_greedy(model, source):
    best = BeamSearch(model)(source, np.full(2, 6), beam_size=1)
    for row in range(2):
        ids = [IDS.start]
        while ids[-1] != IDS.end:
            logits = np.array(model((source[row : row + 1], np.array([ids]))))[0, -1]
            logits[[IDS.pad, IDS.start] + [IDS.end] * (len(ids) == 1)] = -np.inf
            ids.append(IDS.end if len(ids) == 6 else int(logits.argmax()))
        assert unpadded(best.ids[row, 0]) == ids[1:]


def test_a_translation_is_not_empty_even_when_the_model_wants_it_to_be(model, source):
    model.decoder.layers[-1].after_feed_forward.norm.beta.assign(
        50 * model.embedding.table[IDS.end]
    )
    assert np.all(np.argmax(model((source, np.full((2, 1), IDS.start))), axis=-1) == IDS.end)
    best = BeamSearch(model)(source, np.full(2, 6), beam_size=3)
    assert [len(unpadded(ids)) for ids in best.ids[:, 0]] == [2, 2]
