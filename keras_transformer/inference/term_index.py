"""From a glossary to the `terms` of each row, for the `glossary` signature."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from keras_transformer.errors import InputError

MAX_TERM_CHARACTERS = 100
_FORBIDDEN_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_INVISIBLE = re.compile("[\xad\u200b-\u200d\u2060]|&shy;")
_SPACED_WORD = re.compile("[a-z\xdf-\xf6\xf8-\u024f\u0370-\u052f]+")  # Latin, Greek and Cyrillic.
_ENTITY = re.compile(r"&#?\w+;")
_KEY_LENGTH = 4


class TermIndex:
    """Selects the terms that might occur in each row, so a large glossary makes small requests.

    The model then does the exact matching.
    """

    def __init__(self, glossary: Mapping[str, str]) -> None:
        if not hasattr(glossary, "items"):
            raise InputError("A glossary must map each source term to its target term.")
        self._by_start: defaultdict[str, list[tuple[list[str], str]]] = defaultdict(list)
        for source, target in glossary.items():
            for term in (source, target):
                if not (
                    isinstance(term, str) and _fold(term).strip()
                ) or _FORBIDDEN_CHARACTER.search(term):
                    raise InputError(f"The term {term!r:.80} is empty, or is not one line of text.")
                if len(term) > MAX_TERM_CHARACTERS:
                    raise InputError(
                        f"The term {term!r:.80} has over {MAX_TERM_CHARACTERS} characters."
                    )
            words = re.findall(r"\w+|\S", _fold(source))
            self._by_start[max(words, key=len)[:_KEY_LENGTH]].append((words, f"{source}\t{target}"))

    def lines(self, text: bytes) -> bytes:
        """The `terms` input for one row: lines of a source term, a tab and a target term."""
        folded = _fold(text.decode(errors="replace"))
        sizes = range(1, _KEY_LENGTH + 1)
        starts = {folded[place : place + size] for place in range(len(folded)) for size in sizes}
        entries = (
            each
            for start in sorted(starts & self._by_start.keys())
            for each in self._by_start[start]
        )
        spaced = _spaced_words(_ENTITY.sub(" ", folded))
        return "\n".join(
            line for words, line in entries if _may_stand_in(words, folded, spaced)
        ).encode()


def _may_stand_in(words: list[str], folded: str, spaced: str) -> bool:
    """Letters of scripts with spaces must stand there as whole words, and in their order."""
    others = (word for word in words if word.isalnum())
    return all(word in folded for word in others) and _spaced_words(" ".join(words)) in spaced


def _spaced_words(text: str) -> str:
    return " ".join(["", *_SPACED_WORD.findall(text), ""])


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).casefold().replace("’", "'")
