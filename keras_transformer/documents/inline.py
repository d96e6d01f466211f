"""A unit's text with its format's inline markup, as a row for a model, and back.

The row has the text unescaped, so that HTML inside an XLIFF file is markup to the model too. Each
piece of the format's own markup is a short token there, and comes back as it was written.
"""

import html
import re
from collections import Counter

from keras_transformer.documents.document import UnfitError

_TOKEN = re.compile(r"(</?kt\d+/?>|<b[rx] kt\d+/>|\{kt\d+\})")
_ENTITY = re.compile(r"&#?\w+;")


class InlineText:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._markup: dict[int, str] = {}  # By its token's place in `_parts`.
        self._open: list[tuple[str, int]] = []
        self.has_words = self._has_bare_words = False

    def add_text(self, text: str) -> None:
        self._parts.append(text)
        if any(map(str.isalpha, text)):
            self.has_words = True
            self._has_bare_words |= not self._open

    def add_word(self, markup: str) -> None:
        """It stands for text, as a variable does."""
        self._add("{{kt{}}}", markup)

    def add_empty(self, markup: str) -> None:
        """It stands for a word or for none, as its neighbours tell."""
        self._add("<kt{}/>", markup)

    def add_point(self, markup: str) -> None:
        self._add("<bx kt{}/>", markup)

    def add_break(self, markup: str) -> None:
        self._add("<br kt{}/>", markup)

    def open(self, name: str, markup: str) -> None:
        """A point, until `close` makes a pair of it."""
        self._open.append((name, len(self._parts)))
        self.add_point(markup)

    def close(self, name: str, markup: str) -> None:
        self.add_point(markup)
        if self._open and self._open[-1][0] == name:
            _, opener = self._open.pop()
            self._parts[opener], self._parts[-1] = f"<kt{opener}>", f"</kt{opener}>"

    @property
    def row(self) -> str:
        return "".join(self._parts)

    @property
    def is_only_pairs(self) -> bool:
        """Whether it has words, and all of them inside pairs that are closed."""
        return self.has_words and not (self._has_bare_words or self._open)

    def restore(self, translation: str) -> str:
        """Escaped, and with the markup for each token."""
        markup = {self._parts[place]: text for place, text in self._markup.items()}
        parts = _TOKEN.split(translation)
        if Counter(parts[1::2]) != Counter(markup.keys()) or not _nests(parts[1::2]):
            raise UnfitError("its markup cannot be kept")
        # The model escapes what it adds to a row with tags, and here the text is not escaped yet.
        texts = parts[::2]
        if not _ENTITY.search(self.row):
            texts = [text.replace("&lt;", "<").replace("&amp;", "&") for text in texts]
        parts[::2] = [html.escape(text, quote=False) for text in texts]
        parts[1::2] = [markup[token] for token in parts[1::2]]
        return "".join(parts)

    def _add(self, token: str, markup: str) -> None:
        self._markup[len(self._parts)] = markup
        self._parts.append(token.format(len(self._parts)))


def _nests(tokens: list[str]) -> bool:
    expected: list[str] = []
    for token in tokens:
        if re.fullmatch(r"<kt\d+>", token):
            expected.append(f"</{token[1:]}")
        elif token.startswith("</") and (not expected or expected.pop() != token):
            return False
    return True
