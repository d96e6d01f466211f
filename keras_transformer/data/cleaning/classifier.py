"""Tells translations from bad pairs with no labels: a sample is the good, spoiled copies the bad.

A model would vouch for whatever it was learned from. So the sample is cut into folds by a hash, and
each pair, in the sample or not, is scored by models that saw nothing of its fold.
"""

import random
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from keras_transformer.data.cleaning.alignment import AlignmentModel
from keras_transformer.data.cleaning.word_order import WordOrderModel, cut_fragments, shuffle_words
from keras_transformer.data.cleaning.words import Floats, Indices

Pairs: TypeAlias = Sequence[tuple[str, str]]

MIN_SAMPLE = 500
# For each fault, the percent of its pairs that must go to make up for 1% of the good pairs.
# Fragments do little harm, and look much like the titles and terms of a good corpus.
_COSTS = {
    "fragments": 8.0,
    "neighbouring sides": 4.0,
    "unrelated sides": 4.0,
    "shuffled source": 4.0,
    "shuffled target": 4.0,
}
_MAX_FOLDS = 5
_FOLD_BUDGET = 15_000  # Folds times pairs. With more folds, each model sees more of the sample.
_MAX_CALIBRATION_PAIRS = 4000  # Of each fold.
_MIN_GAIN = 0.5  # At those costs. A boundary that gains less is not used.
_ROUGH_CAUTION = 3  # Times the costs, so that an estimate of the noise counts few good pairs.
_MAX_BAD_SHARE = 0.7
_PLAINLY_BAD = 0.8  # A quantile of the spoiled pairs' scores.


class _Models:
    def __init__(self, pairs: Pairs) -> None:
        self._alignment = AlignmentModel(pairs)
        self._orders = [WordOrderModel(side) for side in zip(*pairs, strict=True)]

    def features(self, pairs: Pairs) -> Floats:
        sides = zip(self._orders, zip(*pairs, strict=True), strict=True)
        orders = [order.features(side) for order, side in sides]
        return np.hstack([self._alignment.features(pairs), *orders])


class _Boundary(NamedTuple):
    """Between good pairs and those with one fault."""

    weights: Floats
    threshold: float

    def scores(self, features: Floats) -> Floats:
        # A matrix product could round a row differently in another batch.
        return np.asarray(sum(map(np.multiply, features.T, self.weights)) - self.threshold)


class PairClassifier:
    """Learns from at least `MIN_SAMPLE` pairs with distinct sources. See `Filters.learn`."""

    def __init__(self, sample: Pairs, rough: bool = False) -> None:
        count = 2 if rough else int(np.clip(_FOLD_BUDGET // len(sample), 2, _MAX_FOLDS))
        folds = _folds(sample, count)
        self._models: list[_Models] = []
        features = []
        for fold in range(count):
            self._models.append(_Models([sample[n] for n in np.flatnonzero(folds != fold)]))
            members = np.flatnonzero(folds == fold)
            held_out = members[:: len(members) // _MAX_CALIBRATION_PAIRS + 1]
            features.append(map(self._models[fold].features, _real_and_spoiled(sample, held_out)))
        real, *spoiled = map(np.concatenate, zip(*features, strict=True))
        self._boundaries: dict[str, _Boundary] = {}
        caution = _ROUGH_CAUTION if rough else 1
        for (fault, cost), faulty in zip(_COSTS.items(), spoiled, strict=True):
            if rough and fault == "fragments":
                continue
            # Pairs with an earlier fault would count as good ones that this boundary loses.
            if boundary := _find_boundary(real[self._lowest(real) >= 0], faulty, cost, caution):
                self._boundaries[fault] = boundary

    @property
    def is_reliable(self) -> bool:
        """Whether the sample could be told from its sentences paired at random."""
        return "unrelated sides" in self._boundaries

    def scores(self, pairs: Pairs) -> Floats:
        """Below 0 for a bad pair."""
        scores, folds = np.zeros(len(pairs)), _folds(pairs, len(self._models))
        for fold, models in enumerate(self._models):
            if len(members := np.flatnonzero(folds == fold)):
                scores[members] = self._lowest(models.features([pairs[n] for n in members]))
        return scores

    def _lowest(self, features: Floats) -> Floats:
        scores = [boundary.scores(features) for boundary in self._boundaries.values()]
        return np.asarray(np.min([np.full(len(features), np.inf), *scores], axis=0))


def _real_and_spoiled(sample: Pairs, chosen: Indices) -> Iterator[Pairs]:
    """The chosen pairs, and then a copy of them for each fault in `_COSTS`."""
    rng, pairs = random.Random(0), [sample[number] for number in chosen]
    yield pairs
    yield [cut_fragments(pair, rng) for pair in pairs]
    yield [(sample[number][0], sample[number - 1][1]) for number in chosen]
    mixed = rng.sample(pairs, len(pairs))
    yield [(source, mixed[number - 1][1]) for number, (source, _) in enumerate(mixed)]
    yield [(shuffle_words(source, rng), target) for source, target in pairs]
    yield [(source, shuffle_words(target, rng)) for source, target in pairs]


def _find_boundary(real: Floats, spoiled: Floats, cost: float, caution: float) -> _Boundary | None:
    """The best threshold, allowing that some of the real pairs have the fault too."""
    weights = _logistic_regression(real, spoiled)
    # Again, without the part of the sample that is plainly bad.
    if (plausible := real @ weights >= np.quantile(spoiled @ weights, _PLAINLY_BAD)).any():
        weights = _logistic_regression(real[plausible], spoiled)
    caught = np.linspace(0.5, 0.99, 50)
    thresholds = np.quantile(spoiled @ weights, caught)
    dropped = np.searchsorted(np.sort(real @ weights), thresholds, side="right") / len(real)
    # Hardly a good pair scores below the median spoiled one, and half of the bad ones do.
    bad_share = min(dropped[0] / caught[0], _MAX_BAD_SHARE)
    lost = ((dropped - bad_share * caught) / (1 - bad_share)).clip(min=0)
    if (caught - cost * lost).max() <= _MIN_GAIN:
        return None
    return _Boundary(weights, thresholds[np.argmax(caught - caution * cost * lost)])


def _folds(pairs: Pairs, count: int) -> Indices:
    hashes = [zlib.crc32(source.encode(errors="replace")) for source, _ in pairs]
    return np.array(hashes, np.intp) % count


def _logistic_regression(good: Floats, bad: Floats) -> Floats:
    """A weight for each column, by Newton's method, with an L2 penalty."""
    rows = np.concatenate([good, bad])
    rows = np.column_stack([rows - rows.mean(axis=0), np.ones(len(rows))])
    labels, weights = np.arange(len(rows)) < len(good), np.zeros(rows.shape[1])
    for _ in range(10):
        predicted = (1 + np.tanh(rows @ weights / 2)) / 2
        curvature = (rows.T * predicted * (1 - predicted)) @ rows + np.eye(len(weights))
        weights += np.linalg.solve(curvature, rows.T @ (labels - predicted) - weights)
    return weights[:-1]
