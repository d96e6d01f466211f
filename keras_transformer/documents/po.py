"""gettext's PO catalogues. Babel parses them, but its writer would rewrap every entry."""

import itertools
import re
from collections.abc import Iterator, Sequence

from babel.messages.catalog import Message
from babel.messages.pofile import PoFileError, escape, read_po

from keras_transformer.documents.document import (
    Document,
    Edit,
    UnfitError,
    Unit,
    decode,
    edited,
    line_ending,
)
from keras_transformer.errors import InputError

_CHARSET = re.compile(r"(Content-Type:[^\n]*charset=)([\w-]+)")
_UNSET_CHARSETS = "CHARSET", "ASCII", "US-ASCII"
_LINE = re.compile(r'#.*|(?:msg\w+(?:\[\d\])?\s*)?"(?:[^"\\]|\\.)*"|', re.DOTALL)
# Babel refuses the blanks of a template's header, and none of these fields is needed here.
_STRICT_FIELD = re.compile(r'^((?:msgstr )?")(?=POT-Creation-Date:|PO-Revision-Date:|Language:)')
_RARE_ESCAPE = re.compile(r'(?<!\\)(?:\\\\)*\\[^\\nrt"]')


class Catalogue(Document):
    def _read(self, content: bytes) -> None:
        declared = _CHARSET.search(content.decode("latin-1"))
        is_set = declared and declared[2].upper() not in _UNSET_CHARSETS
        self._encoding = declared[2] if declared and is_set else "utf-8"
        self._text = decode(content, self.name, self._encoding)
        self._lines = self._text.split("\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self._lines)]
        self._newline = line_ending(self._text)
        self.messages = _parse(self._lines, self.name)
        named = re.search(r'(?m)^"Language: *([\w-]*)', self._text)
        self.languages = [("", named[1] if named else "")]
        self._wanted = [each for each in self.messages if not any(forms(each.string))]
        self._wanted = [each for each in self._wanted if all(map(str.strip, forms(each.id)))]
        self.units = [
            Unit(text, each.lineno or 0) for each in self._wanted for text in forms(each.id)
        ]

    def checked(self, index: int, translation: str) -> str:
        first = self.units[index].line - 1
        if _RARE_ESCAPE.search("".join(self._lines[first : self._msgstr_lines(first).start])):
            raise UnfitError("it has a control character")
        try:
            translation.encode(self._encoding)
        except UnicodeEncodeError:
            raise UnfitError(
                f"its translation is not {self._encoding}. Convert the file to UTF-8"
            ) from None
        return translation

    def write(self, translations: Sequence[str | None]) -> bytes:
        edits: list[Edit] = []
        remaining = iter(translations)
        for message in self._wanted:
            texts = [next(remaining) for _ in forms(message.id)]
            if None not in texts:
                edits += self._edits(message, list(map(str, texts)))
        text = edited(self._text, edits)
        declared = _CHARSET.search(text)
        if edits and declared and declared[2].upper() in _UNSET_CHARSETS:
            text = _CHARSET.sub(r"\1UTF-8", text, count=1)
        return text.encode(self._encoding)

    def _edits(self, message: Message, texts: list[str]) -> Iterator[Edit]:
        first = (message.lineno or 1) - 1
        lines = self._msgstr_lines(first)
        keywords = re.findall(
            r"(?m)^\s*(msgstr(?:\[\d\])?)", "\n".join(self._lines[lines.start : lines.stop])
        )
        # The first form is the singular, unless the language has only one.
        chosen = [
            texts[0] if n == 0 and len(keywords) > 1 else texts[-1] for n in range(len(keywords))
        ]
        written = self._newline.join(map(self._entry, keywords, chosen))
        end = self._starts[lines.stop - 1] + len(self._lines[lines.stop - 1].rstrip())
        yield Edit(self._starts[lines.start], end, written)
        if not message.fuzzy:
            yield self._fuzzy_flag(first)

    def _entry(self, keyword: str, text: str) -> str:
        lines = re.findall(r"[^\n]*\n|[^\n]+", text)
        return f"{keyword} " + self._newline.join(
            map(escape, lines if len(lines) == 1 else ["", *lines])
        )

    def _msgstr_lines(self, first: int) -> range:
        """Those of the entry whose msgid is on line `first`."""
        lines = self._lines
        start = next(n for n in itertools.count(first) if lines[n].lstrip().startswith("msgstr"))
        stop = start + 1
        while stop < len(lines) and lines[stop].lstrip().startswith(("msgstr", '"')):
            stop += 1
        return range(start, stop)

    def _fuzzy_flag(self, first: int) -> Edit:
        """gettext's way to say that a person must check an entry before it is used."""
        above = first
        while above and self._lines[above - 1].lstrip().startswith('"'):
            above -= 1
        if above and self._lines[above - 1].lstrip().startswith("msgctxt"):
            first = above - 1
        while first and self._lines[first - 1].startswith("#|"):
            first -= 1
        if first and self._lines[first - 1].startswith("#,"):
            place = self._starts[first - 1] + len("#,")
            return Edit(place, place, " fuzzy,")
        place = self._starts[first] + self._lines[first].startswith("\ufeff")
        return Edit(place, place, f"#, fuzzy{self._newline}")


def forms(text: str | Sequence[str] | None) -> list[str]:
    """The one form of a msgid or msgstr, or all those of a plural."""
    return [text or ""] if isinstance(text, str) or text is None else list(text)


def _parse(lines: Sequence[str], name: str) -> list[Message]:
    """The entries but for the header and the obsolete ones."""
    number = 0

    def checked_lines() -> Iterator[str]:
        nonlocal number
        for number, line in enumerate(lines, start=1):  # noqa: B007 (it is for an error)
            line = line.removeprefix("\ufeff").strip()
            if not _LINE.fullmatch(line):  # Babel would read it without its last character.
                raise ValueError("a line must be a comment, or end with one text in quotes")
            line = re.sub(r'^(msg\w+(?:\[\d\])?)\s*"', r'\1 "', line)
            if "Plural-Forms:" in line:
                line = re.sub(r"nplurals\s*=\s*\w+", "nplurals=10", line)
            yield "" if line.startswith("#-") else _STRICT_FIELD.sub(r"\1X-", line)

    try:
        catalogue = read_po(checked_lines(), ignore_obsolete=True, abort_invalid=True)
    except (PoFileError, ValueError, IndexError) as error:
        is_known = isinstance(error, PoFileError)
        line = error.lineno + 1 if isinstance(error, PoFileError) else number
        cause = str(error).rpartition(" on ")[0] if is_known else error
        raise InputError(f"{name}, line {line:,}: not a PO file: {cause!s:.200}.") from None
    return [message for message in catalogue if message.id]
