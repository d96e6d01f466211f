"""gettext's PO catalogues. Babel parses them, but its writer would rewrap every entry."""

import itertools
import re
from collections.abc import Iterator, Sequence

from babel.messages.catalog import Message
from babel.messages.pofile import PoFileError, escape, read_po

from keras_transformer.documents.document import (
    Document,
    Edit,
    Unit,
    UnwritableTranslationError,
    apply_edits,
    decode,
    line_ending,
)
from keras_transformer.errors import InputError

_CHARSET = re.compile(r"(Content-Type:[^\n]*charset=)([\w-]+)")
_UNSET_CHARSETS = "CHARSET", "ASCII", "US-ASCII"
_LINE = re.compile(r'#.*|(?:msg\w+(?:\[\d\])?\s*)?"(?:[^"\\]|\\.)*"|', re.DOTALL)
_HEADER = re.compile(r'(?m)^\ufeff?msgid\s*""\s*\nmsgstr((?:\s*".*")+)')
# Babel rejects a template's unfilled header, so it is given one that allows any plural.
_LENIENT_HEADER = 'msgid ""', r'msgstr "Plural-Forms: nplurals=10;\n"'
_COLUMN_GAP = re.compile(r"(?<=[^\s.!?])(?=\t| {2})")
_COLUMN_BREAK = (
    "\x1e"  # The model treats this as a line break, and so keeps the spacing of columns.
)
_RARE_ESCAPE = re.compile(r'(?<!\\)(?:\\\\)*\\[^\\nrt"]')


class Catalogue(Document):
    def _read(self, content: bytes) -> None:
        header = _HEADER.search(content.decode("latin-1").removeprefix("\xef\xbb\xbf"))
        fields = header[1] if header else ""
        charset, language = _CHARSET.search(fields), re.search(r'"Language: *([\w-]*)', fields)
        self._lacks_charset = bool(charset and charset[2].upper() in _UNSET_CHARSETS)
        self._encoding = charset[2] if charset and not self._lacks_charset else "utf-8"
        self.languages = [("", language[1] if language else "")]
        self._text = decode(content, self.name, self._encoding)
        self._lines = self._text.split("\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self._lines)]
        self._newline = line_ending(self._text)
        self.messages = _parse(self._text, self.name)
        self._untranslated = [each for each in self.messages if not any(forms(each.string))]
        self._untranslated = [
            each for each in self._untranslated if all(map(str.strip, forms(each.id)))
        ]
        self.units = [
            Unit(_COLUMN_GAP.sub(_COLUMN_BREAK, text), each.lineno or 0)
            for each in self._untranslated
            for text in forms(each.id)
        ]

    def prepare_translation(self, index: int, translation: str) -> str:
        first = self.units[index].line - 1
        if _RARE_ESCAPE.search("".join(self._lines[first : self._msgstr_lines(first).start])):
            raise UnwritableTranslationError("it has a control character")
        try:
            translation.encode(self._encoding)
        except UnicodeEncodeError:
            raise UnwritableTranslationError(
                f"its translation is not {self._encoding}. Convert the file to UTF-8"
            ) from None
        return translation.replace(_COLUMN_BREAK, "")

    def write(self, translations: Sequence[str | None]) -> bytes:
        edits: list[Edit] = []
        remaining = iter(translations)
        for message in self._untranslated:
            texts = [next(remaining) for _ in forms(message.id)]
            if None not in texts:
                edits += self._edits(message, list(map(str, texts)))
        text = apply_edits(self._text, edits)
        if edits and self._lacks_charset:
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
        """The msgstr lines of the entry whose msgid is on line `first`."""
        lines = self._lines
        start = next(n for n in itertools.count(first) if lines[n].lstrip().startswith("msgstr"))
        return range(start, max(self._leading_lines(("msgstr", '"'), range(start, len(lines)))) + 1)

    def _fuzzy_flag(self, first: int) -> Edit:
        """Marks an entry as fuzzy, which tells gettext that a person must review it before use."""
        above = self._leading_lines(('"', "msgctxt", "#|", "#,"), range(first - 1, -1, -1))
        # Quoted lines at the top of this range belong to the previous entry.
        own = [n for n in above if not self._lines[n].lstrip().startswith('"')]
        line = self._lines[top := min(own, default=first)]
        if line.lstrip().startswith("#,"):
            place = self._starts[top] + line.index(",") + 1
            return Edit(place, place, " fuzzy,")
        place = self._starts[top] + line.startswith("\ufeff")
        return Edit(place, place, f"#, fuzzy{self._newline}")

    def _leading_lines(self, starts: tuple[str, ...], numbers: range) -> Iterator[int]:
        """The leading line numbers whose lines start with one of `starts`, skipping blank lines."""
        filled = (n for n in numbers if self._lines[n].strip())
        return itertools.takewhile(lambda n: self._lines[n].lstrip().startswith(starts), filled)


def forms(text: str | Sequence[str] | None) -> list[str]:
    """All the plural forms of a msgid or msgstr, or its single form."""
    return [text or ""] if isinstance(text, str) or text is None else list(text)


def _parse(text: str, name: str) -> list[Message]:
    """The catalogue's entries, without the header and the obsolete ones."""
    number = 0

    def lenient(header: re.Match[str]) -> str:
        return "\n".join(_LENIENT_HEADER) + "\n" * (header[0].count("\n") - 1)

    def checked_lines() -> Iterator[str]:
        nonlocal number
        lines = _HEADER.sub(lenient, text, count=1).removeprefix("\ufeff").split("\n")
        for number, line in enumerate(map(str.strip, lines), start=1):  # noqa: B007 (for errors)
            if not _LINE.fullmatch(line):  # Babel would silently drop its last character.
                raise ValueError("a line must be a comment, or end with one text in quotes")
            # Babel refuses these two kinds of comment, which gettext's own tools write.
            if line.startswith(("#~|", "#-")):
                line = ""
            yield re.sub(r'^(msg\w+(?:\[\d\])?)\s*"', r'\1 "', line)

    try:
        catalogue = read_po(checked_lines(), ignore_obsolete=True, abort_invalid=True)
    except (PoFileError, ValueError, IndexError) as error:
        is_known = isinstance(error, PoFileError)
        line = error.lineno + 1 if isinstance(error, PoFileError) else number
        cause = str(error).rpartition(" on ")[0] if is_known else error
        raise InputError(f"{name}, line {line:,}: not a PO file: {cause!s:.200}.") from None
    return [message for message in catalogue if message.id]
