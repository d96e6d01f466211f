"""Outputs that users notice at once, and that barely move BLEU.

These checks share no pattern with the served graph, so that they can catch its mistakes.
"""

import re
from collections import Counter
from collections.abc import Callable

FAULTS = ("empty", "copied", "looping", "broken markup", "changed numbers", "missed terms")
# A few words or part of one, four times in a row.
_LOOP = re.compile(r"(.{2,60}?)\1{3}")
_TAG = re.compile(r"<(/?)([a-zA-Z][\w:.-]*)(?:\s[^<>]*?)?(/?)>")
_SEQUENTIAL = re.compile(r"(?<!\d)%[-+#0]*\d*(?:\.\d+)?l*[sdifuxg@]")
_PLACEHOLDER = re.compile(
    rf"{_SEQUENTIAL.pattern}|%(?:\d+\$|\(\w+\))\w|\{{\{{?\w*\}}\}}?|&#?\w+;|`[^`]+`|\*\*|\]\([^()]*\)"
)
_ADDRESS = re.compile(r"(?<!\S)\S*?(?:://|www\.|\w@\w)\S*")
_NUMBER = re.compile(r"[0-9]+(?:[.,:'’ \xa0\u202f][0-9]+)*")


def find_fault(source: str, reference: str, translation: str) -> str | None:
    """The first that it has, but for a missed term. What the reference does too is no fault."""
    if not translation.strip():
        return "empty"
    checks: dict[str, Callable[[str], bool]] = {
        "copied": lambda text: _words(text) == _words(source),
        "looping": _loops,
        "broken markup": lambda text: breaks_markup(source, text),
    }
    for fault, has_it in checks.items():
        if has_it(translation) and not has_it(reference):
            return fault
    lost = lost_numbers(source, translation) - lost_numbers(source, reference)
    return "changed numbers" if lost else None


def stand_in_reference(source: str) -> str:
    """What `find_fault` needs of a reference, for a source that has none.

    It has the source's markup, numbers and repeats. One more word keeps it from being a copy,
    unless the source has no words to translate.
    """
    prose = _ADDRESS.sub("", _PLACEHOLDER.sub("", _TAG.sub("", source)))
    return f"{source} translated" if any(map(str.isalpha, prose)) else source


def breaks_markup(source: str, translation: str) -> bool:
    """Whether its tags or placeholders are not the source's, or have lost the order they need."""
    same = _markup(source) == _markup(translation)
    in_order = _SEQUENTIAL.findall(source) == _SEQUENTIAL.findall(translation)
    return not (same and in_order) or _unpaired_tags(translation) > _unpaired_tags(source)


def lost_numbers(source: str, translation: str) -> set[str]:
    """Which separators they have does not count, so 1,500.5 may become 1 500,5."""
    found = _NUMBER.findall(translation)
    # A space may part two numbers, or the thousands of one.
    written = {_value(part) for number in found for part in (number, *number.split())}
    return {
        number
        for number in _NUMBER.findall(source)
        if _value(number) not in written and not written.issuperset(map(_value, number.split()))
    }


def has_term(translation: str, term: str) -> bool:
    """With any endings, and in any case."""
    return all(word in translation.casefold() for word in term.casefold().split())


def _value(number: str) -> str:
    return re.sub(r"\D", ".", re.sub(r"\D(?=\d{3}\b)", "", number))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _loops(text: str) -> bool:
    # With the space, the last repeat of a word is like the others.
    repeats = _LOOP.finditer(" ".join(_words(text)) + " ")
    return any(any(map(str.isalpha, repeat[1])) for repeat in repeats)


def _markup(text: str) -> Counter[str]:
    """A translation may escape an ampersand of its own."""
    found = Counter([*(tag[0] for tag in _TAG.finditer(text)), *_PLACEHOLDER.findall(text)])
    del found["&amp;"]
    return found


def _unpaired_tags(text: str) -> int:
    names: list[str] = []
    for closes, name, is_empty in _TAG.findall(text):
        if closes and names[-1:] == [name]:
            names.pop()
        elif not is_empty and f"</{name}" in text:
            names.append(closes + name)
    return len(names)
