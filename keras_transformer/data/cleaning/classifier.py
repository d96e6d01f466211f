"""Tells good text from bad with no labels: a sample is the good, and a spoiled copy is the bad.

A model would vouch for whatever it was learned from. So the sample is cut into folds by a hash, and
each text, in the sample or not, is scored by a model that saw nothing of its fold.
"""

import zlib
from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from keras_transformer.data.cleaning.words import Floats, Indices

Text = TypeVar("Text", str, tuple[str, str])

MIN_SAMPLE = 500
_MAX_FOLDS, _TEXTS_FOR_MAX_FOLDS = 5, 3000
_MAX_CALIBRATION_TEXTS = 5000  # Of each fold.
_COST_OF_GOOD = 5.0  # Losing 1% of the good texts is as bad as keeping 5% of the bad ones.
_MIN_GAIN = 0.5
_PLAINLY_BAD = 0.8  # A quantile of the spoiled texts' scores.


class Model(Protocol[Text]):
    def __init__(self, texts: Sequence[Text]) -> None: ...

    def features(self, texts: Sequence[Text]) -> Floats: ...

    @staticmethod
    def spoil(texts: Sequence[Text]) -> list[Text]: ...


class Classifier(Generic[Text]):
    """Takes `MIN_SAMPLE` distinct texts or more. Its scores mean nothing unless `is_reliable`."""

    def __init__(self, model: type[Model[Text]], sample: Sequence[Text]) -> None:
        count = int(np.clip(_MAX_FOLDS * _TEXTS_FOR_MAX_FOLDS // len(sample), 2, _MAX_FOLDS))
        folds = _folds(sample, count)
        self._models: list[Model[Text]] = []
        real, spoiled = [], []
        for fold in range(count):
            self._models.append(model([sample[n] for n in np.flatnonzero(folds != fold)]))
            members = np.flatnonzero(folds == fold)
            held_out = [sample[n] for n in members[:: len(members) // _MAX_CALIBRATION_TEXTS + 1]]
            real.append(self._models[fold].features(held_out))
            spoiled.append(self._models[fold].features(model.spoil(held_out)))
        self._calibrate(np.concatenate(real), np.concatenate(spoiled))

    def scores(self, texts: Sequence[Text]) -> Floats:
        """Below 0 for a bad text."""
        scores, folds = np.zeros(len(texts)), _folds(texts, len(self._models))
        for fold, model in enumerate(self._models):
            if len(members := np.flatnonzero(folds == fold)):
                features = model.features([texts[n] for n in members])
                # A matrix product could round a row differently in another batch.
                scores[members] = sum(map(np.multiply, features.T, self._weights))
        return scores - self._threshold

    def rejects(self, texts: Sequence[Text]) -> NDArray[np.bool_]:
        return self.scores(texts) < 0

    def _calibrate(self, real: Floats, spoiled: Floats) -> None:
        self._weights = _logistic_regression(real, spoiled)
        # Again, without the part of the sample that is plainly bad.
        plausible = real @ self._weights >= np.quantile(spoiled @ self._weights, _PLAINLY_BAD)
        if plausible.any():
            self._weights = _logistic_regression(real[plausible], spoiled)
        caught = np.linspace(0.5, 0.99, 50)
        thresholds = np.quantile(spoiled @ self._weights, caught)
        dropped = np.searchsorted(np.sort(real @ self._weights), thresholds) / len(real)
        # Hardly a good text scores below the median spoiled one, and half of the bad ones do.
        bad_share = min(dropped[0] / caught[0], 0.75)
        lost = ((dropped - bad_share * caught) / (1 - bad_share)).clip(min=0)
        gains = caught - _COST_OF_GOOD * lost
        self._threshold = float(thresholds[gains.argmax()])
        self.is_reliable = bool(gains.max() > _MIN_GAIN)


def _folds(texts: Sequence[Text], count: int) -> Indices:
    keys = (text if isinstance(text, str) else text[0] for text in texts)
    return np.array([zlib.crc32(key.encode(errors="replace")) % count for key in keys], np.intp)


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
