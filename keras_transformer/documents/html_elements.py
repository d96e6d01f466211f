"""What HTML's elements and attributes mean for a translation, and where each element ends."""

import re
from collections import Counter
from collections.abc import Sequence

from keras_transformer.documents.html_tokens import Token

_STYLES = {
    *("abbr", "acronym", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font"),
    *("i", "ins", "mark", "nobr", "q", "s", "small", "span", "strike", "strong", "sub", "sup"),
    *("time", "tspan", "u"),
}
# Inline within a sentence, but each is its own unit in a menu.
CONTROLS = {"a", "button", "label"}
INLINE_CODE = {"code", "kbd", "math", "samp", "tt", "var"}
INLINE = CONTROLS | _STYLES | INLINE_CODE
CODE = INLINE_CODE | {"listing", "metadata", "plaintext", "pre", "script", "style", "textarea"}
INLINE_VOID = {"br": "break", "img": "empty", "input": "empty", "wbr": "lone"}  # With their pieces.
_VOID = {"area", "base", "col", "embed", "hr", "link", "meta", "param", "source", "track"}

_CELLS, _ROWS = {"td", "th"}, {"td", "th", "tr"}
# The open elements that a start tag ends, if they have no end tag.
_ENDS = {
    **{name: {"dd", "dt"} for name in ("dd", "dt")},
    **dict.fromkeys(_CELLS, _CELLS),
    **{name: _ROWS | {"tbody", "tfoot", "thead"} for name in ("tbody", "tfoot", "thead")},
    "body": {"head"},
    "li": {"li"},
    "optgroup": {"optgroup", "option"},
    "option": {"option"},
    "tr": _ROWS,
}
_ENDS_PARAGRAPH = {
    *("address", "article", "aside", "blockquote", "details", "div", "dl", "fieldset", "figure"),
    *("footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "main", "nav", "ol"),
    *("p", "pre", "section", "table", "ul", *_ENDS),
} - {"optgroup", "option"}

_TEXT_ATTRIBUTES = {
    *("alt", "aria-description", "aria-label", "aria-placeholder", "aria-roledescription"),
    *("aria-valuetext", "placeholder", "title"),
}
_OWN_TEXT_ATTRIBUTES = {"optgroup": "label", "option": "label", "th": "abbr", "track": "label"}
_TEXT_META = re.compile(r"keywords|(?:\w+[:.])?(?:title|description|image:alt)")
_ICON_FONT = re.compile(r"material-?(?:icons|symbols)|google-symbols")
_ICON = re.compile(r"(?<![a-z])(?:icons?|symbols?)(?![a-z])")
_ICON_NAME = re.compile(r"\s*[a-z0-9_-]+\s*")


def is_void(token: Token) -> bool:
    return token.closes_itself or token.name in _VOID or token.name in INLINE_VOID


def translate_mark(token: Token) -> bool | None:
    """Whether the author wants an element translated, or None if that is up to its parent."""
    if token.get("translate") == "no" or "notranslate" in token.get("class").split():
        return False
    return (
        True if "translate" in token.attributes and token.get("translate") in ("", "yes") else None
    )


def is_icon(token: Token, content: str) -> bool:
    """An icon font draws a name, such as "home", as a picture."""
    names = f"{token.name} {token.get('class')}"
    if token.name in CONTROLS or token.name not in INLINE:
        names = token.name if "-" in token.name else ""
        if _ICON_FONT.search(token.get("class")):
            names += " icon"
    elif _ICON_FONT.search(names + token.get("style").replace(" ", "-")):
        return True
    return bool(_ICON.search(names) and _ICON_NAME.fullmatch(content))


def text_attributes(token: Token) -> list[str]:
    names = {*_TEXT_ATTRIBUTES, _OWN_TEXT_ATTRIBUTES.get(token.name)}
    if token.name == "meta":
        keys = map(token.get, ("name", "property", "itemprop"))
        names.add("content" if any(map(_TEXT_META.fullmatch, keys)) else None)
    elif token.name == "input":
        # A submit button with a name sends its value.
        is_label = token.get("type") == "submit" and not token.get("name")
        names.add("value" if is_label or token.get("type") in ("button", "reset") else None)
    elif token.name in ("link", "style"):
        names.remove("title")  # It names a set of style sheets.
    return [name for name in token.attributes if name in names]


def element_ends(tokens: Sequence[Token]) -> dict[int, int]:
    """Maps each start tag's index to that of the first token after its element."""
    ends: dict[int, int] = {}
    stack: list[int] = []
    open_names: Counter[str] = Counter()

    def close(index: int) -> str:
        name = tokens[stack[-1]].name
        ends[stack.pop()] = index
        open_names[name] -= 1
        return name

    for index, token in enumerate(tokens):
        if token.kind == "start":
            ended = {*_ENDS.get(token.name, ()), "p" if token.name in _ENDS_PARAGRAPH else None}
            while stack and tokens[stack[-1]].name in ended:
                close(index)
            stack.append(index)
            open_names[token.name] += 1
            if is_void(token):
                close(index + 1)
        elif token.kind == "end" and open_names[token.name]:
            while tokens[stack[-1]].name != token.name:
                close(index)
            close(index + 1)
    return ends | dict.fromkeys(stack, len(tokens))
