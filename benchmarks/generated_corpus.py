"""A synthetic corpus of any size, with invented words at the lengths and frequencies of news."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WORDS = 1_000_000  # Of each language.
# The suffixes name no language, since invented words would not pass for one.
LETTERS = {"src": "etaoinshrdlcumwfgypbvk", "tgt": "enisratdhulcgmobwfkzüäöß"}
MEDIAN_WORDS = 22
VALIDATION_PAIRS = 3000
FLAWED_SHARE = 0.01  # For each of: a duplicate, a copy, and an empty target.
_CHUNK = 50_000


def write_generated_corpus(folder: Path, pairs: int) -> None:
    rng = np.random.default_rng(0)
    english, german = (_invent_words(letters, rng) for letters in LETTERS.values())
    zipf = np.cumsum(1 / (np.arange(WORDS) + 2.7) ** 1.1)
    folder.mkdir(parents=True)
    for split, count in (("val", VALIDATION_PAIRS), ("train", pairs)):
        with (
            (folder / f"{split}.src").open("w", encoding="utf-8") as sources,
            (folder / f"{split}.tgt").open("w", encoding="utf-8") as targets,
        ):
            for start in range(0, count, _CHUNK):
                size = min(_CHUNK, count - start)
                lengths = rng.lognormal(np.log(MEDIAN_WORDS), 0.5, size).clip(1, 100).astype(int)
                ranks = np.searchsorted(zipf, rng.random(lengths.sum()) * zipf[-1])
                source, target = (_sentences(words[ranks], lengths) for words in (english, german))
                if split == "train":
                    _spoil(source, target, rng)
                sources.writelines(source)
                targets.writelines(target)


def _invent_words(letters: str, rng: np.random.Generator) -> NDArray[np.object_]:
    """The commoner, the shorter."""
    lengths = 1 + rng.poisson(0.65 * np.log(np.arange(WORDS) + 3))
    weights = 1 / (np.arange(len(letters)) + 3)
    text = "".join(rng.choice(list(letters), lengths.sum(), p=weights / weights.sum()).tolist())
    ends = np.cumsum(lengths).tolist()
    return np.array([text[a:b] for a, b in zip([0, *ends], ends, strict=False)], object)


def _sentences(words: NDArray[np.object_], lengths: NDArray[np.int_]) -> list[str]:
    flat, ends = words.tolist(), np.cumsum(lengths).tolist()
    spans = zip([0, *ends], ends, strict=False)
    return [f"{' '.join(flat[a:b]).capitalize()}.\n" for a, b in spans]


def _spoil(source: list[str], target: list[str], rng: np.random.Generator) -> None:
    shape = 3, int(len(source) * FLAWED_SHARE)
    duplicates, copies, empty = rng.choice(len(source), shape, replace=False).tolist()
    for line in duplicates:
        source[line], target[line] = source[line - 1], target[line - 1]
    for line in copies:
        target[line] = source[line]
    for line in empty:
        target[line] = "\n"
