"""The mark before a menu item's access key, as in `&Open` or `Save _As`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from keras_transformer.documents.document import Edit, apply_edits

MAX_WORDS = 12  # A label's. In running text, these signs mean other things.
MAX_PLAIN_WORDS = 4  # If an underscore stands before a small letter, as it does in names.
Spans = Sequence[tuple[int, int]]
# The word around a mark has no capital after its first letter, unlike R&D or FILE_NAME. An
# underscore inside a word in lower case joins a name, such as file_name.
_WORD = {
    "&": re.compile(r"(?<![\w&?=/])(?:&[^\W_]+|(?:[A-Z][a-z]*|[a-z]{1,2})&[a-z]+)(?![\w&=;])"),
    "_": re.compile(
        r"(?<![\w./%$-])(?:_[^\W_][a-z]*|_[A-Z]{2,4}|[A-Z][a-z]*_[a-z]+)(?![\w(=@]|\.\w)"
    ),
}


class Accelerator(NamedTuple):
    mark: str
    place: int
    key: str

    @classmethod
    def find(cls, text: str, syntax: Spans) -> "Accelerator | None":
        """`syntax` has the spans of the placeholders and tags."""
        prose = _blanked(text, syntax).replace("&&", "  ")
        if len(prose.split()) > MAX_WORDS:
            return None
        for mark, word in _WORD.items():
            if len(re.findall(rf"{mark}(?=\S)|(?<=\S){mark}", prose)) == 1 and (
                found := word.search(prose)
            ):
                place = found.start() + found[0].index(mark)
                return cls(mark, place, text[place + 1]) if _is_label(prose, place) else None
        return None

    def removed_from(self, text: str) -> str:
        return text[: self.place] + text[self.place + 1 :]

    def added_to(self, translation: str, syntax: Spans) -> str:
        """Before the same key if it is there, best at a word's start, and else the first letter."""
        prose = _blanked(translation, syntax)
        for place in self._places(prose):
            return apply_edits(translation, [Edit(place, place, self.mark)])
        # Where no letter is on the keyboard, the key follows in brackets.
        end = len(translation.rstrip(" .…:："))
        return f"{translation[:end]}({self.mark}{self.key.upper()}){translation[end:]}"

    def _places(self, prose: str) -> Iterator[int]:
        key = re.escape(self.key)
        for pattern in (rf"\b{key}", key, "[a-z]"):
            yield from (found.start() for found in re.finditer(pattern, prose, re.IGNORECASE))
        yield from (n for n, letter in enumerate(prose) if letter.upper() != letter.lower())


def _is_label(prose: str, place: int) -> bool:
    """As against a sentence about `_exit` or `&value`."""
    is_sentence = bool(re.search(r"[^.]\.\s*$", prose))
    if prose[place] == "&":
        return prose[place + 1].isupper() or not is_sentence
    is_short = len(prose.split()) <= MAX_PLAIN_WORDS or prose.rstrip().endswith(":")
    is_named = prose[place + 1].isupper() or (is_short and not is_sentence)
    return is_named and bool(re.match(r"\W*[A-Z]", prose.replace("_", "")))


def _blanked(text: str, spans: Spans) -> str:
    return apply_edits(text, (Edit(start, end, " " * (end - start)) for start, end in spans))
