"""Data augmentation: placeholders, glossary terms, case changes, typos and single words."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from keras_transformer.config.settings import AugmentSettings
from keras_transformer.data.batching import IdPair, Ids
from keras_transformer.text.tokenizer import PLACEHOLDERS, Tokenizer

Texts = tuple[str, str]
AlignedWords = tuple[
    re.Match[str], re.Match[str]
]  # A source word, and its translation in the target.

# How many words of a pair become placeholders. One entry is drawn uniformly.
PLACEHOLDER_COUNTS = (1, 1, 1, 2, 2, 3, 4)
MIN_LETTERS = 3

WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_INSIDE_WORD = re.compile(r"(?<=[^\W\d_]{2})(?=[^\W\d_]{2})")
# The lexicon counts only the start of a corpus, so that time and memory stay bounded.
MAX_COOCCURRENCES = 2_000_000
MIN_PAIRS = 3
MIN_DICE = 0.5


class Augmenter:
    def __init__(
        self,
        pairs: Iterable[IdPair],
        tokenizer: Tokenizer,
        placeholder_share: float,
        max_length: int,
        shares: AugmentSettings = AugmentSettings(),  # noqa: B008 (it is immutable)
    ) -> None:
        """Learns a word lexicon from `pairs`, if any augmentation needs word alignments."""
        self._sides = tokenizer.source, tokenizer.target
        self._placeholders = tokenizer.stand_ins or PLACEHOLDERS
        self._max_length = max_length
        changes = {
            self._with_placeholders: placeholder_share,
            _in_upper_case: shares.upper_case,
            _in_title_case: shares.title_case,
            _with_typo: shares.typos,
            self._single_word: shares.single_words,
            self._with_terms: shares.terms,
        }
        self._changes, self._bounds = list(changes), list(itertools.accumulate(changes.values()))
        needs_lexicon = placeholder_share or shares.single_words or shares.terms
        self._lexicon = Lexicon(map(self._decode_pair, pairs if needs_lexicon else ()))

    def apply(self, pairs: Iterable[IdPair], rng: np.random.Generator) -> Iterator[IdPair]:
        """Yields each pair once, augmented or unchanged."""
        total, unknown = self._bounds[-1], self._sides[0].special_ids.unknown
        for pair in pairs:
            draw = rng.random() if total else 1.0
            # A pair with an unknown piece cannot be decoded back to its text.
            if draw >= total or any(unknown in ids for ids in pair):
                yield pair
                continue
            texts = self._changes[bisect.bisect(self._bounds, draw)](self._decode_pair(pair), rng)
            changed = (
                (self._encode_side(0, texts[0]), self._encode_side(1, texts[1])) if texts else pair
            )
            fits = all(len(ids) <= self._max_length and unknown not in ids for ids in changed)
            yield changed if fits else pair

    def _with_placeholders(self, texts: Texts, rng: np.random.Generator) -> Texts | None:
        if not (chosen := self._choose_words(texts, PLACEHOLDER_COUNTS, rng)):
            return None
        marks = [self._placeholders[n] for n in rng.permutation(len(PLACEHOLDERS))[: len(chosen)]]
        in_source, in_target = zip(*chosen, strict=True)
        return _replace(texts[0], in_source, marks), _replace(texts[1], in_target, marks)

    def _with_terms(self, texts: Texts, rng: np.random.Generator) -> Texts | None:
        if not (chosen := self._choose_words(texts, (1, 1, 2), rng)):
            return None
        in_source, in_target = zip(*chosen, strict=True)
        return _replace(texts[0], in_source, [word[0] for word in in_target]), texts[1]

    def _single_word(self, texts: Texts, rng: np.random.Generator) -> Texts | None:
        if not (chosen := self._choose_words(texts, (1,), rng)):
            return None
        source, target = (word[0] for word in chosen[0])
        return (_capitalize(source), _capitalize(target)) if rng.integers(2) else (source, target)

    def _choose_words(
        self, texts: Texts, counts: Sequence[int], rng: np.random.Generator
    ) -> list[AlignedWords]:
        aligned = [
            words
            for words in self._lexicon.align(*texts)
            if len(words[0][0].encode()) >= MIN_LETTERS or words[0][0].isdigit()
        ]
        if not aligned:
            return []
        # Prefers rare words, which resemble masked spans and terms: names, numbers and nouns.
        weights = np.array([1 / (1 + self._lexicon.frequency[w[0].lower()]) for w, _ in aligned])
        count = min(int(rng.choice(counts)), len(aligned))
        chosen = rng.choice(len(aligned), count, replace=False, p=weights / weights.sum())
        return [aligned[index] for index in chosen]

    def _decode_pair(self, pair: IdPair) -> Texts:
        source, target = (
            side.decode(ids.tolist()) for side, ids in zip(self._sides, pair, strict=True)
        )
        return source, target

    def _encode_side(self, side: int, text: str) -> Ids:
        return np.array(self._sides[side].encode([text])[0], np.int32)


def _in_upper_case(texts: Texts, _: np.random.Generator) -> Texts | None:
    return texts[0].upper(), texts[1].upper()


def _in_title_case(texts: Texts, _: np.random.Generator) -> Texts | None:
    return " ".join(map(_capitalize, texts[0].split(" "))), texts[1]


def _with_typo(texts: Texts, rng: np.random.Generator) -> Texts | None:
    """Drops, doubles or swaps a letter inside a source word. Typists seldom miss the first one."""
    source, target = texts
    if not (places := [found.start() for found in _INSIDE_WORD.finditer(source)]):
        return None
    at = places[rng.integers(len(places))]
    one, other = source[at], source[at + 1]
    typed = (other, one + one + other, other + one)[rng.integers(3)]
    return source[:at] + typed + source[at + 2 :], target


def _capitalize(word: str) -> str:
    return word[:1].upper() + word[1:]


def _replace(text: str, words: Sequence[re.Match[str]], marks: Sequence[str]) -> str:
    for word, mark in sorted(zip(words, marks, strict=True), key=lambda item: -item[0].start()):
        text = text[: word.start()] + mark + text[word.end() :]
    return text


class Lexicon:
    """A one-to-one word lexicon, matched greedily by Dice's coefficient."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.frequency: Counter[str] = Counter()  # Of source words.
        target_frequency: Counter[str] = Counter()
        cooccurrences: Counter[tuple[str, str]] = Counter()
        counted = 0
        for pair in pairs:
            source_words, target_words = (set(WORD.findall(side.lower())) for side in pair)
            counted += max(len(source_words) * len(target_words), 1)
            if counted > MAX_COOCCURRENCES:
                break
            self.frequency.update(source_words)
            target_frequency.update(target_words)
            cooccurrences.update(itertools.product(source_words, target_words))

        scored = (
            (2 * count / (self.frequency[source] + target_frequency[target]), source, target)
            for (source, target), count in cooccurrences.items()
            if count >= MIN_PAIRS
        )
        self._translations: dict[str, str] = {}
        taken = set()
        for dice, source, target in sorted(scored, reverse=True):
            if dice >= MIN_DICE and source not in self._translations and target not in taken:
                self._translations[source] = target
                taken.add(target)

    def align(self, source: str, target: str) -> list[AlignedWords]:
        """Pairs the words that occur once on each side, and are identical or in the lexicon."""
        unmatched = _unique_words(target)
        aligned = []
        for word, match in _unique_words(source).items():
            partner = word if word in unmatched else self._translations.get(word)
            if partner in unmatched:
                aligned.append((match, unmatched.pop(partner)))
        return aligned


def _unique_words(text: str) -> dict[str, re.Match[str]]:
    matches = [(match[0].lower(), match) for match in WORD.finditer(text)]
    counts = Counter(word for word, _ in matches)
    return {word: match for word, match in matches if counts[word] == 1}
