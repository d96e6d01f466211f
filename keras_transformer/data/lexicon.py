"""Which words translate each other, from how often they share a pair."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable

WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
# Only the start of a corpus is counted, so that time and memory do not grow with it.
MAX_COOCCURRENCES = 2_000_000
MIN_PAIRS = 3
MIN_DICE = 0.5


class Lexicon:
    """Lowercased words that are each other's best match by Dice's coefficient."""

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
