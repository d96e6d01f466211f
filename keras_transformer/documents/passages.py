"""Documents whose translations replace stretches of their text, which may lie inside each other."""

import bisect
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from keras_transformer.documents.document import (
    Document,
    Edit,
    Unit,
    UnwritableTranslationError,
    decode,
)
from keras_transformer.errors import InputError

_REFERENCE = re.compile("\0([0-9]+)-([0-9]+)\0")


class Passage(NamedTuple):
    start: int
    end: int
    row: str  # In the neutral form.
    restore: Callable[[str], str]  # From a translation of `row` to the file's syntax.


def reference(start: int, end: int) -> str:
    """Stands for markup at these offsets, which may hold a passage, as a tag does its title."""
    return f"\0{start}-{end}\0"


def resolve(written: str, text: str) -> str:
    """Replaces each reference by its stretch of `text`, untranslated."""
    return _REFERENCE.sub(lambda found: text[int(found[1]) : int(found[2])], written)


def untranslatable(start: int, reason: str) -> Passage:
    """A passage that only reports why the text from here on stays as it is."""

    def refuse(translation: str) -> str:
        raise UnwritableTranslationError(reason)

    return Passage(start, start, "", refuse)


class Lines:
    def __init__(self, text: str) -> None:
        self.starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text))]

    def number(self, offset: int) -> int:
        return bisect.bisect_right(self.starts, offset)


class PassageDocument(Document):
    def _decode(self, content: bytes) -> None:
        self._text = decode(content, self.name)
        self._lines = Lines(self._text)
        if (place := self._text.find("\0")) >= 0:
            raise self._error(place, "a NUL, so it is not UTF-8 text. Save it as UTF-8")

    def _error(self, offset: int, cause: str) -> InputError:
        return InputError(f"{self.name}, line {self._lines.number(offset):,}: {cause}.")

    def _set_passages(self, passages: Iterable[Passage]) -> None:
        self._passages = sorted(passages, key=lambda passage: passage.start)
        self.units = [Unit(p.row, self._lines.number(p.start)) for p in self._passages]

    def prepare_translation(self, index: int, translation: str) -> str:
        passage = self._passages[index]
        if "\0" in translation or (passage.row and not translation.strip()):
            raise UnwritableTranslationError("its translation is empty, or has a NUL")
        return passage.restore(translation)

    def write(self, translations: Sequence[str | None]) -> bytes:
        return self._splice(self._edits(translations)).encode()

    def _edits(self, translations: Sequence[str | None]) -> list[Edit]:
        return [
            Edit(passage.start, passage.end, text)
            for passage, text in zip(self._passages, translations, strict=True)
            if text is not None
        ]

    def _splice(self, edits: list[Edit]) -> str:
        """Applies the edits. One that lies inside another is reached through a reference."""
        edits = sorted(edits, key=lambda edit: (edit.start, -edit.end))
        starts = [edit.start for edit in edits]

        def edited(start: int, end: int, first: int) -> str:
            parts = []
            index = bisect.bisect_left(starts, start, first)
            while index < len(edits) and starts[index] < end:
                parts += [self._text[start : starts[index]], resolved(index)]
                start = edits[index].end
                index = bisect.bisect_left(starts, start, index + 1)
            return "".join(parts) + self._text[start:end]

        def resolved(index: int) -> str:
            return _REFERENCE.sub(
                lambda found: edited(int(found[1]), int(found[2]), index + 1), edits[index].text
            )

        return edited(0, len(self._text), 0)
