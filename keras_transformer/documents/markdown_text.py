"""The passages of one Markdown paragraph, heading or table cell."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from markdown_it.token import Token

from keras_transformer.documents import html_elements as elements
from keras_transformer.documents.document import UnwritableTranslationError
from keras_transformer.documents.html_text import attribute_passages
from keras_transformer.documents.html_tokens import tokenize
from keras_transformer.documents.inline_run import (
    CHANGED_MARKUP,
    SPACES,
    Piece,
    neutral_text,
    one_line,
    outline,
    trimmed,
)
from keras_transformer.documents.markdown_pieces import PARSER, inline_tokens, pieces_of
from keras_transformer.documents.passages import Passage, resolve

# A backtick or a `<` could find its partner in an image's description, which is checked apart.
_ALWAYS = r"\\(?![\w ])|\\(?=_)|&(?=#?\w+;)|`|<(?![\s\d=])"
# Escapes make the file hard to read, so each pattern is tried only if the one before is not enough.
_ESCAPED = (_ALWAYS, r"[\\`*_\[\]<~$]|&(?=#?\w+;)|!$|^[(:]|\{(?=[{%#.:])|:(?=[\w+-]+:)|(?<= )#")
_BLOCK_START = re.compile(r"^(?:\d{1,9}(?=[.)](?: |$))|(?=[-+#>=|:~]))")
_SPACE_INSIDE_PAIR = re.compile(r"((?:<kt\d+>)+) | ((?:</kt\d+>)+)")
_TITLE = re.compile(r'\s"([^"\\\n&]+)"\s*\)\Z')
_PLAIN_LABEL = re.compile(r"[^\\`*\[\]<&{\n]+")


class MarkdownText:
    """The stretch from `start` to `end` of `file`, in which containers' marks are blanked.

    `block` is "paragraph", "heading", "underlined" or "cell". `definitions` are those of links.
    """

    def __init__(
        self, file: str, start: int, end: int, block: str, definitions: dict[str, Any]
    ) -> None:
        self._file, self._start, self._text = file, start, file[start:end]
        self._block, self._definitions = block, definitions

    def passages(self) -> Iterator[Passage]:
        tokens = inline_tokens(self._text, self._definitions)
        pieces = list(self._with_copied_elements(list(pieces_of(self._text, tokens))))
        yield from self._labels(tokens, pieces)
        self._pieces = trimmed(self._text, pieces)
        neutral = neutral_text(self._text, self._pieces, str, self._start)
        if neutral.has_words:
            start, end = self._pieces[0].start, self._pieces[-1].end
            yield Passage(self._start + start, self._start + end, neutral.row, self._restore)

    def _with_copied_elements(self, pieces: list[Piece]) -> Iterator[Piece]:
        """Makes one word of each HTML element that is code, or is not to be translated."""
        places = [n for n, piece in enumerate(pieces) if piece.name.endswith(">")]
        places = [n for n in places if pieces[n].kind != "escape"]
        tags = [next(tokenize(self._text, pieces[n].start, pieces[n].end)) for n in places]
        done = 0
        for first, after in sorted(elements.element_ends(tags).items()):
            tag, last = tags[first], tags[after - 1]
            if places[first] < done or last.kind != "end" or last.name != tag.name:
                continue
            content = self._text[tag.end : last.start] if after == first + 2 else ""
            is_icon = elements.is_icon(tag, content)
            if is_icon or tag.name in elements.CODE or elements.translate_mark(tag) is False:
                yield from pieces[done : places[first]]
                yield Piece("lone" if is_icon else "word", tag.start, last.end)
                done = places[after - 1] + 1
        yield from pieces[done:]

    def _labels(self, tokens: list[Token], pieces: list[Piece]) -> Iterator[Passage]:
        """Images' descriptions, links' titles, and the attributes of inline HTML."""
        ends = {piece.end for piece in pieces if piece.name}
        for token in tokens:
            start, end = (self._start + place for place in token.meta["span"])
            if token.meta["span"][1] not in ends:
                continue
            if token.type == "html_inline":
                tag = next(tokenize(self._file, start, end))
                if elements.translate_mark(tag) is not False:
                    yield from map(self._without_pipes, attribute_passages(self._file, tag))
            elif "label_end" in token.meta:
                label_end = self._start + token.meta["label_end"]
                is_name = self._file[label_end:end] in ("]", "][]")
                label = _PLAIN_LABEL.fullmatch(self._file, start + 2, label_end)
                if token.type == "image" and label and not is_name:
                    yield from self._label(*label.span())
                if title := _TITLE.search(self._file, label_end, end):
                    yield from self._label(*title.span(1))

    def _label(self, start: int, end: int) -> Iterator[Passage]:
        syntax = r'[\\`*\[\]<"~]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)'
        pieces = [Piece("text", start, end)]
        neutral = neutral_text(self._file, pieces, lambda text: re.sub(syntax, r"\\\g<0>", text))
        if neutral.has_words:
            passage = Passage(start, end, neutral.row, lambda text: neutral.restore(one_line(text)))
            yield self._without_pipes(passage)

    def _without_pipes(self, passage: Passage) -> Passage:
        if self._block != "cell":
            return passage
        return passage._replace(restore=lambda text: _escape_pipes(passage.restore(text)))

    def _restore(self, translation: str) -> str:
        # Emphasis must touch its words.
        translation = _SPACE_INSIDE_PAIR.sub(
            lambda found: f" {found[1]}" if found[1] else f"{found[2]} ", one_line(translation)
        )
        translation = one_line(translation)
        before, after = self._text[: self._pieces[0].start], self._text[self._pieces[-1].end :]
        expected = self._outline(self._text)
        for level in range(len(_ESCAPED)):
            written = self._written(translation, level)
            whole = before + resolve(written, self._file) + after
            if self._is_one_block(whole) and self._outline(whole) == expected:
                return written
        raise UnwritableTranslationError(CHANGED_MARKUP)

    def _written(self, translation: str, level: int) -> str:
        def escape(text: str) -> str:
            text = re.sub(_ESCAPED[level], r"\\\g<0>", text)
            return _BLOCK_START.sub(r"\g<0>\\", text) if level else text

        neutral = neutral_text(self._text, self._pieces, escape, self._start)
        written = neutral.restore(translation)
        if self._block == "underlined":  # With a pipe, even an escaped one, it would head a table.
            return re.sub(r"\\?\|", "&#124;", written)
        return _escape_pipes(written) if self._block == "cell" else written

    def _is_one_block(self, written: str) -> bool:
        if written != written.strip(SPACES):  # A line break at either end would be lost.
            return False
        if self._block == "cell":
            if written.endswith("\\") and self._file.startswith("|", self._start + len(self._text)):
                return False
            if self._file[max(0, self._start - 2) : self._start].rstrip(" ").endswith("|"):
                return True
            written += " |"  # It starts its line, as a paragraph does.
        if self._block == "heading":
            return PARSER.parse(f"# {written}")[1].content == written
        # A list's own marker would join a paragraph of dashes, and make a rule of it.
        lines = re.sub(r"\n +", "\n", written)
        definitions: dict[str, Any] = {"references": {}}
        kinds = [token.type for token in PARSER.parse(lines, definitions)]
        is_paragraph = kinds == ["paragraph_open", "inline", "paragraph_close"]
        return is_paragraph and not definitions["references"] and bool(written.strip("-*_ "))

    def _outline(self, written: str) -> Counter[tuple[int, str, str]]:
        def mark(piece: Piece) -> tuple[str, str, str]:
            spelling = one_line(piece.markup or written[piece.start : piece.end])
            is_fixed = piece.kind == "break" and piece.name not in ("<br>", "hardbreak")
            return "fixed" if is_fixed else piece.kind, piece.name, f"{piece.name} {spelling}"

        pieces = pieces_of(written, inline_tokens(written, self._definitions))
        return outline(mark(piece) for piece in pieces if piece.name and piece.kind != "escape")


def _escape_pipes(written: str) -> str:
    return re.sub(r"(?<!\\)\|", r"\\|", written)
