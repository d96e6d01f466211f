"""Penn Treebank brackets. A row has a tree's words, and the tree on one line under ROOT."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.lines import MAX_LINE_CHARACTERS, read_raw_lines
from keras_transformer.data.reading.rows import Row
from keras_transformer.errors import InputError

ROOT = "ROOT"
MAX_DEPTH = 200
# An opening bracket with its label, a closing one, or a word.
TOKEN = re.compile(r"\(\s*[^\s()]*|\)|[^\s()]+")
_OUTER_LABELS = "", ROOT, "TOP", "S1"
_TRACE = "-NONE-"
_FUNCTION_TAGS = re.compile(r"(?<=[^-=])[-=].*")
# Round brackets stay as -LRB- and -RRB-. The others need no escape, and users type them plainly.
_ESCAPES = {"-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}", r"\/": "/", r"\*": "*"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))


@dataclass
class _Bracket:
    label: str
    word: str = ""
    children: list[str] = field(default_factory=list)  # As text, which is empty for a trace.

    def __str__(self) -> str:
        """Without function tags, traces, or what only held traces."""
        content = self.word or " ".join(filter(None, self.children))
        label = self.label if self.word else _FUNCTION_TAGS.sub("", self.label)
        return f"({label} {content})" if content and label != _TRACE else ""


def read_treebank(path: str, settings: DataSettings) -> Iterator[Row]:
    tree = _Tree(0)
    for number, line in enumerate(map(str.strip, read_raw_lines(path, settings)), start=1):
        # The Penn Treebank's copyright notice, and comments between trees.
        if not tree.open and line.startswith(("*x*", "#")):
            continue
        for token in TOKEN.findall(line):
            tree = tree if tree.open else _Tree(number)
            try:
                if row := tree.add(token, number):
                    yield row
            except ValueError as error:
                raise InputError(f"{path}, {error}.") from None
    if tree.open:
        raise InputError(f"{path}, {tree.unclosed_error('the file ends')}.")


class _Tree:
    def __init__(self, line: int) -> None:
        self.open: list[_Bracket] = []
        self._line = line
        self._words: list[str] = []
        self._characters = 0

    def unclosed_error(self, before: str) -> ValueError:
        return ValueError(f"line {self._line:,}: this tree lacks a closing bracket when {before}")

    def add(self, token: str, line: int) -> Row | None:
        """Gives the row once the tree is whole."""
        self._characters += len(token)
        if self._characters > MAX_LINE_CHARACTERS:
            raise self.unclosed_error(f"it has {MAX_LINE_CHARACTERS:,} characters")
        if token.startswith("("):
            self._begin(token[1:].strip(), line)
        elif not self.open:
            raise ValueError(
                f"line {line:,}: {token[:20]!r} is outside any tree. "
                "The tree before it may have a closing bracket too many"
            )
        elif token == ")":
            return self._end(line)
        else:
            self._add_word(token, line)
        return None

    def _begin(self, label: str, line: int) -> None:
        if self.open and label in _OUTER_LABELS:
            raise self.unclosed_error(f"the next begins, on line {line:,}")
        if self.open and self.open[-1].word:
            raise ValueError(
                f"line {line:,}: no closing bracket follows {self.open[-1].word[:20]!r}"
            )
        if len(self.open) >= MAX_DEPTH:
            raise ValueError(f"line {line:,}: brackets are nested more than {MAX_DEPTH} deep")
        self.open.append(_Bracket(label))

    def _add_word(self, word: str, line: int) -> None:
        bracket = self.open[-1]
        if bracket.word or bracket.children or bracket.label in _OUTER_LABELS:
            raise ValueError(f"line {line:,}: {word[:20]!r} has no tag of its own, as in (NN dog)")
        bracket.word = _ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], word)
        if bracket.label != _TRACE:
            self._words.append(bracket.word)

    def _end(self, line: int) -> Row | None:
        bracket = self.open.pop()
        if not (bracket.word or bracket.children):
            raise ValueError(
                f"line {line:,}: ({bracket.label}) is empty. Write ) as -RRB- in a word"
            )
        if self.open:
            self.open[-1].children.append(str(bracket))
            return None
        children = bracket.children if bracket.label in _OUTER_LABELS else [str(bracket)]
        return Row(" ".join(self._words), str(_Bracket(ROOT, children=children)), self._line)
