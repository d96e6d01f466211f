"""The neutral form: plain text, with a numbered token in the place of each piece of syntax.

Every parser builds one for the model, and gets its own syntax back in the translation.

    {kt1}          stands for a word: {kt1:n} for a number. With :o or :no, they keep their order.
    <kt1> </kt1>   go around the translation of their words
    <bx kt1/>      stays between the same words
    <kt1/>         is one of the first or the third kind, as its context shows
    <br kt1/>      ends a sentence
"""

import html
import re
from collections import Counter
from collections.abc import Callable

from keras_transformer.documents.document import UnwritableTranslationError

TOKEN = re.compile(r"(</?kt\d+/?>|<b[rx] kt\d+/>|\{kt\d+(?::(?:no?|o))?\})")
_TAG_OR_ENTITY = re.compile(r"</?[a-zA-Z\d][^<>]*>|&#?\w+;")
_ENTITY = re.compile(r"&#?\w+;")


def escape_xml(text: str) -> str:
    return html.escape(text, quote=False)


class NeutralText:
    """Text is added unescaped, so that HTML inside an XLIFF file is markup to the model too.

    `escape` writes text in the format's own syntax. A single message has none.
    """

    def __init__(self, escape: Callable[[str], str] | None = escape_xml) -> None:
        self._escape = escape
        self._parts: list[str] = []
        self._markup: dict[int, str] = {}  # As it was written, by its token's index in `_parts`.
        self._open: list[tuple[str, int]] = []
        self.has_words = False

    def add_text(self, text: str) -> None:
        for place, part in enumerate(TOKEN.split(text)):
            if place % 2:
                self.add_word((self._escape or str)(part))  # It only looks like a token.
            elif part:
                self._parts.append(part)
                self.has_words |= any(map(str.isalpha, part))

    def add_token(self, token: str) -> None:
        """Adds a token of another parser, which has been over the text first, in the same role."""
        if token.startswith("{"):
            kind = token.partition(":")[2]
            self.add_word(token, "n" in kind, "o" in kind)
        elif token.startswith("<b"):
            (self.add_break if token.startswith("<br") else self.add_lone_tag)(token)
        elif token.endswith("/>"):
            self.add_empty(token)
        else:
            (self.close if token.startswith("</") else self.open)(token.strip("</>"), token)

    def add_word(self, markup: str, is_number: bool = False, keeps_order: bool = False) -> None:
        """Adds markup that stands for a word, such as a variable."""
        kind = "n" * is_number + "o" * keeps_order
        self._add(f"{{{{kt{{}}{kind and ':'}{kind}}}}}", markup)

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

    def restore(self, translation: str) -> str:
        """The translation, with its text escaped, and each token replaced by its markup."""
        markup = {self._parts[place]: text for place, text in self._markup.items()}
        parts = TOKEN.split(translation)
        if Counter(parts[1::2]) != Counter(markup.keys()) or not _is_well_nested(parts[1::2]):
            raise UnwritableTranslationError("its markup cannot be kept")
        # The model escapes `<` and `&` in a row with tags, and takes these tokens for tags too.
        texts = parts[::2]
        own_syntax = _ENTITY if self._escape else _TAG_OR_ENTITY
        if not own_syntax.search(TOKEN.sub("", self.row)):
            texts = [text.replace("&lt;", "<").replace("&amp;", "&") for text in texts]
        parts[::2] = map(self._escape or str, texts)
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
