"""Whether a sentence is whole and in order, by which words follow each other in a sample."""

import random
from collections.abc import Iterator, Sequence

import numpy as np
from more_itertools import chunked

from keras_transformer.data.cleaning.corruption import shuffle_words
from keras_transformer.data.cleaning.words import (
    BATCH_SENTENCES,
    SYMBOL,
    Floats,
    Hashes,
    Indices,
    buckets,
    combine,
    split_words,
)

_MAX_BITS = 20
_SHUFFLES = 2
_SMOOTHING = 1.0
_WEIGHT_SCALE = 16  # Log odds are multiplied by this, and stored in a byte each.
_WORD, _ENDING, _SHAPE = range(3)
# A bigram is counted in each of these views of its two words. A shape is a word's script, case and
# spacing. Endings and shapes cover words that were never seen.
_VIEWS = (
    (_WORD, _WORD),
    (_WORD, _ENDING),
    (_ENDING, _WORD),
    (_WORD, _SHAPE),
    (_SHAPE, _WORD),
    (_SHAPE, _SHAPE),
)


class WordOrderModel:
    """A naive Bayes model of bigrams, which tells sentences from their shuffled words."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self._bits = min((4 * sum(map(len, sentences))).bit_length() + 1, _MAX_BITS)
        in_order = self._count(sentences)
        rng = random.Random(0)
        copies = [shuffle_words(sentence, rng) for sentence in sentences for _ in range(_SHUFFLES)]
        shuffled = self._count(copies) / _SHUFFLES
        log_odds = np.log((in_order + _SMOOTHING) / (shuffled + _SMOOTHING))
        self._weights = np.round(log_odds * _WEIGHT_SCALE).clip(-127, 127).astype(np.int8)

    def features(self, sentences: Sequence[str]) -> Floats:
        """For each sentence: log odds by view, its first, last and worst bigram, and its length."""
        rows = []
        for firsts, bigrams in _bigrams(sentences):
            weights = self._weights.take(buckets(bigrams, self._bits)) / _WEIGHT_SCALE
            lengths = np.diff(firsts, append=weights.shape[1])
            scale, totals = np.sqrt(lengths), weights.sum(axis=0)
            parts = np.concatenate([weights.clip(min=0), weights.clip(max=0)])
            sums = np.add.reduceat(parts, firsts, axis=1) / scale
            edges = totals[firsts], totals[firsts + lengths - 1]
            worst = np.minimum.reduceat(totals, firsts)
            rows.append(np.vstack([sums, *edges, worst, scale, 1 / scale]).T)
        return np.concatenate(rows)

    def _count(self, sentences: Sequence[str]) -> Floats:
        counts = np.zeros(2**self._bits)
        for _, bigrams in _bigrams(sentences):
            np.add.at(counts, buckets(bigrams, self._bits).ravel(), 1.0)
        return counts


def _bigrams(sentences: Sequence[str]) -> Iterator[tuple[Indices, Hashes]]:
    """By batch: where each sentence's bigrams start, and their hashes as (views, bigrams).

    A sentence's first and last word each make a bigram with its edge.
    """
    for batch in chunked(sentences, BATCH_SENTENCES):
        words = split_words(batch)
        shapes = np.where(words.kinds == SYMBOL, words.stems, words.kinds)
        shapes = combine(shapes, (2 * words.capitalized + words.spaced).astype(np.uint64))
        endings = combine(shapes, words.endings)
        by_view = np.zeros((3, len(shapes) + len(batch) + 1), np.uint64)
        places = np.arange(len(shapes)) + words.sentences + 1
        for view, hashes in enumerate((combine(endings, words.stems), endings, shapes)):
            by_view[view, places] = hashes
        bigrams = [
            combine(by_view[left, :-1], by_view[right, 1:] + np.uint64(number))
            for number, (left, right) in enumerate(_VIEWS)
        ]
        yield np.cumsum(words.counts + 1) - words.counts - 1, np.stack(bigrams)


def edge_features(pairs: Sequence[tuple[str, str]]) -> Floats:
    """Whether the sides start and end alike, which is the best sign of order in a short pair."""
    return np.array([_compare_edges(source, target) for source, target in pairs], float)


def _compare_edges(source: str, target: str) -> list[bool]:
    source_first, target_first = source[:1], target[:1]
    features = [
        source_first.isupper() and not target_first.isupper(),
        target_first.isupper() and not source_first.isupper(),
    ]
    for one, other in ((source_first, target_first), (source[-1:], target[-1:])):
        features += [
            one.isalnum() and not other.isalnum(),
            other.isalnum() and not one.isalnum(),
            one == other and not one.isalpha(),
        ]
    return features
