"""A text as words and variables, which are the placeholders, tags and numbers that may change."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator

import regex

from keras_transformer.data.reading.inline_codes import UNNAMED_CODE
from keras_transformer.data.reading.rows import one_line
from keras_transformer.documents.message import keeps_placeholders, split_at_syntax
from keras_transformer.text.cldr import plural_category

# The roles of variables. The first two stand among the words, as characters that no text has.
_PLACEHOLDER, _NUMBER, _OPENS, _CLOSES, _STANDS_ALONE = "\ufdd0\ufdd1()|"
_DIGITS = re.compile(r"((?<![\w.,:])[0-9]+(?:[.,:][0-9]+)*(?![\w]|[.,:][0-9]))")
# Where a script has no spaces, each character counts as a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[^\W_{_UNSPACED}]+|\S")
_FILLED_IN_TURN = re.compile(r"\{kt\d+:n?o\}")
_EMPTY_ELEMENT = re.compile(r"<kt\d+/>")  # Of the neutral form.


class Segment:
    def __init__(self, text: str) -> None:
        self.text = text = unicodedata.normalize("NFC", text.strip())
        self._parts = list(_split(text))  # Text is at the even places, and variables at the odd.
        self.variables = self._parts[1::2]
        # The same for texts that differ only in their variables, and in white space.
        self.skeleton = "".join("".join(self._parts[::2]).split())

    @property
    def words(self) -> list[str]:
        marks = (_roles(each)[0] if n % 2 else None for n, each in enumerate(self._parts))
        marked = (
            part if mark is None else mark if mark in (_PLACEHOLDER, _NUMBER) else " "
            for part, mark in zip(self._parts, marks, strict=True)
        )
        return list(_WORD.findall("".join(marked).casefold()))

    def adapt(self, source: "Segment", target: "Segment", language: str) -> str | None:
        """`target`, which translates `source`, with this segment's variables.

        None if it is not certain where they go, or that the words around them would still fit.
        """
        if len(source.variables) > len(self.variables):
            source, target = source._without_markup(), target._without_markup()
        if source._words_between_variables() != self._words_between_variables():
            return None
        if source.variables == self.variables:
            return target.text

        parts, replacements = target._parts.copy(), defaultdict(list)
        for before, after in zip(source.variables, self.variables, strict=True):
            replacements[before].append(after)
        written = Counter(target.variables)
        for before, afters in replacements.items():
            if set(afters) == {before}:
                afters[:] = [before] * written[before]
            elif written[before] != len(afters) or not _may_replace(before, afters, language):
                return None
        for place in range(1, len(parts), 2):
            if parts[place] in replacements:
                parts[place] = replacements[parts[place]].pop(0)
            elif _roles(parts[place]) != _NUMBER:
                return None
        text = "".join(parts)
        in_order = _FILLED_IN_TURN.findall(text) == _FILLED_IN_TURN.findall(self.text)
        return text if in_order and keeps_placeholders(self.text, text) else None

    def _words_between_variables(self) -> list[list[str]]:
        return [each.split() for each in self._parts[::2]]

    def _without_markup(self) -> "Segment":
        """An empty tag stays, since it may stand for a word or a line break."""
        kept = (
            part
            for place, part in enumerate(self._parts)
            if not (place % 2 and _roles(part)[0] in (_OPENS, _CLOSES))
        )
        return Segment("".join(kept))


def in_layout_of(text: str, source: str, translation: str) -> str:
    """With the space around `text`, and on one line if that has joined the lines of `source`."""
    before, _, after = text.partition(text.strip())
    is_joined = "\n" in source and "\n" not in text
    return before + (one_line(translation) if is_joined else translation) + after


def _split(text: str) -> Iterator[str]:
    for place, part in enumerate(split_at_syntax(text)):
        yield from [part] if place % 2 else _DIGITS.split(part)


def _roles(variable: str) -> str:
    """Those that it may have, the likeliest first. A file need not say what a code stands for."""
    if not variable.startswith("<"):
        return _NUMBER if variable[0].isdigit() else _PLACEHOLDER
    if UNNAMED_CODE.fullmatch(variable):
        return _OPENS + _CLOSES + _STANDS_ALONE + _PLACEHOLDER
    if _EMPTY_ELEMENT.fullmatch(variable):
        return _PLACEHOLDER + _STANDS_ALONE
    return _STANDS_ALONE if variable.endswith("/>") else _CLOSES if "</" in variable else _OPENS


def _may_replace(before: str, afters: list[str], language: str) -> bool:
    """A number must keep its notation and its plural form. Two equal ones cannot be told apart."""
    if not all(set(_roles(before)) & set(_roles(after)) for after in afters):
        return False
    if _roles(before) != _NUMBER:
        return True
    # A time of day may be on another clock in the translation.
    notations = {re.sub("[0-9]", "", each) for each in (before, *afters)}
    if len(set(afters)) > 1 or len(notations) > 1 or ":" in before:
        return False
    forms = {plural_category(n, language) for n in (before, *afters) if n.isdigit()}
    return len(forms) <= 1
