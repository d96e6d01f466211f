"""The passages of some HTML: the text between two block tags, and attributes' values."""

import bisect
import html
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from keras_transformer.documents import html_elements as elements
from keras_transformer.documents.document import UnwritableTranslationError
from keras_transformer.documents.html_tokens import TEMPLATE, Token, code_kind, tokenize
from keras_transformer.documents.inline_run import (
    CHANGED_MARKUP,
    Piece,
    neutral_text,
    one_line,
    outline,
    text_pieces,
    trimmed,
)
from keras_transformer.documents.neutral import escape_xml
from keras_transformer.documents.passages import Passage, resolve, untranslatable

_CODE = re.compile(TEMPLATE, re.DOTALL)
_PIECES = {"expression": "word", "statement": "break", "comment": "lone"}
_UNFINISHED = "a tag never ends, so the rest stays as it is. Write a < in text as &lt;"


class HtmlText:
    """`is_foreign` tells the start tags of elements that are in some other language.

    Markup at `anchor` stays in front. Markdown knows a block of HTML by it.
    """

    def __init__(
        self,
        text: str,
        tokens: Sequence[Token],
        is_foreign: Callable[[Token], bool] = lambda token: False,
        anchor: int = -1,
    ) -> None:
        self._text, self._tokens, self._anchor = text, tokens, anchor
        self._is_foreign = is_foreign
        self.ends = elements.element_ends(tokens)
        self._resumptions = [n for n in self.ends if elements.translate_mark(tokens[n])]
        self._resumptions.sort()
        self.passages: list[Passage] = []
        self.translated_tags: list[int] = []  # Indices of the start tags that are not ruled out.
        self._read(0, len(tokens))

    def _read(self, index: int, stop: int, in_picture: bool = False) -> None:
        run = _Run(self._text)
        scopes = [(stop, True)]  # Where each open element ends, and whether its text is wanted.
        while index < stop:
            while scopes[-1][0] <= index:
                scopes.pop()
            token, after, is_wanted = self._tokens[index], index + 1, scopes[-1][1]
            piece = tag_piece(token)
            if token.kind == "start":
                is_wanted = self._read_tag(index, is_wanted)
                if whole := self._copied_as(index, is_wanted, in_picture):
                    after = self.ends[index]
                    piece = Piece(whole, token.start, self._tokens[after - 1].end)
                else:
                    scopes.append((self.ends[index], is_wanted))
                if token.name in elements.CONTROLS and run.is_all_inside_pairs:
                    run = self._finish(run)
            if token.kind == "unfinished":
                self.passages.append(untranslatable(token.start, _UNFINISHED))
            if token.kind == "text" and (
                is_wanted or self._text[token.start : token.end].isspace()
            ):
                run.add(*text_pieces(self._text, token.start, token.end))
            elif piece.kind == "block" or token.start == self._anchor:
                run = self._finish(run)
            else:
                run.add(piece)
            index = after
        self._finish(run)

    def _read_tag(self, index: int, is_wanted: bool) -> bool:
        """Reads a start tag's attributes, and says whether its element's text is wanted."""
        token = self._tokens[index]
        mark = elements.translate_mark(token)
        is_wanted = (is_wanted if mark is None else mark) and not self._is_foreign(token)
        if is_wanted:
            self.translated_tags.append(index)
            self.passages += attribute_passages(self._text, token)
        return is_wanted and (bool(mark) or token.name not in elements.CODE)

    def _copied_as(self, index: int, is_wanted: bool, in_picture: bool) -> str:
        """The kind of piece that a whole element is, or nothing if its text must be read."""
        token, end = self._tokens[index], self.ends[index]
        if elements.is_void(token) and token.name not in elements.INLINE:
            return ""
        inner = self._tokens[index + 1 : min(end, index + 4)]
        is_short = len(inner) <= 2 and all(one.kind in ("text", "end") for one in inner)
        content = self._text[token.end : inner[0].end] if inner and inner[0].kind == "text" else ""
        if is_short and elements.is_icon(token, content):
            return "lone"
        if is_short and token.name in elements.INLINE and not content:
            # A script may fill it with a word.
            return "lone" if token.name in ("a", "i") or "icon" in token.get("class") else "empty"
        later = bisect.bisect_right(self._resumptions, index)
        resumes = later < len(self._resumptions) and self._resumptions[later] < end
        if token.name == "svg" and not in_picture and (is_wanted or not resumes):
            if is_wanted:  # Its labels are sentences of their own.
                self._read(index + 1, end, in_picture=True)
            return "empty"
        if is_wanted or resumes:
            return ""
        return "word" if token.name in elements.INLINE else "block"

    def _finish(self, run: "_Run") -> "_Run":
        text, pieces = self._text, trimmed(self._text, run.pieces)
        neutral = neutral_text(text, pieces, escape_xml)

        def restore(translation: str) -> str:
            written = neutral.restore(one_line(translation))
            if _outline(resolve(written, text)) != _outline(text[start:end]):
                raise UnwritableTranslationError(CHANGED_MARKUP)
            return written

        if neutral.has_words:
            start, end = pieces[0].start, pieces[-1].end
            self.passages.append(Passage(start, end, neutral.row, restore))
        return _Run(text)


