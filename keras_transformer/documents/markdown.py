"""CommonMark with tables. A unit is a paragraph, a heading, a cell, or text in a block of HTML."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it.token import Token

from keras_transformer.documents import html_elements as elements
from keras_transformer.documents.document import Edit, apply_edits
from keras_transformer.documents.html_text import HtmlText
from keras_transformer.documents.html_tokens import tokenize
from keras_transformer.documents.markdown_pieces import PARSER
from keras_transformer.documents.markdown_text import MarkdownText
from keras_transformer.documents.passages import Passage, PassageDocument, untranslatable

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\r?\n(?![ \t]*\r?\n(?![\w-]+ ?[:=]))"
    r"(?:.*\n)*?(?:\1|\.\.\.)[ \t]*(?:\r?\n|\Z)"
)


class Markdown(PassageDocument):
    def _read(self, content: bytes) -> None:
        self._decode(content)
        start = int(self._text.startswith("\ufeff"))
        if front_matter := _FRONT_MATTER.match(self._text, start):
            start = front_matter.end()
        self._definitions: dict[str, Any] = {}
        skipped = "\n" * (self._lines.number(start) - 1)
        tokens = PARSER.parse(skipped + self._text[start:], self._definitions)
        self._blanks: list[Edit] = []
        blocks = list(self._blocks(tokens))
        # Without the marks of quotes, and with one kind of line break, at the same offsets.
        file = apply_edits(self._text, self._blanks).replace("\r\n", "\n ").replace("\r", "\n")
        self._set_passages(self._passages_of(file, blocks))

    def _blocks(self, tokens: list[Token]) -> Iterator[tuple[str, int, int]]:
        """The kind and offsets of each block with text. markdown-it gives only its lines."""
        place = 0
        for index, token in enumerate(tokens):
            line = token.map[0] if token.map else 0
            if token.nesting > 0 and token.level >= PARSER.options["maxNesting"] - 1:
                yield "too_deep", self._lines.starts[line], 0
            if token.type not in ("inline", "html_block") or not token.content.strip():
                continue
            opener = tokens[index - 1]
            if token.type == "inline" and (opener.tag in ("td", "th") or "#" in opener.markup):
                is_cell = opener.tag in ("td", "th")
                written = token.content.replace("|", "\\|") if is_cell else token.content
                start = self._text.find(written, max(place, self._lines.starts[line]))
                place = start + len(written)
                yield "cell" if is_cell else "heading", start, place
            else:
                start, place = self._locate(token.content, line)
                kind = "underlined" if opener.markup == "-" else "paragraph"
                yield kind if token.type == "inline" else "html", start, place

    def _locate(self, content: str, first_line: int) -> tuple[int, int]:
        """Each line of a block's content is the end of a line of the file."""
        starts, spans = self._lines.starts, []
        for number, line in enumerate(content.rstrip().split("\n"), first_line):
            stop = starts[number + 1] if number + 1 < len(starts) else len(self._text)
            written = line.strip()
            end = starts[number] + len(self._text[starts[number] : stop].rstrip())
            spans.append((end - len(written), end))
            prefix = self._text[starts[number] : end - len(written)]
            if ">" in prefix:
                self._blanks.append(Edit(starts[number], spans[-1][0], prefix.replace(">", " ")))
        return spans[0][0], spans[-1][1]

    def _passages_of(self, file: str, blocks: list[tuple[str, int, int]]) -> Iterator[Passage]:
        html = {start: list(tokenize(file, start, end)) for k, start, end in blocks if k == "html"}
        tags = [token for tokens in html.values() for token in tokens]
        # An element that is not to be translated may have Markdown inside it.
        copied = sorted(
            (tags[first].start, tags[after - 1].end)
            for first, after in elements.element_ends(tags).items()
            if elements.translate_mark(tags[first]) is False
        )[::-1]
        copied_until = 0
        for kind, start, end in blocks:
            while copied and copied[-1][0] < start:
                copied_until = max(copied_until, copied.pop()[1])
            if start < copied_until:
                continue
            if kind == "too_deep":
                yield untranslatable(start, "it is nested too deeply")
            elif kind == "html":
                yield from HtmlText(file, html[start], anchor=start).passages
            else:
                yield from MarkdownText(file, start, end, kind, self._definitions).passages()
