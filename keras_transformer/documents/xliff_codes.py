"""XLIFF's inline codes as neutral tokens: which of them pair up, and which stand for words."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from keras_transformer.documents.document import UnwritableTranslationError
from keras_transformer.documents.format_strings import is_number, keeps_order
from keras_transformer.documents.neutral import NeutralText, escape_xml
from keras_transformer.documents.xliff_segments import PAIRS, Segment, holds_text, is_deleted
from keras_transformer.documents.xml_tree import Element, XmlTree
from keras_transformer.errors import InputError

_OPENERS = {"bx": "x", "bpt": "pt", "sc": "c", "sm": "m"}
_CLOSERS = {"ex": "x", "ept": "pt", "ec": "c", "em": "m"}
_ANGULAR_HALF = re.compile(r"(START|CLOSE)_(\w+?)(?:_\d+)?")
_HTML_HALF = re.compile(r"<(/?)([a-zA-Z][\w:-]*)(?:\s[^<>]*)?(?<!/)>")
_VARIABLE = re.compile(r"%[^\s%]+|\$?\{[^<>]*\}")
_WRAP = re.compile(r"(?<![ \t])[ \t]*\n[ \t]+")


class _Half(NamedTuple):
    pair: str  # The same for both halves.
    opens: bool


class InlineText:
    """A segment's source. `row` is its neutral form.

    `protected` has the ids of the `<sm translate="no"/>` that are open, since a stretch may go on
    in the unit's next segment. It is updated.
    """

    def __init__(self, segment: Segment, written: str, protected: set[str]) -> None:
        self._segment, self._written, self._protected = segment, written, protected
        self._neutral = NeutralText(_escape)
        self._add_content(segment.source)
        row = self._neutral.row
        self.row = row.strip()
        self._before, self._after = row[: len(row) - len(row.lstrip())], row[len(row.rstrip()) :]

    def restore(self, translation: str) -> tuple[str, Element]:
        """The target's content as XML, and what parsing that gives."""
        if not translation.strip():
            raise UnwritableTranslationError("its translation is empty")
        content = self._neutral.restore(self._before + translation.strip() + self._after)
        try:
            target = XmlTree(f"<target>{content}</target>".encode(), "").root
        except (InputError, UnicodeError):
            raise UnwritableTranslationError("its translation is not valid XML") from None
        source = self._segment.source
        if _count_codes(target) != _count_codes(source) or _unopened(target) != _unopened(source):
            raise UnwritableTranslationError("its markup cannot be kept")
        return content, target

    def _add_content(self, element: Element) -> None:
        neutral, parts = self._neutral, list(self._outside_protection(element))
        paired = _paired_places(parts)
        for place, part in enumerate(parts):
            if isinstance(part, str):
                neutral.add_text(part if self._segment.keeps_space else _WRAP.sub(" ", part))
            elif isinstance(part, slice):
                neutral.add_word(self._written[part])
            elif place in paired:
                add = neutral.open if paired[place].opens else neutral.close
                add(paired[place].pair, self._written[part.start : part.end])
            else:
                self._add_code(part)

    def _add_code(self, code: Element) -> None:
        neutral, written = self._neutral, self._written
        whole, native = written[code.start : code.end], _native(code)
        if _is_protected(code):
            neutral.add_word(whole)
        elif holds_text(code) and code.content:
            neutral.open(code.name, written[code.start : code.content_start])
            self._add_content(code)
            neutral.close(code.name, written[code.content_end : code.end])
        elif code.attributes.get("ctype") == "lb" or code.attributes.get("subType") == "xlf:lb":
            neutral.add_break(whole)
        elif code.name in (*_OPENERS, *_CLOSERS, *PAIRS, "it") or is_deleted(code):
            neutral.add_lone_tag(whole)
        elif _VARIABLE.fullmatch(native):
            neutral.add_word(whole, is_number(native), native[0] == "%" and keeps_order(native))
        else:
            neutral.add_empty(whole)

    def _outside_protection(self, element: Element) -> Iterator[Element | str | slice]:
        """Its content, with a slice of the file for each stretch that must be copied."""
        start = element.content_start if self._protected else None
        for part in element.content:
            if isinstance(part, Element):
                follow_protection(part, self._protected)
                if self._protected and start is None:
                    start = part.start
                elif start is not None and not self._protected:
                    yield slice(start, part.end)
                    start = None
                    continue
            if start is None:
                yield part
        if start is not None:
            yield slice(start, element.content_end)


def follow_protection(element: Element, protected: set[str]) -> None:
    """Adds the protected stretches that start in the element, and removes those that end there."""
    if element.name == "sm" and _is_protected(element):
        protected.add(element.attributes.get("id", ""))
    elif element.name == "em":
        protected.discard(element.attributes.get("startRef", ""))
    for child in element.children():
        follow_protection(child, protected)


def _escape(text: str) -> str:
    return escape_xml(text).replace("\r", "&#13;")  # A parser would read it as a line feed.


def _is_protected(code: Element) -> bool:
    return code.attributes.get("translate") == "no" or code.attributes.get("mtype") == "protected"


def _native(code: Element) -> str:
    """What the original document has in the code's place, if the code says."""
    get = code.attributes.get
    return code.text() or get("equiv-text") or get("disp") or get("equiv", "")


def _half(code: Element) -> _Half | None:
    get = code.attributes.get
    if kind := _OPENERS.get(code.name) or _CLOSERS.get(code.name):
        return _Half(f"{kind} {get('startRef') or get('rid') or get('id')}", code.name in _OPENERS)
    if code.name not in ("x", "ph", "it"):
        return None
    # Angular numbers an opener whose attributes differ, and not its closer.
    if found := _ANGULAR_HALF.fullmatch(get("equiv") or get("id", "")):
        return _Half(found[2], found[1] == "START")
    if found := _HTML_HALF.fullmatch(_native(code)):
        return _Half(f"<{found[2].lower()}>", not found[1])
    return None


def _paired_places(parts: list[Element | str | slice]) -> dict[int, _Half]:
    """The halves whose mate is beside them. Of two pairs that overlap, the first to end counts."""
    paired: dict[int, _Half] = {}
    waiting: list[tuple[int, _Half]] = []
    counts: Counter[str] = Counter()
    for place, part in enumerate(parts):
        if not (isinstance(part, Element) and (half := _half(part))):
            continue
        if half.opens:
            waiting.append((place, half))
            counts[half.pair] += 1
        while not half.opens and counts[half.pair] and place not in paired:
            first, opener = waiting.pop()
            counts[opener.pair] -= 1
            if opener.pair == half.pair:
                paired[first], paired[place] = opener, half
    return paired


def _codes(element: Element) -> Iterator[Element]:
    for child in element.children():
        yield child
        yield from _codes(child)


def _count_codes(element: Element) -> Counter[tuple[object, ...]]:
    return Counter((each.name, each.attributes.get("id")) for each in _codes(element))


def _unopened(element: Element) -> Counter[str]:
    """The pairs that close before they open."""
    depths: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for pair, opens in filter(None, map(_half, _codes(element))):
        if opens or depths[pair]:
            depths[pair] += 1 if opens else -1
        else:
            found[pair] += 1
    return found
