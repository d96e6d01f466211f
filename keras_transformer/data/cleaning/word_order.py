"""Whether a sentence is whole and in order, by which words follow each other in a sample."""

import random
import re
from collections.abc import Iterator, Sequence

import numpy as np
from more_itertools import chunked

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
_STEPS_A_NAT = 16  # Weights are stored in a byte each.
_WORD, _ENDING, _SHAPE = range(3)
# What is looked at of a word and of the next. The coarser views cover words that were never seen.
_VIEWS = (
    (_WORD, _WORD),
    (_WORD, _ENDING),
    (_ENDING, _WORD),
    (_WORD, _SHAPE),
    (_SHAPE, _WORD),
    (_SHAPE, _SHAPE),
)
_MAX_FRAGMENT_WORDS = 5
_SCRIPTS = "\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"  # Without spaces.
_UNSPACED = re.compile(f"[{_SCRIPTS}]")
# Cuts within words would make shuffled text easier to tell than it really is.
_PIECE = re.compile(rf"[ァ-ー]+|[一-鿿]{{1,2}}|[ぁ-ゖ]{{1,3}}|[{_SCRIPTS}]|[^\s{_SCRIPTS}]+\s*")
_WORDS_A_PIECE = 0.75


class WordOrderModel:
    """A naive Bayes model of bigrams, which tells sentences from their shuffled words."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self._bits = min((4 * sum(map(len, sentences))).bit_length() + 1, _MAX_BITS)
        in_order = self._count(sentences)
        rng = random.Random(0)
        copies = [shuffle_words(sentence, rng) for sentence in sentences for _ in range(_SHUFFLES)]
        shuffled = self._count(copies) / _SHUFFLES
        log_odds = np.log((in_order + _SMOOTHING) / (shuffled + _SMOOTHING))
        self._weights = np.round(log_odds * _STEPS_A_NAT).clip(-127, 127).astype(np.int8)

    def features(self, sentences: Sequence[str]) -> Floats:
        """A row of evidence for each sentence: by view, at its edges and its worst, and length."""
        rows = []
        for firsts, bigrams in _bigrams(sentences):
            weights = self._weights.take(buckets(bigrams, self._bits)) / _STEPS_A_NAT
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
        seen = np.zeros((3, len(shapes) + len(batch) + 1), np.uint64)
        places = np.arange(len(shapes)) + words.sentences + 1
        for view, hashes in enumerate((combine(endings, words.stems), endings, shapes)):
            seen[view, places] = hashes
        bigrams = [
            combine(seen[left, :-1], seen[right, 1:] + np.uint64(number))
            for number, (left, right) in enumerate(_VIEWS)
        ]
        yield np.cumsum(words.counts + 1) - words.counts - 1, np.stack(bigrams)


def cut_fragments(pair: tuple[str, str], rng: random.Random) -> tuple[str, str]:
    """A few words from the same place in both sides."""
    length, place, fragments = rng.randint(1, _MAX_FRAGMENT_WORDS), rng.random(), []
    for words, space in (_cut_into_words(sentence, rng) for sentence in pair):
        start = round(place * max(len(words) - length, 0))
        fragments.append(space.join(words[start : start + length]))
    return fragments[0], fragments[1]


def shuffle_words(sentence: str, rng: random.Random) -> str:
    words, space = _cut_into_words(sentence, rng)
    rng.shuffle(words)
    return space.join(words)


def _cut_into_words(sentence: str, rng: random.Random) -> tuple[list[str], str]:
    """Also what joins them. A script without spaces is cut at random."""
    if sentence.isascii() or 3 * len(_UNSPACED.findall(sentence)) < len(sentence):
        return sentence.split(), " "
    words = [""]
    for piece in _PIECE.findall(sentence):
        if rng.random() < _WORDS_A_PIECE:
            words.append("")
        words[-1] += piece
    return list(filter(None, words)), ""
