"""Synthetic noise for a clean corpus, in the kinds of Khayrallah and Koehn (2018).

Mojibake and near-duplicates are added to theirs.
"""

import functools
import random
import re
from collections.abc import Sequence
from typing import NamedTuple

from sacrebleu.tokenizers.tokenizer_ja_mecab import TokenizerJaMecab

# Each has an equal share of the noise, which the kinds within it divide.
CRAWL_NOISE = (
    ("misaligned",),
    ("misordered source", "misordered target"),
    ("wrong source language", "wrong target language"),
    ("untranslated source", "untranslated target"),
    ("short, up to 2 words", "short, 3 to 5 words"),
)
ALL_NOISE = (*CRAWL_NOISE, ("mojibake",), ("near-duplicate",))
CLEAN = "clean"
_HAN = "\u3400-\u9fff"
_KANA = re.compile("[\u3041-\u30fa]")
_CHINESE_WORD = re.compile(rf"[{_HAN}]{{1,2}}|[^\s{_HAN}]+")  # Roughly.
_japanese_tokenizer = functools.cache(TokenizerJaMecab)


class Labelled(NamedTuple):
    source: str
    target: str
    kind: str


def add_noise(
    pairs: Sequence[tuple[str, str]],
    to_spoil: Sequence[tuple[str, str]],
    foreign: Sequence[str],
    families: Sequence[Sequence[str]],
    seed: int,
) -> list[Labelled]:
    """Shuffles `pairs` with a noisy pair for each of `to_spoil`. `foreign` is a third language."""
    rng = random.Random(seed)
    corpus = [Labelled(source, target, CLEAN) for source, target in pairs]
    near_duplicates = []
    for number, pair in enumerate(to_spoil):
        turn, family = divmod(number, len(families))
        kind = families[family][turn % len(families[family])]
        if kind == "near-duplicate":
            near_duplicates.append(Labelled(*_vary(rng.choice(pairs), rng), kind))
            continue
        # A pair of one word cannot be misordered, nor one in ASCII garbled. Another stands in.
        while (spoiled := _spoil(kind, pair, to_spoil, foreign, rng)) == pair:
            pair = rng.choice(to_spoil)
        corpus.append(Labelled(*spoiled, kind))
    rng.shuffle(corpus)
    return corpus + near_duplicates  # Last, since the first of two such pairs is kept.


def offset_targets(pairs: Sequence[tuple[str, str]], lines: int) -> list[Labelled]:
    """A tenth of the sources get the next line's target, in runs of so many lines."""
    return [
        Labelled(source, pairs[(number + 1) % len(pairs)][1], "off by a line")
        if number % (10 * lines) < lines
        else Labelled(source, target, CLEAN)
        for number, (source, target) in enumerate(pairs)
    ]


def _spoil(
    kind: str,
    pair: tuple[str, str],
    others: Sequence[tuple[str, str]],
    foreign: Sequence[str],
    rng: random.Random,
) -> tuple[str, str]:
    source, target = pair
    match kind:
        case "misaligned":
            return source, rng.choice(others)[1]
        case "misordered source":
            return _shuffle_words(source, rng), target
        case "misordered target":
            return source, _shuffle_words(target, rng)
        case "wrong source language":
            return rng.choice(foreign), target
        case "wrong target language":
            return source, rng.choice(foreign)
        case "untranslated source":
            return source, source
        case "untranslated target":
            return target, target
        case "short, up to 2 words":
            return _cut(pair, rng.randint(1, 2), rng)
        case "short, 3 to 5 words":
            return _cut(pair, rng.randint(3, 5), rng)
        case "mojibake":
            encoding = rng.choice(("cp1252", "latin-1"))
            return _misread(source, encoding), _misread(target, encoding)
    raise ValueError(kind)


def _words(sentence: str) -> tuple[list[str], str]:
    """The words, and what joins them."""
    if _KANA.search(sentence):
        return _japanese_tokenizer()(sentence).split(), ""
    if 3 * len(re.findall(f"[{_HAN}]", sentence)) > len(sentence):
        return _CHINESE_WORD.findall(sentence), ""
    return sentence.split(), " "


def _shuffle_words(sentence: str, rng: random.Random) -> str:
    words, space = _words(sentence)
    return space.join(rng.sample(words, len(words)))


def _cut(pair: tuple[str, str], length: int, rng: random.Random) -> tuple[str, str]:
    """From the same place in both sides, so that some are translations, as in a crawl."""
    place, cuts = rng.random(), []
    for words, space in map(_words, pair):
        start = round(place * max(len(words) - length, 0))
        cuts.append(space.join(words[start : start + length]).strip())
    return cuts[0], cuts[1]


def _misread(sentence: str, encoding: str) -> str:
    return sentence.encode().decode(encoding, errors="replace")


def _vary(pair: tuple[str, str], rng: random.Random) -> tuple[str, str]:
    """The same pair as another page might have it."""
    number = rng.randint(1, 99)
    change = rng.choice(
        (
            str.lower,
            str.upper,
            lambda side: side.rstrip(".。") if side.endswith((".", "。")) else f"{side}.",
            lambda side: f"“{side}”",
            lambda side: f"• {side.replace(',', ' ,')}",
            lambda side: f"{number}. {side}",
        )
    )
    return change(pair[0]), change(pair[1])
