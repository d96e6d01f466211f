"""TMX, the XML in which translation memories are exchanged."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import BinaryIO
from xml.parsers import expat

from keras_transformer.config.languages import same_language
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.inline_codes import Code, plain_texts
from keras_transformer.data.reading.lines import MAX_LINE_CHARACTERS, SKIP_ADVICE, UNREADABLE
from keras_transformer.data.reading.rows import OtherLanguagesError, Row, annotated
from keras_transformer.documents.xml_tree import limit_declared_attributes
from keras_transformer.errors import InputError
from keras_transformer.storage.files import open_content

MAX_DEPTH = 100
# Of one comment or tag. The parser reads an unfinished one again with each block.
MAX_MARKUP_BYTES = 4 * 2**20
_BLOCK = 2**16
# These hold the original document's markup, and no text of the sentence.
_CODES = {"bpt", "ept", "it", "ph", "ut"}
_STANDALONE_CODES = {"ph", "ut"}
# Control characters, as they are or by number. XML allows none, and some tools write them anyway.
_FORBIDDEN = re.compile(
    r"[\0-\x08\x0b\x0c\x0e-\x1f]|&#x0*(?:[0-8bBcCeEfF]|1[\da-fA-F]|(?i:fff[ef]|d[89a-f]\w\w));"
    r"|&#0*(?:[0-8]|1[124-9]|2\d|3[01]);"
)


def read_tmx(path: str, settings: DataSettings) -> Iterator[Row]:
    """The file declares its own encoding."""
    units = _UnitParser(settings)
    with open_content(path) as stream:
        read = 0
        for block in _sanitized_blocks(stream) if settings.skip_malformed else _blocks(stream):
            read += len(block)
            try:
                units.parser.Parse(block, not block)
                if block and read - units.parser.CurrentByteIndex > MAX_MARKUP_BYTES:
                    raise InputError(f"a comment or tag is over {MAX_MARKUP_BYTES:,} bytes")
            except (expat.ExpatError, ValueError, LookupError) as error:
                is_xml = isinstance(error, expat.ExpatError)
                cause = f"not valid XML: {str(error).partition(': line')[0]}" if is_xml else error
                skippable = is_xml and not settings.skip_malformed and _is_forbidden(error, block)
                advice = f" {SKIP_ADVICE}" if skippable else ""
                raise InputError(
                    f"{path}, line {units.parser.CurrentLineNumber:,}: {cause}.{advice}"
                ) from None
            yield from units.finished
            units.finished.clear()
    if not units.any_pair:
        found = ", ".join(sorted(units.languages)[:20]) or "none"
        by_column = settings.source_column or settings.target_column
        keys = "source_column and target_column" if by_column else "data.source and data.target"
        raise OtherLanguagesError(
            f"{path} has no unit with both languages. Its languages are: {found}. Set {keys}."
        )


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    """The last block is empty, which tells the parser that the file has ended."""
    yield from iter(lambda: stream.read(_BLOCK), b"")
    yield b""


def _sanitized_blocks(stream: BinaryIO) -> Iterator[bytes]:
    """With `UNREADABLE` for each forbidden character, so that only its unit is lost."""
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    # In any other encoding that the parser knows, the forbidden characters are ASCII.
    encoding = marks.get(buffered.peek(2)[:2], "latin-1")
    text, held = io.TextIOWrapper(buffered, encoding, "surrogatepass", newline=""), ""
    while block := text.read(_BLOCK):
        block, held = held + block, ""
        if (cut := block.rfind("&", -12)) > 0:  # A reference must not be cut in two.
            block, held = block[:cut], block[cut:]
        yield _FORBIDDEN.sub(f"&#{ord(UNREADABLE)};", block).encode(encoding, "surrogatepass")
    yield from (held.encode(encoding), b"") if held else (b"",)


def _is_forbidden(error: Exception, block: bytes) -> bool:
    by_number = expat.errors.XML_ERROR_BAD_CHAR_REF in str(error)
    return by_number or bool(re.search(rb"[\x01-\x08\x0b\x0c\x0e-\x1f]", block))


class _UnitParser:
    """Collects a row in `finished` for each translation unit that `parser` is fed."""

    def __init__(self, settings: DataSettings) -> None:
        self._wanted = [
            _normalize_tag(str(settings.source_column or settings.source)),
            _normalize_tag(str(settings.target_column or settings.target)),
        ]
        self.finished: list[Row] = []
        self.languages: set[str] = set()
        self.any_pair = False
        self._open: list[str] = []
        self._variants: dict[str, list[str | Code]] = {}
        self._language, self._line, self._size, self._changed = "", 0, 0, ""
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text
        self.parser.EntityDeclHandler = self.parser.SkippedEntityHandler = self._refuse_entity
        limit_declared_attributes(self.parser)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._open.append(name)
        if len(self._open) > MAX_DEPTH:
            raise InputError(f"elements are nested more than {MAX_DEPTH} deep")
        if name == "tu":
            self._variants, self._line, self._changed = {}, self.parser.CurrentLineNumber, ""
        if name in ("tu", "tuv"):
            times = (attributes.get(each, "") for each in ("creationdate", "changedate"))
            self._changed = max(self._changed, *times)
        if name == "tuv":
            language = _normalize_tag(attributes.get("xml:lang") or attributes.get("lang", ""))
            # Of two variants in one language, the first counts.
            self._language = "" if language in self._variants else language
            self._variants.setdefault(self._language, [])
            self.languages.add(language)
            self._size = 0
        elif name in _CODES and _CODES.isdisjoint(self._open[:-1]):
            number, kind = (
                attributes.get("x") or attributes.get("i", ""),
                attributes.get("type", ""),
            )
            self._add(Code("", number, kind, name in _STANDALONE_CODES))

    def _text(self, text: str) -> None:
        content = self._variants.get(self._language)
        if not _CODES.isdisjoint(self._open) and content and isinstance(code := content[-1], Code):
            content.pop()
            self._add(code._replace(native=(code.native + text)[:MAX_LINE_CHARACTERS]))
        elif _CODES.isdisjoint(self._open):
            self._add(text)

    def _add(self, part: str | Code) -> None:
        if self._language and "seg" in self._open:
            self._variants.setdefault(self._language, []).append(part)
            self._size += len(part) if isinstance(part, str) else 1
            if self._size > MAX_LINE_CHARACTERS:
                raise InputError(f"a segment is longer than {MAX_LINE_CHARACTERS:,} characters")

    def _end(self, name: str) -> None:
        self._open.pop()
        if name == "tu":
            one, other = map(self._variant, self._wanted)
            source, target = plain_texts(one, other)
            self.any_pair |= bool(source and target)
            if source or target:
                has_codes = any(isinstance(part, Code) for part in one)
                written = plain_texts(one, other, keeps_tags=True) if has_codes else None
                row = annotated(Row(source, target, self._line), None, self._changed, written)
                self.finished.append(row)

    def _variant(self, language: str) -> list[str | Code]:
        regional = (each for tag, each in self._variants.items() if same_language(tag, language))
        return self._variants.get(language) or next(filter(None, regional), [])

    def _refuse_entity(self, name: str, *details: object) -> None:
        raise InputError(f"it has the entity {name}, and TMX allows only those of XML itself")


def _normalize_tag(language: str) -> str:
    return language.lower().replace("_", "-")
