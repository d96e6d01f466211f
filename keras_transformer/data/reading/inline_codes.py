"""Inline codes of TMX and XLIFF, which hold the original document's markup and variables."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from keras_transformer.data.reading.rows import one_line
from keras_transformer.storage.checksums import fingerprint

# A code that stands for a line, column or page break separates two words.
_BREAK_TYPES = {"lb", "cb", "pb", "xlf:lb", "xlf:pb"}
_BREAK_MARKUP = re.compile(
    r"<(?:w:)?br\b|</?(?:p|div|li|td|th|tr|h\d)\b|\\(?:line|par|tab)\b", re.IGNORECASE
)
_VARIABLE = re.compile(r"[%$#@{\[][^<>\\]*")
_MARKUP = re.compile(r"[<>\\]")
UNNAMED_CODE = re.compile(r"<code-[0-9a-f]{6}/>")  # For one whose original is no tag.
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_SOFT_HYPHEN = re.compile(r"\xad|&shy;|^\\-$|softHyphen")
_SPACED_LETTER = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
_TWO_WORDS = re.compile(rf"(?:{_SPACED_LETTER}|[.,;:!?)]){_SPACED_LETTER}")
_AROUND_A_WORD = re.compile(r"""[\s(\["“„']\W""")


class Code(NamedTuple):
    native: str  # What the original document had. It may be left out.
    number: str  # The same on both sides of a unit.
    type: str
    stands_alone: bool  # The others wrap text, as bold does, and may begin inside a word.

    def is_break(self) -> bool:
        return (
            self.type in _BREAK_TYPES
            or self.native.isspace()
            or bool(_BREAK_MARKUP.search(self.native))
        )


Content = Sequence[str | Code]


def plain_texts(source: Content, target: Content, keeps_tags: bool = False) -> tuple[str, str]:
    """Both sides without their codes. A code that stands for text stays as a placeholder."""
    placeholders = {*_placeholders(source), *_placeholders(target)}
    if keeps_tags:
        source, target = (
            [
                part if isinstance(part, str) or part in placeholders else _as_tag(part)
                for part in side
            ]
            for side in (source, target)
        )
    return _plain_text(source, placeholders), _plain_text(target, placeholders)


def _as_tag(code: Code) -> str:
    if _TAG.fullmatch(code.native):
        return code.native
    return f"<code-{fingerprint(code.native, code.number, code.type)[:6]}/>"


def _placeholders(content: Content) -> Iterator[Code]:
    """A variable such as %d, or any code without markup that stands where a word would."""
    for place, code in enumerate(content):
        if isinstance(code, Code) and code.stands_alone and not code.is_break():
            before, after = (
                content[place - 1] if place else " ",
                [*content[place + 1 : place + 2], " "][0],
            )
            around = (
                before[-1:] + after[:1]
                if isinstance(before, str) and isinstance(after, str)
                else ""
            )
            is_apart = _AROUND_A_WORD.fullmatch(around) and not _MARKUP.search(code.native)
            if is_apart or _VARIABLE.fullmatch(code.native):
                yield code


def _plain_text(content: Content, placeholders: set[Code]) -> str:
    parts, after_code = [""], False
    for part in filter(None, content):
        if isinstance(part, str):
            is_joined = after_code and _TWO_WORDS.match(parts[-1][-1:] + part[0])
            parts.append(f" {part}" if is_joined else part)
            after_code = False
        elif part in placeholders:
            name = re.sub(r"\W", "", part.native) or part.number
            parts.append(part.native if _VARIABLE.fullmatch(part.native) else f"{{{name}}}")
        elif part.is_break():
            parts.append("\n")
        elif part.stands_alone:
            after_code = not _SOFT_HYPHEN.search(part.native)
    return one_line("".join(parts))
