"""Makes bad pairs out of good ones, for the classifier to learn from."""

import enum
import random
import re
from collections.abc import Sequence

_MAX_FRAGMENT_WORDS = 5
_SCRIPTS = "\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"  # Without spaces.
_UNSPACED = re.compile(f"[{_SCRIPTS}]")
# Cuts within words would make shuffled text easier to tell than it really is.
_PIECE = re.compile(rf"[ァ-ー]+|[一-鿿]{{1,2}}|[ぁ-ゖ]{{1,3}}|[{_SCRIPTS}]|[^\s{_SCRIPTS}]+\s*")
_NEW_WORD_CHANCE = 0.75  # That such a piece starts a word, and does not continue one.


class Fault(enum.Enum):
    """In the order in which the classifier learns them."""

    FRAGMENTS = enum.auto()
    PREVIOUS_TARGET = enum.auto()
    RANDOM_TARGET = enum.auto()
    SHUFFLED_SOURCE = enum.auto()
    SHUFFLED_TARGET = enum.auto()


def corrupt(
    sample: Sequence[tuple[str, str]], chosen: Sequence[int], fault: Fault, rng: random.Random
) -> list[tuple[str, str]]:
    """The chosen pairs with that fault, except those that it does not change."""
    pairs = [sample[number] for number in chosen]
    match fault:
        case Fault.FRAGMENTS:
            copies = [_cut_fragments(pair, rng) for pair in pairs]
        case Fault.PREVIOUS_TARGET:
            copies = [(sample[number][0], sample[number - 1][1]) for number in chosen]
        case Fault.RANDOM_TARGET:
            others = rng.sample(pairs, len(pairs))
            copies = [(pair[0], other[1]) for pair, other in zip(pairs, others, strict=True)]
        case Fault.SHUFFLED_SOURCE:
            copies = [(shuffle_words(source, rng), target) for source, target in pairs]
        case Fault.SHUFFLED_TARGET:
            copies = [(source, shuffle_words(target, rng)) for source, target in pairs]
    return [copy for copy, pair in zip(copies, pairs, strict=True) if copy != pair]


def _cut_fragments(pair: tuple[str, str], rng: random.Random) -> tuple[str, str]:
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
    """The words, and what joins them. A script without spaces is cut at random."""
    if sentence.isascii() or 3 * len(_UNSPACED.findall(sentence)) < len(sentence):
        return sentence.split(), " "
    words = [""]
    for piece in _PIECE.findall(sentence):
        if rng.random() < _NEW_WORD_CHANCE:
            words.append("")
        words[-1] += piece
    return list(filter(None, words)), ""
