"""Tells translations from bad pairs without labels, by learning a sample against corrupted copies.

A model would accept whatever it was learned from. So the sample is split into folds by a hash, and
each pair, in the sample or not, is scored by models that saw nothing of its fold.
"""

import random
import zlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np

from keras_transformer.data.cleaning.corruption import Fault, corrupt
from keras_transformer.data.cleaning.word_alignment import WordAlignmentModel
from keras_transformer.data.cleaning.word_order import WordOrderModel, edge_features
from keras_transformer.data.cleaning.words import Floats, Indices

Pairs: TypeAlias = Sequence[tuple[str, str]]

MIN_SAMPLE = 500
_MAX_FOLDS = 5
_FOLD_BUDGET = 15_000  # Folds times pairs. With more folds, each model sees more of the sample.
_MAX_CALIBRATION_PAIRS = 4000  # Of each fold.
_PLAINLY_BAD = 0.8  # A quantile of the corrupted pairs' scores.
_MAX_BAD_SHARE = 0.7

# A threshold maximizes a gain: the share of bad pairs caught, less this times that of good lost.
_FALSE_DROP_COST = 4.0
_MIN_GAIN = 0.5  # A detector that gains less is not used.
_ESTIMATE_COST_FACTOR = 3.0  # So that an estimate of the noise counts few good pairs.
# Good titles, terms and interface strings resemble these faults. So where the sample hardly has
# one, its detector would drop little but good pairs, and the cost is raised.
_AMBIGUOUS_FAULTS = Fault.FRAGMENTS, Fault.SHUFFLED_SOURCE, Fault.SHUFFLED_TARGET
_RARE_SHARE = 0.02  # Below it, the cost rises in inverse proportion to the fault's share.
_MAX_COST_FACTOR = 20.0


class _FeatureModels:
    """All that is learned from the pairs outside one fold."""

    def __init__(self, pairs: Pairs) -> None:
        self._alignment = WordAlignmentModel(pairs)
        self._orders = [WordOrderModel(side) for side in zip(*pairs, strict=True)]

    def features(self, pairs: Pairs) -> Floats:
        sides = zip(self._orders, zip(*pairs, strict=True), strict=True)
        orders = [order.features(side) for order, side in sides]
        return np.hstack([self._alignment.features(pairs), *orders, edge_features(pairs)])


class _Detector(NamedTuple):
    """A linear model of one fault."""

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
        self._models = [
            _FeatureModels(list(compress(sample, folds != fold))) for fold in range(count)
        ]
        real, corrupted = self._held_out_features(sample, folds)
        self._detectors: dict[Fault, _Detector] = {}
        for fault in Fault:
            if fault not in corrupted or (rough and fault is Fault.FRAGMENTS):
                continue
            # Pairs with an earlier fault would count as good ones that this detector loses.
            remaining = real[self._lowest_scores(real) >= 0]
            if detector := _fit_detector(remaining, corrupted[fault], fault, rough):
                self._detectors[fault] = detector

    @property
    def is_reliable(self) -> bool:
        """Whether the sample could be told from its sentences paired at random."""
        return Fault.RANDOM_TARGET in self._detectors

    def scores(self, pairs: Pairs) -> Floats:
        """Below 0 for a bad pair."""
        scores, folds = np.zeros(len(pairs)), _folds(pairs, len(self._models))
        for fold, models in enumerate(self._models):
            if members := list(compress(pairs, folds == fold)):
                scores[folds == fold] = self._lowest_scores(models.features(members))
        return scores

    def _held_out_features(
        self, sample: Pairs, folds: Indices
    ) -> tuple[Floats, dict[Fault, Floats]]:
        """Of real pairs and of their corrupted copies, by the models that did not see them."""
        real, corrupted = [], defaultdict(list)
        for fold, models in enumerate(self._models):
            members = np.flatnonzero(folds == fold).tolist()
            chosen = members[:: len(members) // _MAX_CALIBRATION_PAIRS + 1]
            real.append(models.features([sample[number] for number in chosen]))
            rng = random.Random(0)
            for fault in Fault:
                if copies := corrupt(sample, chosen, fault, rng):
                    corrupted[fault].append(models.features(copies))
        by_fault = {fault: np.concatenate(parts) for fault, parts in corrupted.items()}
        return np.concatenate(real), by_fault

    def _lowest_scores(self, features: Floats) -> Floats:
        scores = [detector.scores(features) for detector in self._detectors.values()]
        return np.asarray(np.min([np.full(len(features), np.inf), *scores], axis=0))


def _folds(pairs: Pairs, count: int) -> Indices:
    hashes = [zlib.crc32(source.encode(errors="replace")) for source, _ in pairs]
    return np.array(hashes, np.intp) % count


def _fit_detector(real: Floats, corrupted: Floats, fault: Fault, rough: bool) -> _Detector | None:
    """None if the fault cannot be told. Some of the real pairs may have it too."""
    weights = _regression_weights(real, corrupted)
    # Again, without the part of the sample that is plainly bad.
    if (plausible := real @ weights >= np.quantile(corrupted @ weights, _PLAINLY_BAD)).any():
        weights = _regression_weights(real[plausible], corrupted)

    # Hardly a good pair scores below the median bad one, or below the lowest quarter if they are
    # alike. So what the lowest threshold drops tells how many of the real pairs have the fault.
    is_ambiguous = fault in _AMBIGUOUS_FAULTS
    caught = np.arange(25 if is_ambiguous else 50, 100) / 100
    thresholds = np.quantile(corrupted @ weights, caught)
    dropped = np.searchsorted(np.sort(real @ weights), thresholds, side="right") / len(real)
    bad_share = min(dropped[0] / caught[0], _MAX_BAD_SHARE)
    lost = ((dropped - bad_share * caught) / (1 - bad_share)).clip(min=0)
    if (caught - _FALSE_DROP_COST * lost).max() <= _MIN_GAIN:
        return None

    cost = _FALSE_DROP_COST * (_ESTIMATE_COST_FACTOR if rough else 1)
    if is_ambiguous:
        cost /= np.clip(bad_share / _RARE_SHARE, 1 / _MAX_COST_FACTOR, 1)
    return _Detector(weights, thresholds[np.argmax(caught - cost * lost)])


def _regression_weights(good: Floats, bad: Floats) -> Floats:
    from sklearn.linear_model import LogisticRegression  # It would slow every command's start.

    features = np.concatenate([good, bad])
    is_good = np.arange(len(features)) < len(good)
    regression = LogisticRegression(solver="newton-cholesky")
    return np.asarray(regression.fit(features - features.mean(axis=0), is_good).coef_[0])
