"""HTML pages and fragments. A unit is the text between two block tags, or an attribute value."""

import html
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from html.parser import HTMLParser
from typing import NamedTuple

from keras_transformer.documents.document import Document, Edit, Unit, apply_edits, decode
from keras_transformer.documents.neutral import NeutralText
from keras_transformer.errors import InputError

_STYLES = {
    *("abbr", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font", "i", "ins"),
    *("mark", "nobr", "q", "s", "small", "span", "strike", "strong", "sub", "sup", "time", "u"),
}
# Inline within a sentence, but each is its own unit in a menu.
_CONTROLS = {"a", "button", "label"}
_INLINE = _CONTROLS | _STYLES
_INLINE_VERBATIM = {"code", "kbd", "math", "samp", "svg", "tt", "var"}
_VERBATIM = {"pre", "script", "style", "textarea"}
_INLINE_VOID = {"br", "img", "input", "wbr"}
_VOID = {"area", "base", "col", "embed", "hr", "link", "meta", "source", "track"} | _INLINE_VOID
_TEXT_ATTRIBUTES = {"alt", "aria-label", "placeholder", "title"}
_ATTRIBUTE = re.compile(r"""\s([^\s=]+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""")
_ENTITY_OR_TEMPLATE = re.compile(r"(&#?\w+;|\{\{[^{}]*\}\}|\{%[^{}]*%\})")
# Stands for the tag at these offsets, until its attributes are translated.
_TAG_OFFSETS = re.compile("\0(\\d+)-(\\d+)\0")
_SPACES = " \t\n\r\f"
_OTHER_CHARSET = re.compile(r"""(?i)<meta[^<>]*charset\s*=\s*["']?(?!utf-?8)\w""")


class _Token(NamedTuple):
    kind: str  # "text", "start", "end" or "other"
    name: str
    attributes: dict[str, str | None]
    line: int
    start: int

    def is_verbatim(self) -> bool:
        classes = (self.attributes.get("class") or "").split()
        is_marked = self.attributes.get("translate") in ("no", "NO") or "notranslate" in classes
        return is_marked or self.name in _VERBATIM | _INLINE_VERBATIM


class _Tokenizer(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.tokens: list[_Token] = []
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("start", tag, dict(attrs))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("start", tag, {**dict(attrs), "/": None})

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag, {})

    def handle_data(self, data: str) -> None:
        if not (self.tokens and self.tokens[-1].kind == "text"):
            self._add("text", "", {})

    def handle_comment(self, data: str) -> None:
        self._add("other", "", {})

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def _add(self, kind: str, name: str, attributes: dict[str, str | None]) -> None:
        line, column = self.getpos()
        self.tokens.append(_Token(kind, name, attributes, line, self._starts[line - 1] + column))


class HtmlPage(Document):
    def _read(self, content: bytes) -> None:
        self._text = decode(content, self.name)
        self.units = []
        # For each unit: its start and end offsets, and its markup, or None for an attribute.
        self._unit_spans: list[tuple[int, int, NeutralText | None]] = []
        # The units in each tag's attributes, by the tag's offset.
        self._tags: dict[int, range] = {}
        tokenizer = _Tokenizer(self._text)
        try:
            tokenizer.feed(self._text)
            tokenizer.close()
        # HTMLParser raises this for a declaration it cannot read.
        except AssertionError as error:
            line, _ = tokenizer.getpos()
            raise InputError(
                f"{self.name}, line {line:,}: not valid HTML: {error!s:.100}."
            ) from None
        self._find_units(tokenizer.tokens)

    def prepare_translation(self, index: int, translation: str) -> str:
        start, _, run = self._unit_spans[index]
        if run:
            return run.restore(translation)
        quote = "'" if self._text[start] == "'" else '"'
        return (
            quote + html.escape(translation, quote=False).replace(quote, html.escape(quote)) + quote
        )

    def write(self, translations: Sequence[str | None]) -> bytes:
        edits = {
            index: Edit(start, end, text)
            for index, ((start, end, _), text) in enumerate(
                zip(self._unit_spans, translations, strict=True)
            )
            if text is not None
        }

        def translated_tag(found: re.Match[str]) -> str:
            """A tag's text, with its translated attributes."""
            start, end = int(found[1]), int(found[2])
            own = (edits.pop(index) for index in self._tags.get(start, ()) if index in edits)
            return apply_edits(
                self._text[start:end], (Edit(a - start, b - start, text) for a, b, text in own)
            )

        for index in [index for index in edits if self._unit_spans[index][2]]:
            edits[index] = edits[index]._replace(
                text=_TAG_OFFSETS.sub(translated_tag, edits[index].text)
            )
        text = apply_edits(self._text, edits.values())
        # A page that declares another charset was readable only as ASCII, and must stay ASCII.
        is_ascii = self._text.isascii() and _OTHER_CHARSET.search(self._text)
        return text.encode("ascii" if is_ascii else "utf-8", "xmlcharrefreplace")

    def _find_units(self, tokens: list[_Token]) -> None:
        starts = [*(token.start for token in tokens), len(self._text)]
        end_tags = _match_end_tags(tokens)
        run, first, index = NeutralText(), 0, 0
        while index < len(tokens):
            token, after = tokens[index], index + 1
            is_verbatim = token.kind == "start" and token.is_verbatim()
            if is_verbatim:
                after = end_tags[index] + 1 if index in end_tags else _implied_end(tokens, index)
            elif token.kind == "start":
                self._read_attributes(token, starts[after])
            if token.kind == "start" and token.name in _CONTROLS and run.is_all_inside_pairs:
                self._add_run(run, tokens[first], token.start)
                run, first = NeutralText(), index
            markup = f"\0{token.start}-{starts[after]}\0"
            if token.kind == "text":
                _add_text(run, self._text[token.start : starts[after]])
            elif is_verbatim and token.name in _INLINE | _INLINE_VERBATIM:
                run.add_word(markup)
            elif token.name in _INLINE_VOID:
                (run.add_break if token.name == "br" else run.add_empty)(markup)
            elif token.name in _INLINE:
                (run.open if token.kind == "start" else run.close)(token.name, markup)
            elif self._text.startswith("<!--", token.start):
                run.add_lone_tag(markup)
            else:
                self._add_run(run, tokens[first], token.start)
                run, first = NeutralText(), after
            index = after
        if first < len(tokens):
            self._add_run(run, tokens[first], len(self._text))

    def _add_run(self, run: NeutralText, first: _Token, end: int) -> None:
        """Adds a unit for a run of inline content, leaving the white space around it untouched."""
        if run.has_words:
            written = self._text[first.start : end]
            start = end - len(written.lstrip(f"\ufeff{_SPACES}"))
            self._unit_spans.append((start, first.start + len(written.rstrip(_SPACES)), run))
            line = first.line + self._text.count("\n", first.start, start)
            self.units.append(Unit(run.row.strip("\ufeff "), line))

    def _read_attributes(self, token: _Token, end: int) -> None:
        names, first = set(_TEXT_ATTRIBUTES), len(self.units)
        if token.name == "meta" and token.attributes.get("name") == "description":
            names.add("content")
        if token.name == "input" and token.attributes.get("type") in ("button", "reset", "submit"):
            names.add("value")
        for found in _ATTRIBUTE.finditer(self._text, token.start, end):
            value = token.attributes.get(found[1].lower()) or ""
            if found[1].lower() in names and any(map(str.isalpha, value)):
                self._unit_spans.append((*found.span(2), None))
                self.units.append(Unit(value, token.line))
        self._tags[token.start] = range(first, len(self.units))


def _match_end_tags(tokens: Sequence[_Token]) -> dict[int, int]:
    """Maps the index of each start tag in `tokens` to the index of its end tag, if it has one."""
    end_tags: dict[int, int] = {}
    unclosed: defaultdict[str, list[int]] = defaultdict(list)
    for index, token in enumerate(tokens):
        if token.kind == "start" and token.name not in _VOID and "/" not in token.attributes:
            unclosed[token.name].append(index)
        elif token.kind == "end" and unclosed[token.name]:
            end_tags[unclosed[token.name].pop()] = index
    return end_tags


def _implied_end(tokens: Sequence[_Token], index: int) -> int:
    """Where an element without an end tag stops, as an `li` does at the next one."""
    if tokens[index].name in _VOID or "/" in tokens[index].attributes:
        return index + 1
    inside = _INLINE | _INLINE_VOID | _INLINE_VERBATIM | {""}
    return next(
        (n for n in range(index + 1, len(tokens)) if tokens[n].name not in inside), len(tokens)
    )


def _add_text(run: NeutralText, written: str) -> None:
    """Unescapes letters and punctuation for the model. Other entities and template code stay."""
    for place, part in enumerate(_ENTITY_OR_TEMPLATE.split(re.sub(f"[{_SPACES}]+", " ", written))):
        text = html.unescape(part)
        kind = unicodedata.category(text[0])[0] if place % 2 and text else "L"
        if kind == "Z":
            run.add_empty(part)
        elif (kind == "S" and text not in "<>") or (place % 2 and part.startswith("{")):
            run.add_word(part)
        else:
            run.add_text(text)
