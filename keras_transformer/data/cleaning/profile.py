"""What a corpus looks like, to tell when it is swapped, or has drifted from the served model's.

The pipeline leaves drift to TensorFlow Data Validation, which `check` and `train` run without.
"""

import functools
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from keras_transformer.errors import InputError

PROFILE_FILE = "corpus_profile.json"
SAMPLE_PAIRS = 5000
TRIGRAM_BUCKETS = 512
# How much a median, or a script's share of the letters, may change before it counts as drift.
MAX_LENGTH_FACTOR, MAX_RATIO_FACTOR, MAX_SCRIPT_CHANGE = 1.5, 1.2, 0.1
SWAP_MARGIN = 0.1
_LETTER = re.compile(r"[^\W\d_]")


def sample_script(sentence: str) -> str | None:
    """The script of one letter near its middle, which is quick. None if it has no letter."""
    letter = _LETTER.search(sentence, len(sentence) // 2) or _LETTER.search(sentence)
    return _script(letter[0]) if letter else None


@functools.cache
def _script(letter: str) -> str:
    return unicodedata.name(letter, "other").split()[0].title()


class Side(BaseModel):
    characters: float  # The median length of a sentence.
    scripts: dict[str, float]  # Each one's share of the letters.
    trigrams: list[int]  # Counts of character trigrams by their hash, which tell languages apart.

    @classmethod
    def of(cls, sentences: Sequence[str]) -> "Side":
        text = " ".join(sentence[:500] for sentence in sentences).lower()
        scripts: Counter[str] = Counter()
        for letter, count in Counter(filter(str.isalpha, text)).items():
            scripts[_script(letter)] += count
        trigrams = [0] * TRIGRAM_BUCKETS
        for trigram, count in Counter(text[n : n + 3] for n in range(len(text) - 2)).items():
            trigrams[zlib.crc32(trigram.encode()) % TRIGRAM_BUCKETS] += count
        return cls(
            characters=float(np.median([len(sentence) for sentence in sentences])),
            scripts={name: count / scripts.total() for name, count in scripts.most_common(8)},
            trigrams=trigrams,
        )

    def similarity(self, other: "Side") -> float:
        """The correlation of the trigram counts, from -1 to 1."""
        one, two = (
            np.sqrt(side.trigrams) - np.mean(np.sqrt(side.trigrams)) for side in (self, other)
        )
        return float(one @ two / max(np.linalg.norm(one) * np.linalg.norm(two), 1e-9))

    def __str__(self) -> str:
        return f"{self.characters:.0f} {next(iter(self.scripts), 'other')} characters"


class Profile(BaseModel):
    format_version: Literal[1] = 1
    source: Side
    target: Side
    length_ratio: float  # The median of target over source.

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]], count: int) -> "Profile":
        """From a random sample of the `count` pairs. Every nth pair could be biased."""
        chosen = set(
            np.random.default_rng(0).choice(count, min(count, SAMPLE_PAIRS), False).tolist()
        )
        sample = [pair for number, pair in enumerate(pairs) if number in chosen]
        source, target = map(Side.of, zip(*sample, strict=True))
        ratio = np.median([len(other) / len(one) for one, other in sample])
        return cls(source=source, target=target, length_ratio=float(ratio))

    @classmethod
    def read(cls, path: Path) -> "Profile":
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(f"{path} is damaged, or from a later release.") from None

    def require_unswapped(self, other: "Profile", name: str) -> None:
        straight = self.source.similarity(other.source) + self.target.similarity(other.target)
        crossed = self.source.similarity(other.target) + self.target.similarity(other.source)
        if crossed > straight + SWAP_MARGIN:
            raise InputError(
                "The languages look swapped: the training sources read like the targets of "
                f"{name}, and the targets like its sources. Check the files' names and columns."
            )

    def drift_from(self, other: "Profile") -> Iterator[str]:
        for name, now, then in (
            ("source", self.source, other.source),
            ("target", self.target, other.target),
        ):
            if _factor(now.characters, then.characters) > MAX_LENGTH_FACTOR:
                yield f"the median {name} has {now}, not {then.characters:.0f}"
            for script in sorted(now.scripts.keys() | then.scripts.keys()):
                after, before = (side.scripts.get(script, 0) for side in (now, then))
                if abs(after - before) > MAX_SCRIPT_CHANGE:
                    yield f"{after:.0%} of the {name} letters are {script}, not {before:.0%}"
        if _factor(self.length_ratio, other.length_ratio) > MAX_RATIO_FACTOR:
            yield f"the length ratio is {self.length_ratio:.2f}, not {other.length_ratio:.2f}"

    def __str__(self) -> str:
        return f"the median source has {self.source}, and the median target {self.target}"


def describe_drift(changes: Sequence[str]) -> str:
    """A warning, or an empty string if there are no changes."""
    listed = "; ".join(changes)
    return listed and f"The corpus has drifted from the served model's: {listed}."


def _factor(one: float, other: float) -> float:
    return max(one / other, other / one)
