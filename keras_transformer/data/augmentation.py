"""Teaches a model to carry placeholders over, by hiding aligned words in some training pairs."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from keras_transformer.data.batching import IdPair, Ids
from keras_transformer.text.tokenizer import PLACEHOLDERS, Tokenizer

# How many words of one pair are hidden, drawn evenly.
HIDDEN_WORDS = (1, 1, 1, 2, 2, 3, 4)
MIN_LETTERS = 3

WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
# Only the start of a corpus is counted, so that time and memory do not grow with it.
MAX_COOCCURRENCES = 2_000_000
MIN_PAIRS = 3
MIN_DICE = 0.5


class PlaceholderPairs:
    def __init__(
        self, pairs: Iterable[IdPair], tokenizer: Tokenizer, share: float, max_length: int
    ) -> None:
        """Learns from `pairs` which words belong together."""
        self._sides = tokenizer.source, tokenizer.target
        self._placeholders = tokenizer.stand_ins or PLACEHOLDERS
        self._share = share
        self._max_length = max_length
        self._lexicon = Lexicon(map(self._texts, pairs if share else ()))

    def mix(self, pairs: Iterable[IdPair], rng: np.random.Generator) -> Iterator[IdPair]:
        """Yields each pair once, about `share` of them with placeholders."""
        for pair in pairs:
            yield self._hide(pair, rng) if self._share and rng.random() < self._share else pair

    def _hide(self, pair: IdPair, rng: np.random.Generator) -> IdPair:
        if any(self._sides[0].special_ids.unknown in ids for ids in pair):
            return pair  # Its text cannot be had back from its ids.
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
        marks = [self._placeholders[n] for n in rng.permutation(len(PLACEHOLDERS))[:count]]
        source, target = (
            self._ids(side, _replace(text, [aligned[index][side] for index in chosen], marks))
            for side, text in enumerate(texts)
        )
        return (source, target) if max(len(source), len(target)) <= self._max_length else pair

    def _texts(self, pair: IdPair) -> tuple[str, str]:
        source, target = (
            side.decode(ids.tolist()) for side, ids in zip(self._sides, pair, strict=True)
        )
        return source, target

    def _ids(self, side: int, text: str) -> Ids:
        return np.array(self._sides[side].encode([text])[0], np.int32)


def _replace(text: str, words: Sequence[re.Match[str]], marks: Sequence[str]) -> str:
    for word, mark in sorted(zip(words, marks, strict=True), key=lambda item: -item[0].start()):
        text = text[: word.start()] + mark + text[word.end() :]
    return text


class Lexicon:
    """Which words translate each other: those that are each other's best match by Dice's score."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.frequency: Counter[str] = Counter()  # Of source words.
        target_frequency: Counter[str] = Counter()
        together: Counter[tuple[str, str]] = Counter()
        counted = 0
        for pair in pairs:
            source_words, target_words = (set(WORD.findall(side.lower())) for side in pair)
            counted += max(len(source_words) * len(target_words), 1)
            if counted > MAX_COOCCURRENCES:
                break
            self.frequency.update(source_words)
            target_frequency.update(target_words)
            together.update(itertools.product(source_words, target_words))

        scored = (
            (2 * count / (self.frequency[source] + target_frequency[target]), source, target)
            for (source, target), count in together.items()
            if count >= MIN_PAIRS
        )
        self._translations: dict[str, str] = {}
        taken = set()
        for dice, source, target in sorted(scored, reverse=True):
            if dice >= MIN_DICE and source not in self._translations and target not in taken:
                self._translations[source] = target
                taken.add(target)

    def align(self, source: str, target: str) -> list[tuple[re.Match[str], re.Match[str]]]:
        """Words that occur once a side, and are the same word or each other's translation."""
        unmatched = _single_words(target)
        aligned = []
        for word, match in _single_words(source).items():
            partner = word if word in unmatched else self._translations.get(word)
            if partner in unmatched:
                aligned.append((match, unmatched.pop(partner)))
        return aligned


def _single_words(text: str) -> dict[str, re.Match[str]]:
    matches = [(match[0].lower(), match) for match in WORD.finditer(text)]
    counts = Counter(word for word, _ in matches)
    return {word: match for word, match in matches if counts[word] == 1}
