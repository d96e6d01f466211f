"""Faults: errors in an output that users notice at once, but that barely change BLEU.

These checks share no regex with the serving graph, so that they can catch its mistakes.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Protocol

from keras_transformer.data.cleaning.language import is_foreign_side, known_language
from keras_transformer.evaluation.quantities import (
    CLOCK_TIME,
    changes_currency,
    changes_time,
    changes_unit,
)
from keras_transformer.text.word_lists import common_words

EMPTY, COPIED, STRAY, MISSED_TERMS = "empty", "copied", "stray characters", "missed terms"
# For each fault, the largest share of a set's outputs that may have it in any release. The limits
# are loose enough for `t5-small` on software messages, which it was not trained for.
CEILINGS = {
    EMPTY: 0.05,
    COPIED: 0.20,
    "looping": 0.05,
    "broken markup": 0.10,
    "changed numbers": 0.10,
    "changed currency": 0.10,
    "changed unit": 0.10,
    "changed time": 0.10,
    MISSED_TERMS: 0.10,
    STRAY: 0.02,
    "unbalanced quotes": 0.10,
    "wrong language": 0.20,
    "wrong length": 0.15,
    "wrong ending": 0.15,
}
FAULTS = tuple(CEILINGS)
# A few words, or part of one, four times in a row.
_LOOP = re.compile(r"(.{2,60}?)\1{3}")
_TAG = re.compile(r"<(/?)([a-zA-Z][\w:.-]*)(?:\s[^<>]*?)?(/?)>")
_SEQUENTIAL = re.compile(r"(?<!\d)%[-+#0]*\d*(?:\.\d+)?l*[sdifuxg@]")
_PLACEHOLDER = re.compile(
    rf"{_SEQUENTIAL.pattern}|%(?:\d+\$|\(\w+\))\w|\{{\{{?\w*\}}\}}?|&#?\w+;|`[^`]+(?<!>)`|\*\*|\]\([^()]*\)"
)
_ICU_CHOICE = re.compile(r", *(?:plural|select)")
_ONE_WORD_CASE = re.compile(r"\{\w+\}(?= *(?:=?[\w-]+ *\{|\}))")
_ADDRESS = re.compile(r"(?<!\S)\S*?(?:://|www\.|\w@\w)\S*")
_NUMBER = re.compile(r"[0-9]+(?:[.,:'’ \xa0\u202f][0-9]+)*")
_REWRITTEN_NUMBER = re.compile(r"\b\d{1,4}(?:st|nd|rd|th|s)\b")  # As in XXIe and années 90.
# These and currency signs may replace a word, as in "5 %". They are stray only inside a word.
_SYMBOLS_FOR_WORDS = "%&°§+×/"
_ODD_PUNCTUATION = "#*@\\_{}[]⁇"
_QUOTE = re.compile('["“”„«»「」『』‹›]')  # Single quotes cannot be told from apostrophes.
_BRACKETS = ("(", ")"), ("[", "]"), ("（", "）")
_ENDS = {**dict.fromkeys(".。।۔։።!！…", "stop"), **dict.fromkeys("?？؟", "question")}
_AFTER_END = re.compile(r"""(?:[\s"'“”‘’«»‹›」』)）\]]|</[^<>]*>)+$""")
MAX_LENGTH_RATIO = 2.0
_ALPHABET_WORDS = 10_000  # A language's commonest words have all of its letters, and few others.
_MIN_LANGUAGE_WORDS = 6  # Language detection is unreliable on fewer words.
_LENGTH_SLACK = 10  # Characters added to each length, so that short texts get a looser ratio.


class FaultFinder(Protocol):
    def __call__(self, source: str, output: str, reference: str | None = None) -> list[str]:
        """The output's `FAULTS`, except missed terms, which need the glossary."""


class TranslationFaults:
    """Finds faults that the output has and the reference lacks. Some checks need a reference.

    Args:
        pairs: The evaluation pairs. A letter is stray unless they or the language have it.
        language: The target's code.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]] = (), language: str | None = None) -> None:
        characters = set().union(*(set(source + target) for source, target in pairs))
        characters.update(*common_words(language, _ALPHABET_WORDS) if language else ())
        self._alphabet = set(map(_letter_class, filter(str.isalpha, characters)))
        self._language = language and known_language(language)

    def __call__(self, source: str, output: str, reference: str | None = None) -> list[str]:
        if not output.strip():
            return [EMPTY]
        expected = _pseudo_reference(source) if reference is None else reference
        checks: dict[str, Callable[[str], object]] = {
            COPIED: lambda text: is_copy(source, text),
            "looping": _has_loop,
            "broken markup": lambda text: breaks_markup(source, text),
            "changed currency": lambda text: changes_currency(source, text, self._language),
            "changed unit": lambda text: changes_unit(source, text, self._language),
            "changed time": lambda text: changes_time(source, text),
            "unbalanced quotes": lambda text: _is_unbalanced(text) and not _is_unbalanced(source),
            "wrong language": lambda text: self._is_foreign(text, source),
        }
        found = {
            fault: has_fault(output) and not has_fault(expected)
            for fault, has_fault in checks.items()
        }
        found["changed numbers"] = bool(
            lost_numbers(source, output) - lost_numbers(source, expected)
        )
        found[STRAY] = _has_stray_symbol(output, source, expected) or self._has_stray_letter(
            output, source + expected
        )
        if reference is not None:
            found["wrong length"] = _has_wrong_length(output, source, reference)
            found["wrong ending"] = _ending(source) == _ending(reference) != _ending(output)
        return [fault for fault in FAULTS if found.get(fault)]

    def _is_foreign(self, text: str, source: str) -> bool:
        language = len(_words(_without_markup(text))) >= _MIN_LANGUAGE_WORDS and self._language
        return bool(
            language and not is_copy(source, text) and is_foreign_side(text, source, language)
        )

    def _has_stray_letter(self, output: str, known: str) -> bool:
        for letter in filter(str.isalpha, set(output) - set(known)):
            is_foreign = self._alphabet and _letter_class(letter) not in self._alphabet
            # As in IsraÈl. An ASCII capital inside a name is normal.
            is_inside = letter.isupper() and any(
                map(str.islower, re.findall(f"(.){letter}", output))
            )
            if (is_foreign or is_inside) and not letter.casefold().isascii():
                return True
        return False


def describe_fault(fault: str) -> str:
    return f"outputs with {fault}" if " " in fault else f"{fault} outputs"


def is_copy(source: str, text: str) -> bool:
    return _words(text) == _words(source)


def _pseudo_reference(source: str) -> str:
    """A substitute for a missing reference.

    It has the source's markup, numbers and repeats. An added word keeps it from counting as a copy,
    unless the source has no words to translate.
    """
    return f"{source} translated" if any(map(str.isalpha, _without_markup(source))) else source


def breaks_markup(source: str, translation: str) -> bool:
    """Whether tags or placeholders differ from the source's, or are in an invalid order."""
    same = _markup(source) == _markup(translation)
    in_order = _SEQUENTIAL.findall(source) == _SEQUENTIAL.findall(translation)
    return not (same and in_order) or _unpaired_tags(translation) > _unpaired_tags(source)


def lost_numbers(source: str, translation: str) -> set[str]:
    """The source's numbers that the translation lacks. 1,500.5 and 1 500,5 count as equal."""
    found = _NUMBER.findall(translation)
    # A space may separate two numbers, or the thousands of one.
    written = {_normalize_number(part) for number in found for part in (number, *number.split())}
    return {
        number
        for number in _NUMBER.findall(_REWRITTEN_NUMBER.sub("", CLOCK_TIME.sub("", source)))
        if _normalize_number(number) not in written
        and not written.issuperset(map(_normalize_number, number.split()))
    }


def has_term(translation: str, term: str) -> bool:
    """Whether the translation contains the term, in any case and with any inflection."""
    return all(word in translation.casefold() for word in term.casefold().split())


def _letter_class(letter: str) -> str:
    """A letter's lowercase form or, for a script without case, the name of the script.

    Such a script may have thousands of letters, too many to have seen them all.
    """
    if letter.lower() != letter.upper():
        return letter.casefold()[0]
    return unicodedata.name(letter, "unnamed").split()[0]


def _has_stray_symbol(output: str, source: str, reference: str) -> bool:
    """Whether the output has a symbol more often than both the source and the reference."""
    for symbol in Counter(output) - (Counter(source) | Counter(reference)):
        kind = unicodedata.category(symbol)
        if kind == "Sc" or symbol in _SYMBOLS_FOR_WORDS:
            starts_word = r"(?<!\S)" if symbol == "/" else ""  # So that "and/or" passes.
            after = re.findall(f"{starts_word}{re.escape(symbol)}(.)", _without_markup(output))
            if any(map(str.islower, after)):
                return True
        elif symbol in _ODD_PUNCTUATION or kind in ("Sm", "Sk", "So", "Cc", "Co", "Cn"):
            return True
    return False


def _is_unbalanced(text: str) -> bool:
    has_odd_quotes = len(_QUOTE.findall(text)) % 2 == 1
    return has_odd_quotes or any(text.count(one) != text.count(other) for one, other in _BRACKETS)


def _has_wrong_length(output: str, source: str, reference: str) -> bool:
    """Whether the output is far shorter or longer than both texts. A reference may be loose."""
    shortest, longest = sorted(len(text) + _LENGTH_SLACK for text in (source, reference))
    length = len(output) + _LENGTH_SLACK
    return not shortest / MAX_LENGTH_RATIO <= length <= longest * MAX_LENGTH_RATIO


def _ending(text: str) -> str | None:
    return _ENDS.get(_AFTER_END.sub("", text[-100:])[-1:])


def _normalize_number(number: str) -> str:
    return re.sub(r"\D", ".", re.sub(r"\D(?=\d{3}\b)", "", number))


def _without_markup(text: str) -> str:
    return _ADDRESS.sub("", _PLACEHOLDER.sub("", _TAG.sub("", text)))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _has_loop(text: str) -> bool:
    # The trailing space makes the last repeat of a word match the others.
    repeats = _LOOP.finditer(" ".join(_words(_without_markup(text))) + " ")
    return any(any(map(str.isalpha, repeat[1])) for repeat in repeats)


def _markup(text: str) -> Counter[str]:
    """The tags and placeholders in a text, except `&amp;`, which a translation may add."""
    if _ICU_CHOICE.search(text):
        text = _ONE_WORD_CASE.sub("", text)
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
