"""Running text with inline markup, as HTML and Markdown have it, in the neutral form and back."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from keras_transformer.documents.neutral import NeutralText
from keras_transformer.documents.passages import reference

SPACES = " \t\n\r\f"
CHANGED_MARKUP = "its translation would change the markup"
_SPACE_RUN = re.compile(f"[{SPACES}]+")
_ENTITY = re.compile(r"&(?:#[0-9]+|#[xX][0-9a-fA-F]+|[a-zA-Z][a-zA-Z0-9]*);?")
_LONGEST_ENTITY = 40
# An author escapes these to hide them from a template engine, or from a collector of addresses.
_KEPT_ESCAPED = frozenset("{}[]%$@`*_~|^\\")


class Piece(NamedTuple):
    kind: str  # "text", "escape", "word", "empty", "lone", "break", "open" or "close"
    start: int
    end: int
    name: str = ""  # What pairs a tag, or the character that an escape stands for.
    markup: str = ""  # To write in the place of the source's.


def text_pieces(text: str, start: int, end: int) -> Iterator[Piece]:
    """Splits text at its entities."""
    for found in _ENTITY.finditer(text, start, end):
        if found[0].endswith(";") or _character(found[0]) != found[0]:
            yield Piece("text", start, found.start())
            yield entity_piece(text, *found.span())
            start = found.end()
    yield Piece("text", start, end)


def entity_piece(text: str, start: int, end: int) -> Piece:
    """The model reads letters and punctuation. Other entities are copied."""
    character = _character(text[start:end])
    kind = unicodedata.category(character[0])[0] if character else "C"
    if character == text[start:end] or kind == "C":
        return Piece("empty" if character.isspace() else "word", start, end)
    if kind == "Z":
        return Piece("empty", start, end)
    if kind == "S" and not character.isascii():
        return Piece("word", start, end)
    return Piece("escape", start, end, character)


def _character(entity: str) -> str:
    return html.unescape(entity) if len(entity) <= _LONGEST_ENTITY else ""


def trimmed(text: str, pieces: Sequence[Piece]) -> list[Piece]:
    """Without the white space, breaks and lone tags at either end, which stay where they are."""
    inner = [
        index
        for index, (kind, start, end, *_) in enumerate(pieces)
        if kind not in ("lone", "break") and text[start:end].strip(SPACES + "\ufeff")
    ]
    kept = list(pieces[inner[0] : inner[-1] + 1]) if inner else []
    if kept and kept[0].kind == "text":
        size = len(text[kept[0].start : kept[0].end].lstrip(SPACES + "\ufeff"))
        kept[0] = kept[0]._replace(start=kept[0].end - size)
    if kept and kept[-1].kind == "text":
        size = len(text[kept[-1].start : kept[-1].end].rstrip(SPACES))
        kept[-1] = kept[-1]._replace(end=kept[-1].start + size)
    return kept


def neutral_text(
    text: str, pieces: Sequence[Piece], escape: Callable[[str], str], offset: int = 0
) -> NeutralText:
    """`offset` is where `text` starts in its file."""
    spellings: dict[int, str] = {}
    run = NeutralText(lambda plain: _escape_except(plain, escape, spellings))
    literal = {c for piece in pieces if piece.kind == "text" for c in text[piece.start : piece.end]}
    add = {"empty": run.add_empty, "lone": run.add_lone_tag, "break": run.add_break}
    pending: list[str] = []  # Joined first, since an escape may be part of what looks like a token.
    for kind, start, end, name, own_markup in pieces:
        if kind == "text":
            pending.append(_SPACE_RUN.sub(" ", text[start:end]))
        elif kind == "escape" and not (name in _KEPT_ESCAPED and name in literal):
            pending.append(name)
            if name in _KEPT_ESCAPED:
                spellings[ord(name)] = text[start:end] + ";" * _lacks_semicolon(text[start:end])
        else:
            run.add_text("".join(pending))
            pending.clear()
            markup = own_markup or reference(offset + start, offset + end)
            if kind in ("open", "close"):
                (run.open if kind == "open" else run.close)(name, markup)
            else:
                add.get(kind, run.add_word)(markup)
    run.add_text("".join(pending))
    return run


def _lacks_semicolon(escape: str) -> bool:
    return escape.startswith("&") and not escape.endswith(";")


def _escape_except(plain: str, escape: Callable[[str], str], spellings: dict[int, str]) -> str:
    """Escapes text, but for the characters that the source spells in its own way."""
    if not spellings:
        return escape(plain)
    parts = re.split(f"([{re.escape(''.join(map(chr, spellings)))}])", plain)
    parts[::2] = map(escape, parts[::2])
    parts[1::2] = [spellings[ord(character)] for character in parts[1::2]]
    return "".join(parts)


def one_line(translation: str) -> str:
    return _SPACE_RUN.sub(" ", translation).strip(" ")


def outline(marks: Iterable[tuple[str, str, str]]) -> Counter[tuple[int, str, str]]:
    """What a translation must keep of a run's markup, given as kinds, names and spellings.

    That is each mark with the tag around it. Siblings may change places, but nothing may pass a
    mark of the kind "fixed", or an end tag whose start is outside the run.
    """
    found: Counter[tuple[int, str, str]] = Counter()
    around, stretch = [("", "")], 0
    for kind, name, spelling in marks:
        found[stretch, around[-1][1], spelling] += 1
        if kind == "open":
            around.append((name, spelling))
        elif kind == "close" and around[-1][0] == name:
            around.pop()
        elif kind in ("close", "fixed"):
            stretch += 1
    return found
