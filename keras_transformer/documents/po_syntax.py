"""The syntax of gettext's PO files. Entries know their offsets, so edits change nothing else.

Babel and polib refuse layouts that msgfmt takes, and neither gives offsets.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from keras_transformer.documents.document import decode
from keras_transformer.errors import InputError

_TOKEN = re.compile(
    r"[\s\ufeff]*(?:(?P<comment>#[^\r\n]*)"
    r"|(?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:\s*\[\s*\d{1,3}\s*\])?|domain)"
    r'|(?P<string>"[^"\\\n]*(?:\\(?:\r\n|.)[^"\\\n]*)*")|(?P<other>.|\Z))',
    re.DOTALL,
)
_NUMBERED_BYTE = r"\\(?:[0-3][0-7]{2}|[0-7]{1,2}|x[\da-fA-F]{1,2})"
_ESCAPE = re.compile(rf"((?:{_NUMBERED_BYTE})+)|\\(\r\n|.)", re.DOTALL)
_BY_LETTER = dict(zip('ntrabfv"\\', '\n\t\r\a\b\f\v"\\', strict=True))
_WRITTEN = {code: f"\\{code:03o}" for code in range(32)} | {
    ord(character): f"\\{letter}" for letter, character in _BY_LETTER.items()
}
_UNSET_CHARSETS = "", "CHARSET", "ASCII", "US-ASCII"


class Token(NamedTuple):
    kind: str  # A group's name in `_TOKEN`.
    text: str
    start: int
    end: int
    line: int


@dataclass(slots=True)
class Entry:
    comments: list[Token]
    start: int  # Of its first keyword.
    line: int  # Of its msgid.
    context: str | None = None
    sources: list[str] = field(default_factory=list)  # The msgid, and any msgid_plural.
    targets: list[str] = field(default_factory=list)
    targets_start: int = 0
    end: int = 0

    @property
    def flags(self) -> list[str]:
        lines = (each.text[2:] for each in self.comments if each.text.startswith("#,"))
        return " ".join(lines).replace(",", " ").split()

    @property
    def is_header(self) -> bool:
        return self.sources == [""] and self.context is None


class PoFile:
    def __init__(self, content: bytes, name: str) -> None:
        self._name = name
        # The header names the encoding, and is itself ASCII where that matters.
        as_bytes = content.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
        if as_bytes.startswith(("\xff\xfe", "\xfe\xff")):
            raise InputError(f"{name}, line 1: gettext reads no UTF-16. Save it as UTF-8.")
        header = next(
            (each for each in _entries(as_bytes, name, "latin-1") if each.is_header), None
        )
        self._fields = header.targets[0] if header else ""
        found = re.search(r"charset=([\w-]*)", self.field("Content-Type"))
        charset = found[1] if found else ""
        self.has_charset = charset.upper() not in _UNSET_CHARSETS
        self.encoding = charset if self.has_charset else "utf-8"
        self.text = decode(content, name, self.encoding)
        language = self.field("Language")
        self.language = "" if language in ("LANGUAGE", "LL", "LL_CC") else language

    @functools.cached_property
    def entries(self) -> list[Entry]:
        """With the header, and without obsolete entries."""
        return list(_entries(self.text, self._name, self.encoding))

    def field(self, name: str) -> str:
        """Its value in the header, or empty."""
        found = re.search(rf"(?im)^{name}:(.*)", self._fields)
        return found[1].strip() if found else ""


def with_field(header: str, name: str, value: str) -> str:
    line = f"{name}: {value}"
    changed, count = re.subn(rf"(?im)^{name}:.*", lambda _: line, header, count=1)
    return changed if count else f"{header.rstrip()}\n{line}\n".lstrip()


def written_targets(texts: list[str], is_plural: bool, newline: str) -> str:
    """An entry's msgstr lines."""

    def quoted(text: str) -> str:
        lines = re.findall(r"[^\n]*\n|[^\n]+", text)
        lines = lines if len(lines) == 1 else ["", *lines]
        return newline.join(f'"{line.translate(_WRITTEN)}"' for line in lines)

    return newline.join(
        f"msgstr{f'[{form}]' * is_plural} {quoted(text)}" for form, text in enumerate(texts)
    )


