"""Teaches a model to carry placeholders over, by hiding aligned words in some training pairs."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from sentencepiece import SentencePieceProcessor

from keras_transformer.data.batching import IdPair, Ids
from keras_transformer.data.lexicon import Lexicon
from keras_transformer.special_ids import END
from keras_transformer.text.placeholders import PLACEHOLDERS

# How many words of one pair are hidden, drawn evenly.
HIDDEN_WORDS = (1, 1, 1, 2, 2, 3, 4)
MIN_LETTERS = 3


class PlaceholderPairs:
    def __init__(
        self, pairs: Iterable[IdPair], pieces: SentencePieceProcessor, share: float, max_length: int
    ) -> None:
        """Learns from `pairs` which words belong together."""
        self._pieces = pieces
        self._share = share
        self._max_length = max_length
        self._lexicon = Lexicon(map(self._texts, pairs if share else ()))

    def mix(self, pairs: Iterable[IdPair], rng: np.random.Generator) -> Iterator[IdPair]:
        """Yields each pair once, about `share` of them with placeholders."""
        for pair in pairs:
            yield self._hide(pair, rng) if self._share and rng.random() < self._share else pair

    def _hide(self, pair: IdPair, rng: np.random.Generator) -> IdPair:
        texts = self._texts(pair)
        aligned = [
            words
            for words in self._lexicon.align(*texts)
            if len(words[0][0].encode()) >= MIN_LETTERS or words[0][0].isdigit()
        ]
        if not aligned:
            return pair
        # Rare words are mostly names, numbers and nouns, as is what placeholders will stand for.
        weights = np.array([1 / (1 + self._lexicon.frequency[w[0].lower()]) for w, _ in aligned])
        count = min(int(rng.choice(HIDDEN_WORDS)), len(aligned))
        chosen = rng.choice(len(aligned), count, replace=False, p=weights / weights.sum())
        marks = [PLACEHOLDERS[number] for number in rng.permutation(len(PLACEHOLDERS))[:count]]
        source, target = (
            self._ids(_replace(text, [aligned[index][side] for index in chosen], marks))
            for side, text in enumerate(texts)
        )
        return (source, target) if max(len(source), len(target)) <= self._max_length else pair

    def _texts(self, pair: IdPair) -> tuple[str, str]:
        source, target = (self._pieces.decode(ids.tolist()) for ids in pair)
        return source, target

    def _ids(self, text: str) -> Ids:
        return np.array([*self._pieces.encode(text), END], np.int32)


def _replace(text: str, words: Sequence[re.Match[str]], marks: Sequence[str]) -> str:
    for word, mark in sorted(zip(words, marks, strict=True), key=lambda item: -item[0].start()):
        text = text[: word.start()] + mark + text[word.end() :]
    return text