class _Run:
    def __init__(self, text: str) -> None:
        self.pieces: list[Piece] = []
        self._text, self._depth = text, 0
        self._has_words = self._has_bare_words = False

    def add(self, *pieces: Piece) -> None:
        self.pieces += pieces
        for kind, start, end, *_ in pieces:
            self._depth = max(0, self._depth + (kind == "open") - (kind == "close"))
            if kind == "text" and any(map(str.isalpha, self._text[start:end])):
                self._has_words = True
                self._has_bare_words |= not self._depth

    @property
    def is_all_inside_pairs(self) -> bool:
        return self._has_words and not (self._has_bare_words or self._depth)


def tag_piece(token: Token) -> Piece:
    """What a token is in running text. One of the kind "block" ends that text."""
    if token.name in elements.INLINE_VOID:
        kind = elements.INLINE_VOID[token.name]
    elif token.name in elements.INLINE:
        kind = "close" if token.kind == "end" else "lone" if token.closes_itself else "open"
    else:
        kind = "word" if token.kind == "text" else _PIECES.get(token.kind, "block")
    return Piece(kind, token.start, token.end, token.name)


def _outline(written: str) -> Counter[tuple[int, str, str]]:
    def kind(token: Token) -> str:
        return "fixed" if token.kind == "statement" else tag_piece(token).kind

    tokens = (token for token in tokenize(written) if token.kind != "text")
    return outline((kind(token), token.name, written[token.start : token.end]) for token in tokens)


def attribute_passages(text: str, token: Token) -> Iterator[Passage]:
    for name in elements.text_attributes(token):
        if passage := _attribute_passage(text, *token.attributes[name][1:]):
            yield passage


def _attribute_passage(text: str, start: int, end: int) -> Passage | None:
    quote = text[start] if start < end and text[start] in "'\"" else ""
    start, end = start + len(quote), end - len(quote)
    pieces: list[Piece] = []
    place = start
    for code in _CODE.finditer(text, start, end):
        pieces += text_pieces(text, place, code.start())
        pieces.append(Piece(_PIECES[code_kind(code[0])], *code.span()))
        place = code.end()
    pieces += text_pieces(text, place, end)
    mark = quote or '"'
    neutral = neutral_text(text, pieces, lambda t: escape_xml(t).replace(mark, html.escape(mark)))

    def restore(translation: str) -> str:
        written = neutral.restore(one_line(translation))
        if _code_outline(resolve(written, text)) != _code_outline(text[start:end]):
            raise UnwritableTranslationError(CHANGED_MARKUP)
        return written if quote else f'"{written}"'

    return Passage(start, end, neutral.row.strip(" "), restore) if neutral.has_words else None


def _code_outline(value: str) -> Counter[tuple[int, str, str]]:
    codes = _CODE.findall(value)
    return outline(("fixed" if code_kind(c) == "statement" else "word", "", c) for c in codes)
