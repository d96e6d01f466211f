"""HTML's tokens with their offsets, and the template code among them.

`html.parser` reads template code as text, and takes quadratic time on tags that never end. Here
each pattern either cannot fail once it has begun, or gives up at the next start of its own kind.
"""

import html
import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

_PHP_PART = r"""/\*.*?(?:\*/|\Z)|(?://|#)(?:(?!\?>)[^\n])*|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?"""
TEMPLATE = "|".join(
    (
        rf"<\?(?:php\b|=)(?:{_PHP_PART}|(?!\?>).)*(?:\?>)?",
        r"<\?(?:(?!<\?).)*?\?>",
        r"<%(?:(?!<%).)*?%>",
        r"\{\{\{?(?:(?!\{\{|</\w).)*?\}\}\}?",
        r"\{%(?:(?!\{%|</\w).)*?%\}",
        r"\{#(?:(?!\{#).)*?#\}",
        r"\{!!(?:(?!\{!!).)*?!!\}",
        r"[$#]\{[^{}<]*\}",
    )
)
# Code that writes a value, and is not a branch or a loop.
_EXPRESSION = re.compile(
    r"<\?=|<\?(?:php)?\s+(?:echo|print|_e|esc_)|<%[=:-](?!-)|[$#]\{|\{!!"
    r"|\{\{(?![-~\s]*(?:[#/^!]|(?:else|end|if|range|with)\b))"
)
_MARKUP = re.compile(
    rf"(?P<code>{TEMPLATE})|(?P<tag></?[a-zA-Z][^\s/><{{]*)"
    r"|(?P<comment><!--(?:-?>|.*?(?:--!?>|\Z)))|<!\[CDATA\[.*?(?:\]\]>|\Z)|<[!?/][^>]*>?",
    re.DOTALL,
)
_VALUE = rf""""(?:{TEMPLATE}|[^"])*"?|'(?:{TEMPLATE}|[^'])*'?|(?:{TEMPLATE}|[^\s>])*"""
_ATTRIBUTE = re.compile(
    rf"[\s/]*(?:{TEMPLATE}|(?P<name>[^\s/>](?:(?!<[?%]|\{{[{{%])[^\s/>=])*)"
    rf"(?:\s*=\s*(?P<value>{_VALUE}))?|(?P<end>>|\Z))",
    re.DOTALL | re.ASCII,
)
# No tags are read inside these.
_RAW_TEXT_ENDS = {
    name: re.compile(rf"</{name}[\s/>]|\Z", re.IGNORECASE)
    for name in ("iframe", "noembed", "noframes", "script", "style", "textarea", "xmp")
}


class Attribute(NamedTuple):
    value: str  # As it is written, without quotes.
    start: int  # With the quotes.
    end: int


class Token(NamedTuple):
    # "text", "start", "end", "expression", "statement", "comment", "unfinished" or "other"
    kind: str
    start: int
    end: int
    name: str = ""
    attributes: Mapping[str, Attribute] = MappingProxyType({})
    closes_itself: bool = False
    attributes_end: int = 0  # Where another attribute can be added.

    def get(self, name: str) -> str:
        """An attribute's value in lower case, to compare it with keywords."""
        value = self.attributes[name].value if name in self.attributes else ""
        return (value if re.search(r"&#\d{9}", value) else html.unescape(value)).strip().lower()


def code_kind(code: str) -> str:
    return "expression" if _EXPRESSION.match(code) else "statement"


def tokenize(text: str, place: int = 0, end: int | None = None) -> Iterator[Token]:
    end = len(text) if end is None else end
    while found := _MARKUP.search(text, place, end):
        if found.start() > place:
            yield Token("text", place, found.start())
        if found["tag"]:
            token = _tag(text, found, end)
        elif found["code"]:
            token = Token(code_kind(found[0]), *found.span())
        else:
            token = Token("comment" if found["comment"] else "other", *found.span())
        yield token
        place = token.end
        is_open = token.kind == "start" and not token.closes_itself
        closer = _RAW_TEXT_ENDS.get(token.name) if is_open else None
        if closer and (stop := closer.search(text, place, end)):
            yield Token("other", place, stop.start())
            place = stop.start()
    if place < end:
        yield Token("text", place, end)


def _tag(text: str, opener: re.Match[str], end: int) -> Token:
    attributes: dict[str, Attribute] = {}
    place = opener.end()
    while (found := _ATTRIBUTE.match(text, place, end)) and found["end"] is None:
        place = found.end()
        if found["name"]:
            value = found["value"] or ""
            bare = value[1:-1] if value.startswith(("'", '"')) else value
            attributes.setdefault(found["name"].lower(), Attribute(bare, place - len(value), place))
    if not (found and found["end"]):
        return Token("unfinished", opener.start(), end)
    kind, name = "end" if opener[0][1] == "/" else "start", opener[0].lstrip("</").lower()
    return Token(kind, opener.start(), found.end(), name, attributes, "/>" in found[0], place)
