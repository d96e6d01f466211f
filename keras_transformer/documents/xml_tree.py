"""An XML tree whose elements know their offsets in the text, so that edits change nothing else."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from keras_transformer.documents.document import decode
from keras_transformer.errors import InputError

MAX_DEPTH = 100
_TAG = re.compile(r"""<[^>"']*(?:(?:"[^"]*"|'[^']*')[^>"']*)*>""")
_ATTRIBUTE = re.compile(r"""(?<!\s)\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w-]+)""")
_WIDE_ENCODINGS = "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"
# For the attributes that a DTD declares. One costs 1, and a default 50 more than its length.
_DECLARATION_BUDGET = 1000


@dataclass(slots=True)
class Element:
    prefix: str  # With its colon, or empty.
    name: str
    attributes: dict[str, str]
    line: int
    # Offsets in the document's text. The start tag spans `start` to `content_start`, and the end
    # tag `content_end` to `end`.
    start: int
    content_start: int
    content_end: int = 0
    end: int = 0
    content: list["Element | str"] = field(default_factory=list)

    def children(self, *names: str) -> list["Element"]:
        found = (each for each in self.content if isinstance(each, Element))
        return [each for each in found if each.name in names or not names]

    def child(self, name: str) -> "Element | None":
        return next(iter(self.children(name)), None)

    def descendants(self, *names: str) -> Iterator["Element"]:
        """The outermost descendants with one of these names."""
        for each in self.children():
            yield from [each] if each.name in names else each.descendants(*names)

    def text(self) -> str:
        return "".join(each if isinstance(each, str) else each.text() for each in self.content)


class XmlTree:
    def __init__(self, content: bytes, name: str) -> None:
        self.encoding = _encoding_of(content)
        self.text = decode(content, name, self.encoding)
        self._bytes = self.text.encode()
        self._byte = self._character = 0
        self._open = [Element("", "", {}, 0, 0, 0)]
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = lambda text: self._open[-1].content.append(text)
        parser.EntityDeclHandler = parser.SkippedEntityHandler = _refuse_entity
        limit_declared_attributes(parser)
        try:
            parser.Parse(self._bytes, True)
        except (expat.ExpatError, InputError) as error:
            is_xml = isinstance(error, expat.ExpatError)
            cause = f"not valid XML: {str(error).partition(': line')[0]}" if is_xml else error
            raise InputError(f"{name}, line {parser.CurrentLineNumber:,}: {cause}.") from None
        (self.root,) = self._open[0].children()

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MAX_DEPTH:
            raise InputError(f"elements are nested more than {MAX_DEPTH} deep")
        prefix, colon, name = name.rpartition(":")
        element = Element(
            prefix + colon, name, attributes, self._parser.CurrentLineNumber, *self._tag_span()
        )
        self._open[-1].content.append(element)
        self._open.append(element)

    def _end(self, name: str) -> None:
        element = self._open.pop()
        is_empty = self.text.endswith("/>", 0, element.content_start)
        element.content_end, element.end = (
            (element.content_start, element.content_start) if is_empty else self._tag_span()
        )

    def _tag_span(self) -> tuple[int, int]:
        """The character offsets of the tag that the parser is at.

        The parser itself counts bytes.
        """
        byte = self._parser.CurrentByteIndex
        self._character += len(self._bytes[self._byte : byte].decode())
        self._byte = byte
        found = _TAG.match(self.text, self._character)
        assert found is not None
        return found.span()


def with_attributes(tag: str, values: dict[str, str]) -> str:
    """A start tag with these attributes set, and all else as it was written."""

    def without(found: re.Match[str]) -> str:
        return "" if found[1] in values else found[0]

    kept = _ATTRIBUTE.sub(without, tag)
    added = "".join(f' {name}="{value}"' for name, value in values.items())
    return f"{kept.removesuffix('>').removesuffix('/').rstrip()}{added}>"


def limit_declared_attributes(parser: expat.XMLParserType) -> None:
    """The parser goes through a DTD's attributes, and copies their defaults, for every element."""
    cost = 0

    def declare(element: str, name: str, kind: str, default: str | None, required: int) -> None:
        nonlocal cost
        cost += 1 if default is None else 50 + len(default)
        if cost > _DECLARATION_BUDGET:
            raise InputError("its DTD declares too many attributes. Remove the DOCTYPE")

    parser.AttlistDeclHandler = declare


def _encoding_of(content: bytes) -> str:
    """The first character shows a wide encoding, with or without a byte-order mark."""
    for encoding in _WIDE_ENCODINGS:
        if content.startswith(tuple(first.encode(encoding) for first in "\ufeff< \t\r\n")):
            return encoding
    declared = found[1].decode() if (found := _DECLARED_ENCODING.match(content)) else "utf-8"
    # A file that was saved again as UTF-8 often keeps its declaration.
    return "utf-8" if re.match("(?i)utf-?(16|32)", declared) else declared


def _refuse_entity(name: str, *details: object) -> None:
    raise InputError(f"it has the entity {name}, and only those of XML itself are read")
