"""Outputs that users notice at once, and that barely move BLEU."""

import re

FAULTS = ("empty", "copied", "looping")
# A few words or part of one, four times in a row.
_LOOP = re.compile(r"(.{2,60}?)\1{3}")


def find_fault(source: str, reference: str, translation: str) -> str | None:
    """What the reference does too is no fault."""
    if not translation.strip():
        return "empty"
    if _same(translation, source) and not _same(reference, source):
        return "copied"
    if _loops(translation) and not _loops(reference):
        return "looping"
    return None


def _same(one: str, other: str) -> bool:
    return re.findall(r"\w+", one.lower()) == re.findall(r"\w+", other.lower())


def _loops(text: str) -> bool:
    # With the space, the last repeat of a word is like the others.
    repeats = _LOOP.finditer(" ".join(re.findall(r"\w+", text.lower())) + " ")
    return any(any(map(str.isalpha, repeat[1])) for repeat in repeats)
