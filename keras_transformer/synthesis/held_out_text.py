"""Finds held-out sentences in monolingual text, where a line may have several."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from keras_transformer.data.cleaning.overlap import near_copy_hash

# A sentence of so many words is found anywhere in a line. A shorter one may be there by chance,
# and must be a whole sentence of the line.
MIN_WORDS = 5
_SENTENCE_END = re.compile(r"""(?<=[.!?…।۔؟])["'”“»«)\]]*\s+|(?<=[。！？])|\t""")
# In the scripts that have no spaces, each character counts as a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u2e80-\u9fff]|[^\W\d_\u0e00-\u0eff\u2e80-\u9fff]+")


class HeldOutText:
    """Case, spaces, punctuation, numbers and the form of accents do not count."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._whole: set[int] = set()
        self._by_start: defaultdict[str, set[str]] = defaultdict(set)
        for text in texts:
            self._whole.add(near_copy_hash(text))
            for sentence in {text, *_SENTENCE_END.split(text)}:
                if len(words := _words(sentence)) >= MIN_WORDS:
                    self._by_start[" ".join(words[:MIN_WORDS])].add(" ".join(words))
                elif len(words) > 1:  # One word before a dot may be an abbreviation.
                    self._whole.add(near_copy_hash(sentence))

    def is_in(self, line: str) -> bool:
        sentences = filter(None, {line, *_SENTENCE_END.split(line)})
        if not self._whole.isdisjoint(map(near_copy_hash, sentences)):
            return True
        words = _words(line)
        return any(
            f"{' '.join(words[start:])} ".startswith(f"{sentence} ")
            for start in range(len(words) - MIN_WORDS + 1)
            for sentence in self._by_start.get(" ".join(words[start : start + MIN_WORDS]), ())
        )


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
