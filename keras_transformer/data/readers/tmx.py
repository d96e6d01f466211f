"""TMX, the XML in which translation memories are exchanged."""

import re
from collections.abc import Iterator
from xml.parsers import expat

from keras_transformer.config.settings import DataSettings
from keras_transformer.data.files import open_content
from keras_transformer.data.lines import MAX_LINE_CHARACTERS
from keras_transformer.data.readers.row import Row, one_line
from keras_transformer.errors import InputError

MAX_DEPTH = 100
# These hold the original document's markup, and no text of the sentence.
_CODES = {"bpt", "ept", "it", "ph", "ut"}
# A code that stands for a line, column or page break parts two words.
_BREAK_TYPES = {"lb", "cb", "pb"}
_BREAK_MARKUP = re.compile(r"<(?:w:)?br\b|\\(?:line|par)\b", re.IGNORECASE)


def read_tmx(path: str, settings: DataSettings) -> Iterator[Row]:
    """The file declares its own encoding."""
    units = _Units(settings)
    with open_content(path) as stream:
        while True:
            block = stream.read(2**16)
            try:
                units.parser.Parse(block, not block)
            except (expat.ExpatError, ValueError, LookupError) as error:
                is_xml = isinstance(error, expat.ExpatError)
                cause = f"not valid XML: {str(error).partition(': line')[0]}" if is_xml else error
                raise InputError(
                    f"{path}, line {units.parser.CurrentLineNumber:,}: {cause}."
                ) from None
            yield from units.finished
            units.finished.clear()
            if not block:
                break
    if not units.any_pair:
        found = ", ".join(sorted(units.languages)[:20]) or "none"
        raise InputError(
            f"{path} has no unit with both languages. Its languages are: {found}. "
            "Set data.source and data.target."
        )


class _Units:
    def __init__(self, settings: DataSettings) -> None:
        self._wanted = [
            _tag(str(settings.source_column or settings.source)),
            _tag(str(settings.target_column or settings.target)),
        ]
        self.finished: list[Row] = []
        self.languages: set[str] = set()
        self.any_pair = False
        self._open: list[str] = []
        self._variants: dict[str, str] = {}
        self._language, self._line = "", 0
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text
        self.parser.EntityDeclHandler = self.parser.SkippedEntityHandler = self._refuse_entity

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._open.append(name)
        if len(self._open) > MAX_DEPTH:
            raise InputError(f"elements are nested more than {MAX_DEPTH} deep")
        if name == "tu":
            self._variants, self._line = {}, self.parser.CurrentLineNumber
        elif name == "tuv":
            language = _tag(attributes.get("xml:lang") or attributes.get("lang", ""))
            # Of two variants in one language, the first counts.
            self._language = "" if language in self._variants else language
            self._variants.setdefault(self._language, "")
            self.languages.add(language)
        elif name in _CODES and attributes.get("type") in _BREAK_TYPES:
            self._add("\n")

    def _text(self, text: str) -> None:
        if _CODES.isdisjoint(self._open):
            self._add(text)
        elif _BREAK_MARKUP.search(text):
            self._add("\n")

    def _add(self, text: str) -> None:
        if self._language and "seg" in self._open:
            self._variants[self._language] = whole = self._variants.get(self._language, "") + text
            if len(whole) > MAX_LINE_CHARACTERS:
                raise InputError(f"a segment is longer than {MAX_LINE_CHARACTERS:,} characters")

    def _end(self, name: str) -> None:
        self._open.pop()
        if name == "tu":
            source, target = (one_line(self._variant(language)) for language in self._wanted)
            self.any_pair |= bool(source and target)
            if source or target:
                self.finished.append(Row(source, target, self._line))

    def _variant(self, language: str) -> str:
        """`en` is also `en-US`."""
        regional = (text for tag, text in self._variants.items() if tag.startswith(f"{language}-"))
        return self._variants.get(language) or next(regional, "")

    def _refuse_entity(self, name: str, *details: object) -> None:
        raise InputError(f"it has the entity {name}, and TMX allows only those of XML itself")


def _tag(language: str) -> str:
    return language.lower().replace("_", "-")
