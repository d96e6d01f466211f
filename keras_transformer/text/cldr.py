"""What the graph needs to know of a language. It is read from CLDR when the graph is built."""

import functools
import re
import unicodedata
from typing import NamedTuple

import babel

from keras_transformer.config.languages import locale_of

# Old encodings had only the cedilla, so corpora mix these up.
_CEDILLA, _COMMA_BELOW = "\u0327", "\u0326"
_STEM_LETTERS = 5  # Of a currency's name, so that any ending may follow.


class Notation(NamedTuple):
    group: str
    decimal: str
    group_digits: int = 3  # In any group but the last. India has 2.


def notation(language: str | None) -> Notation | None:
    """The separators that go with the digits 0 to 9. None for a language that CLDR lacks."""
    if not (locale := _locale(language)):
        return None
    symbols = locale.number_symbols["latn"]
    return Notation(symbols["group"], symbols["decimal"], locale.decimal_formats[None].grouping[1])


def plural_category(digits: str, language: str) -> str:
    """Such as "one" or "few". For a language that CLDR lacks, no two numbers share one."""
    locale = _locale(language)
    return locale.plural_form(int(digits[-18:])) if locale else digits


def currency_words(source: str | None, target: str | None) -> dict[str, list[str]]:
    """For each currency sign of `source`, its code and the stems of its names in `target`."""
    reader = _locale(source) or babel.Locale("en")
    writer, words = _locale(target) or reader, {}
    for code, sign in reader.currency_symbols.items():
        if len(sign) == 1 and unicodedata.category(sign) == "Sc":
            plurals = writer._data["currency_names_plural"].get(code, {})
            names = [writer.currencies.get(code, code), *plurals.values()]
            # A short word inside a name is a particle, as in "dollar des États-Unis".
            stems = {
                word[:_STEM_LETTERS]
                for parts in (re.findall(r"\w{3,}", name) for name in names)
                for word in parts
                if len(word) > 3 or word in (parts[0], parts[-1])
            }
            words[sign] = [code, *sorted(stems)]
    return words


def letter_corrections(language: str | None) -> dict[str, str]:
    """Letters that the language lacks, each with its look-alike that it has: ş and ș in Romanian.

    Babel leaves out CLDR's alphabets, so the letters are those of the language's names for places.
    """
    if not (locale := _locale(language)):
        return {}
    names = "".join([*locale.territories.values(), *locale.languages.values()]).lower()
    corrections: dict[str, str] = {}
    for letter in sorted(set(names)):
        parts = unicodedata.normalize("NFD", letter)
        swapped = parts.translate(str.maketrans(_CEDILLA + _COMMA_BELOW, _COMMA_BELOW + _CEDILLA))
        other = unicodedata.normalize("NFC", swapped)
        if len(other) == 1 and names.count(other) < names.count(letter):
            corrections |= {other: letter, other.upper(): letter.upper()}
    return corrections


@functools.cache
def _locale(code: str | None) -> babel.Locale | None:
    if not code:
        return None
    language, script, region = locale_of(code)
    for parts in ((language, script, region), (language, script), (language,)):
        try:
            return babel.Locale.parse("_".join(filter(None, parts)))
        except (babel.UnknownLocaleError, ValueError):
            continue
    return None
