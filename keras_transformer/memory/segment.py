"""A text as words and variables, which are the placeholders, tags and numbers that may change."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator

import regex

from keras_transformer.data.reading.rows import one_line
from keras_transformer.documents.message import keeps_placeholders, split_at_syntax
from keras_transformer.text.cldr import plural_category

# What stands for a variable among the words. They are noncharacters, which no text should have.
PLACEHOLDER, NUMBER = "\ufdd0", "\ufdd1"
_NUMBER = re.compile(r"((?<![\w.,:])[0-9]+(?:[.,:][0-9]+)*(?![\w]|[.,:][0-9]))")
# Where a script has no spaces, each character counts as a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[^\W_{_UNSPACED}]+|\S")
_FILLED_IN_TURN = re.compile(r"\{kt\d+:n?o\}")


class Segment:
    def __init__(self, text: str) -> None:
        self.text = text = unicodedata.normalize("NFC", text.strip())
        self._parts = list(_split(text))  # Text is at the even places, and variables at the odd.
        self.variables = self._parts[1::2]
        marked = (_mark(each) if n % 2 else each for n, each in enumerate(self._parts))
        # The same for texts that differ only in their variables, and in white space.
        self.skeleton = " ".join("".join(marked).split())

    @property
    def words(self) -> list[str]:
        return list(_WORD.findall(self.skeleton.casefold()))

    def adapt(self, source: "Segment", target: "Segment", language: str) -> str | None:
        """`target`, which translates `source`, with this segment's variables.

        None if it is not certain where they go, or that the words around them would still fit.
        """
        if source.skeleton != self.skeleton:
            return None
        if source.variables == self.variables:
            return target.text
        old, parts = source.variables, target._parts.copy()
        if not any(map(_is_tag, self.variables)):
            old = [each for each in old if not _is_tag(each)]
            parts[1::2] = ["" if _is_tag(each) else each for each in parts[1::2]]
        if list(map(_kind, old)) != list(map(_kind, self.variables)):
            return None

        replacements, written = defaultdict(list), Counter(parts[1::2])
        for before, after in zip(old, self.variables, strict=True):
            replacements[before].append(after)
        for before, afters in replacements.items():
            if set(afters) == {before}:
                afters[:] = [before] * written[before]
            elif written[before] != len(afters) or not _may_replace(before, afters, language):
                return None
        for place in range(1, len(parts), 2):
            if parts[place] in replacements:
                parts[place] = replacements[parts[place]].pop(0)
            elif parts[place] and _mark(parts[place]) != NUMBER:
                return None
        text = "".join(parts)
        in_order = _FILLED_IN_TURN.findall(text) == _FILLED_IN_TURN.findall(self.text)
        return text if in_order and keeps_placeholders(self.text, text) else None


def in_layout_of(text: str, translation: str) -> str:
    """With the space around `text`, and on one line if that is."""
    before, core, after = text.partition(text.strip())
    return before + (translation if "\n" in core else one_line(translation)) + after


def _split(text: str) -> Iterator[str]:
    for place, part in enumerate(split_at_syntax(text)):
        yield from [part] if place % 2 else _NUMBER.split(part)


def _is_tag(variable: str) -> bool:
    """An empty element of the neutral form is no tag here, since it may stand for a word."""
    return variable.startswith("<") and not re.fullmatch(r"<kt\d+/>", variable)


def _mark(variable: str) -> str:
    return "" if _is_tag(variable) else NUMBER if variable[0].isdigit() else PLACEHOLDER


def _kind(variable: str) -> tuple[str, bool]:
    return _mark(variable), variable.startswith("</")


def _may_replace(before: str, afters: list[str], language: str) -> bool:
    """A number must keep its notation and its plural form. Two equal ones cannot be told apart."""
    if _mark(before) != NUMBER:
        return True
    if len(set(afters)) > 1 or re.sub("[0-9]", "", before) != re.sub("[0-9]", "", afters[0]):
        return False
    return (
        not before.isdigit() or len({plural_category(n, language) for n in (before, *afters)}) == 1
    )
