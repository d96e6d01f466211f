"""Converts text with a format's inline markup into a row for the model, and back.

Each piece of the format's own markup becomes a short token in the row, and is restored as it was
written. The text is unescaped, so that HTML inside an XLIFF file is markup to the model too.
"""

import html
import re
from collections import Counter

from keras_transformer.documents.document import UnwritableTranslationError

_TOKEN = re.compile(r"(</?kt\d+/?>|<b[rx] kt\d+/>|\{kt\d+\})")
_ENTITY = re.compile(r"&#?\w+;")


class InlineText:
    def __init__(self) -> None:
        self._parts: list[str] = []
        # The original markup, by its token's index in `_parts`.
        self._markup: dict[int, str] = {}
        self._open: list[tuple[str, int]] = []
        self.has_words = self._has_bare_words = False

    def add_text(self, text: str) -> None:
        self._parts.append(text)
        if any(map(str.isalpha, text)):
            self.has_words = True
            self._has_bare_words |= not self._open

    def add_word(self, markup: str) -> None:
        """Adds markup that stands for a word, such as a variable."""
        self._add("{{kt{}}}", markup)

    def add_empty(self, markup: str) -> None:
        """Adds an empty element. The model's masking decides by context whether it is a word."""
        self._add("<kt{}/>", markup)

    def add_lone_tag(self, markup: str) -> None:
        """Adds markup that only marks a position, such as a comment or half of a pair."""
        self._add("<bx kt{}/>", markup)

    def add_break(self, markup: str) -> None:
        self._add("<br kt{}/>", markup)

    def open(self, name: str, markup: str) -> None:
        """Adds an opening tag, which counts as a lone tag until `close` pairs it."""
        self._open.append((name, len(self._parts)))
        self.add_lone_tag(markup)

    def close(self, name: str, markup: str) -> None:
        self.add_lone_tag(markup)
        if self._open and self._open[-1][0] == name:
            _, opener = self._open.pop()
            self._parts[opener], self._parts[-1] = f"<kt{opener}>", f"</kt{opener}>"

    @property
    def row(self) -> str:
        return "".join(self._parts)

    @property
    def is_all_inside_pairs(self) -> bool:
        """Whether there are words, and all of them are inside closed tag pairs."""
        return self.has_words and not (self._has_bare_words or self._open)

    def restore(self, translation: str) -> str:
        """The translation, escaped, and with each token replaced by its original markup."""
        markup = {self._parts[place]: text for place, text in self._markup.items()}
        parts = _TOKEN.split(translation)
        if Counter(parts[1::2]) != Counter(markup.keys()) or not _is_well_nested(parts[1::2]):
            raise UnwritableTranslationError("its markup cannot be kept")
        # The model escapes `<` and `&` in a row with tags. That is undone, to escape only once.
        texts = parts[::2]
        if not _ENTITY.search(self.row):
            texts = [text.replace("&lt;", "<").replace("&amp;", "&") for text in texts]
        parts[::2] = [html.escape(text, quote=False) for text in texts]
        parts[1::2] = [markup[token] for token in parts[1::2]]
        return "".join(parts)

    def _add(self, token: str, markup: str) -> None:
        self._markup[len(self._parts)] = markup
        self._parts.append(token.format(len(self._parts)))


def _is_well_nested(tokens: list[str]) -> bool:
    expected: list[str] = []
    for token in tokens:
        if re.fullmatch(r"<kt\d+>", token):
            expected.append(f"</{token[1:]}")
        elif token.startswith("</") and (not expected or expected.pop() != token):
            return False
    return True
