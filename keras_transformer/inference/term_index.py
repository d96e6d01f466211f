"""From a glossary to the `terms` of each row, for the `glossary` signature."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from keras_transformer.errors import InputError

MAX_TERM_CHARACTERS = 100
_FORBIDDEN_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_INVISIBLE = re.compile("[\xad\u200b-\u200d\u2060]|&shy;")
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
        return "\n".join(
            line for words, line in entries if all(word in folded for word in words)
        ).encode()


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).casefold().replace("’", "'")
