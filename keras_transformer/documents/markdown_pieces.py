"""Markdown's inline syntax, with the offsets that markdown-it does not keep."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.helpers import parseLinkLabel
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from keras_transformer.documents.html_text import tag_piece
from keras_transformer.documents.html_tokens import code_kind, tokenize
from keras_transformer.documents.inline_run import Piece, entity_piece, one_line

_Rule = Callable[[StateInline, bool], bool]

# What GitHub and site generators add to CommonMark, by the piece that it is.
_EXTENSION = re.compile(
    r"(?P<code>\{\{(?:(?!\{\{).)*?\}\}\}?|\{%(?:(?!\{%).)*?%\})"
    r"|(?P<break>\A\[(?:[ xX]|![A-Za-z]+)\]\s+)"
    r"|(?P<lone>\[\^[^\s\[\]]+\](?![(\[]\w)|\{(?:[#.]|: )[^{}\n]*\})"
    r"|(?P<word>\$\$[^$]+\$\$|\$(?=[^\s\d$])[^$\n`]*[^\s$`]\$(?![\w{])|(?<!\w):[a-z0-9_+-]+:(?![\w`]))",
    re.DOTALL,
)
_URL = re.compile(r"\b(?:https?://|www\.)[^\s<>]*[^\s<>.,:;!?'\")\]]")
# A footnote, a definition or an admonition.
_LINE_MARK = re.compile(r"(?P<break>\[\^[^\s\[\]]+\]: *|: +|(?::::|!!! )[^\n]*\s*)")
_OWN_LINE = re.compile(
    rf"\n *(?:{_LINE_MARK.pattern}|\{{[%:]|\{{\{{[<%])|(?<=%\}})\n|(?<=[>%]\}}\}})\n"
)


def _extension(state: StateInline, silent: bool) -> bool:
    # A link's label is scanned silently, and a bracket that is taken there would end the link.
    if silent:
        return False
    found = _EXTENSION.match(state.src, state.pos, state.posMax)
    follows_break = state.tokens and state.tokens[-1].type in ("softbreak", "hardbreak")
    if not state.pos or (follows_break and state.tokens[-1].meta["span"][1] == state.pos):
        found = _LINE_MARK.match(state.src, state.pos, state.posMax) or found
    if found:
        state.push("extension", "", 0).info = found.lastgroup or ""
        state.pos = found.end()
    return bool(found)


def _with_offsets(rule: _Rule) -> _Rule:
    def located(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        new = state.tokens[count:]
        if rule in (rules_inline.emphasis.tokenize, rules_inline.strikethrough.tokenize):
            end = state.pos
            for token in reversed(new):  # Each marker is a text token, until it finds its partner.
                token.meta["span"] = (end - len(token.content), end)
                end -= len(token.content)
        elif new:
            new[-1].meta["span"] = (start, state.pos)
            if rule in (rules_inline.link, rules_inline.image):
                bracket = start + (rule is rules_inline.image)
                new[-1].meta["label_end"] = parseLinkLabel(state, bracket)
            if rule is rules_inline.link:
                opener = next(token for token in new if token.type == "link_open")
                opener.meta["span"] = (start, start + 1)
        return True

    return located


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 50}).enable(["table", "strikethrough"])
    parser.core.ruler.disable(["inline", "text_join"])  # `inline_tokens` does that, block by block.
    rules = parser.inline.ruler
    rules.after("text", "extension", _extension)
    for name, rule in zip(rules.get_active_rules(), list(rules.getRules("")), strict=True):
        if name != "text":
            rules.at(name, _with_offsets(rule))
    return parser


PARSER = _parser()


def inline_tokens(text: str, definitions: dict[str, Any]) -> list[Token]:
    """The tokens that are not plain text, each with its `span` in `meta`."""
    tokens = PARSER.inline.parse(text, PARSER, definitions, [])
    return [token for token in tokens if token.type != "text" and "span" in token.meta]


def pieces_of(text: str, tokens: list[Token]) -> Iterator[Piece]:
    place = 0
    for token in tokens:
        if piece := _piece(text, token, place):
            yield from _plain_pieces(text, place, piece.start)
            yield piece
            place = piece.end
    yield from _plain_pieces(text, place, len(text))


def _plain_pieces(text: str, start: int, end: int) -> Iterator[Piece]:
    for url in _URL.finditer(text, start, end):
        yield Piece("text", start, url.start())
        yield Piece("word", *url.span(), "url")
        start = url.end()
    if start < end:
        yield Piece("text", start, end)


def _piece(text: str, token: Token, earliest: int) -> Piece | None:
    start, end = token.meta["span"]
    if token.type in ("softbreak", "hardbreak"):
        if token.type == "softbreak" and not _OWN_LINE.match(text, start):
            return None  # It only wraps the text.
        return Piece("break", earliest + len(text[earliest:start].rstrip(" ")), end, token.type)
    if token.type == "text_special":
        if token.info == "entity":
            return entity_piece(text, start, end)
        return Piece("escape", start, end, token.content) if len(token.content) == 1 else None
    if token.type == "extension":
        kind = token.info
        if kind == "code":
            kind = "word" if code_kind(text[start:end]) == "expression" else "break"
        return Piece(kind, start, end, "extension")
    if token.type == "html_inline":
        tag = tag_piece(next(tokenize(text, start, end)))
        return Piece("break" if tag.kind == "block" else tag.kind, start, end, f"<{tag.name}>")
    if token.type == "link_close" and token.markup != "autolink":
        label_end = token.meta["label_end"]
        # With `[label]`, the text is also the name of the definition.
        is_named = text[label_end:end] in ("]", "][]")
        markup = f"][{one_line(text[start + 1 : label_end])}]" if is_named else ""
        return Piece("close", label_end, end, "link", markup)
    if token.nesting and token.markup != "autolink":
        start -= token.type == "strong_open"
        end += token.type == "strong_close"
        name = token.type.partition("_")[0]
        return Piece("open" if token.nesting > 0 else "close", start, end, name)
    return Piece("word", start, end, token.type)