class _PoSyntaxError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line:,}: not a PO file: {cause}")


class _Statement(NamedTuple):
    """A keyword with its strings."""

    comments: list[Token]
    keyword: Token
    strings: list[Token]


def _entries(text: str, name: str, encoding: str) -> Iterator[Entry]:
    entry, previous = None, ""
    try:
        for comments, token, strings in _statements(text):
            keyword = "".join(token.text.split())
            if not strings:
                raise _PoSyntaxError(token.line, f"{keyword} has no text in quotes")
            if keyword in ("msgctxt", "msgid", "domain") and previous != "msgctxt":
                yield from _finished(entry)
                entry = None if keyword == "domain" else Entry(comments, token.start, token.line)
            elif not entry or keyword not in _next_keywords(entry):
                raise _PoSyntaxError(token.line, f"{keyword} is out of place")
            previous = keyword
            if entry:
                _add(entry, token, _unescaped(strings, encoding))
                entry.end = strings[-1].end
        yield from _finished(entry)
    except _PoSyntaxError as error:
        raise InputError(f"{name}, {error}.") from None


def _next_keywords(entry: Entry) -> tuple[str, ...]:
    if len(entry.sources) == 2:
        return (f"msgstr[{len(entry.targets)}]",)
    if not entry.sources:
        return ("msgid",)
    return () if entry.targets else ("msgid_plural", "msgstr")


def _add(entry: Entry, keyword: Token, text: str) -> None:
    if keyword.text == "msgctxt":
        entry.context = text
    elif keyword.text.startswith("msgid"):
        entry.line = entry.line if entry.sources else keyword.line
        entry.sources.append(text)
    else:
        entry.targets_start = entry.targets_start or keyword.start
        entry.targets.append(text)


def _finished(entry: Entry | None) -> Iterator[Entry]:
    if entry and not entry.targets:
        raise _PoSyntaxError(entry.line, "missing msgstr")
    if entry:
        yield entry


def _statements(text: str) -> Iterator[_Statement]:
    comments: list[Token] = []
    statement = None
    for token in _tokens(text):
        if token.kind == "string" and statement:
            statement.strings.append(token)
            continue
        if token.kind in ("string", "other"):
            cause = "a quote is not closed" if token.text == '"' else f"unexpected {token.text:.40}"
            raise _PoSyntaxError(token.line, cause)
        if statement:
            yield statement
        if token.kind == "keyword":
            statement, comments = _Statement(comments, token, []), []
        elif token.text.startswith("#~"):  # The comments above belong to this obsolete entry.
            statement, comments = None, []
        else:
            statement = None
            comments.append(token)
    if statement:
        yield statement


def _tokens(text: str) -> Iterator[Token]:
    line, counted = 1, 0
    for found in _TOKEN.finditer(text):
        kind = str(found.lastgroup)
        start, end = found.span(kind)
        line, counted = line + text.count("\n", counted, start), start
        if end > start:
            yield Token(kind, found[kind], start, end, line)


def _unescaped(strings: list[Token], encoding: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[1]:
            numbers = found[1].split("\\")[1:]
            codes = (int(each[1:], 16) if each[0] == "x" else int(each, 8) for each in numbers)
            return bytes(codes).decode(encoding, "replace")
        if found[2].endswith("\n"):  # The string goes on in the next line.
            return ""
        # msgfmt refuses other escapes, but the tools of other languages write and read them.
        return _BY_LETTER.get(found[2], found[0])

    return "".join(_ESCAPE.sub(character, each.text[1:-1]) for each in strings)
