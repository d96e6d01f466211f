"""Sentences that a programmer wrapped by hand are joined for the model, and wrapped again."""

import re
from typing import NamedTuple

from more_itertools import split_when

from keras_transformer.documents.document import UnwritableTranslationError

_ENDED = re.compile(r"""(?:[.!?:…]["')\]’”»]?|[>{}\r=-])[ \t]*\Z""")
_PLACEHOLDER_AT_END = re.compile(r"\{[\w:!.]{0,40}\}[ \t]*\Z")
_ITEM = re.compile(r"[-*+•#$>|<\[]|\(?(?:\d{1,3}|[a-z])[.)] |[^\s:]{1,20}(?: [^\s:]{1,20})?: ")
_COLUMNS = re.compile(r"[^\s.!?](?:\t| {2})")
# A space inside a tag or a placeholder is no place for a line break.
_WORD = re.compile(r"([ \t]*)((?:<[^<>]*>|\{[^{}]*\}|%\([^()]*\)|% |[^ \t])+|\Z)")
_FULL_LINE = 40  # A shorter line was not ended for want of room.


class _Paragraph(NamedTuple):
    width: int  # 0 if it was one line.
    indent: str  # Of the lines after its first.


class WrappedText:
    def __init__(self, text: str) -> None:
        lines = text.split("\n")
        width = max(map(len, lines))
        groups = list(split_when(lines, lambda line, after: not _goes_on(line, after, width)))
        self.joined = "\n".join(map(_join, groups))
        self._paragraphs = [
            _Paragraph(max(map(len, each)), _indent(each[1])) if each[1:] else _Paragraph(0, "")
            for each in groups
        ]

    def wrap(self, translation: str) -> str:
        """The translation of `joined`, with lines as wide as the source's."""
        lines = translation.split("\n")
        if len(lines) != len(self._paragraphs):
            raise UnwritableTranslationError("its line breaks cannot be kept")
        return "\n".join(map(_wrap, lines, self._paragraphs))


def _goes_on(line: str, after: str, width: int) -> bool:
    """Whether the sentence goes on in the line after."""
    words, start = line.split(), after.strip()
    is_ended = _ENDED.search(line[-60:]) and not _PLACEHOLDER_AT_END.search(line[-60:])
    if not (words and start) or is_ended or _ITEM.match(start) or _COLUMNS.search(start):
        return False
    if start.split()[0] == words[0] and len(words[0]) > 3:
        return False  # Another way to call a command.
    if _COLUMNS.search(line.strip()) and len(_indent(after)) <= len(_indent(line)):
        return False  # The next row of a table.
    if start[0].islower():
        # One word is an item of a list, unless it ends the sentence.
        return len(words) > 1 or start.endswith((".", "!", "?"))
    is_full = len(line) + 1 + len(start.split()[0]) > max(width - 10, _FULL_LINE)
    # A short word such as "the" or "in" ends no sentence, so a name or a number follows.
    last = words[-1]
    return last.endswith(",") or (last.islower() and last.isalpha() and (is_full or len(last) < 4))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _join(lines: list[str]) -> str:
    return _indent(lines[0]) + " ".join(map(str.strip, lines)) if lines[1:] else lines[0]


def _wrap(text: str, paragraph: _Paragraph) -> str:
    if not paragraph.width:
        return text
    parts: list[str] = []
    column = 0
    for gap, word in _WORD.findall(text):
        if word and parts and column + len(gap + word) > paragraph.width:
            parts.append("\n")
            gap, column = paragraph.indent, 0
        parts.append(gap + word)
        column += len(gap + word)
    return "".join(parts)
