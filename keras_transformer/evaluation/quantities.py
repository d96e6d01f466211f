"""Whether a translation keeps its source's currencies, units and clock times. Names are CLDR's."""

import functools
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

import babel
from babel.numbers import get_currency_name
from babel.units import format_unit

from keras_transformer.data.cleaning.language import likely_languages

CLOCK_TIME = re.compile(r"(?i)(?<![\d:.,])(1[0-2]|0?[1-9])(?:[:.]([0-5]\d))? ?([ap])\.? ?m\b")
_AMOUNT = re.compile(r"(?<![\w.,])(\d[\d.,\xa0\u202f]{0,20})[ -]?([^\W\d_]{1,30})")
_PRICE = re.compile(r"\d[ -]((?:\w{1,20}ion )?[^\W\d_]{1,30})")  # As in 5 million dollars.
_PLAIN_SIGNS = set("$€£¥")  # Other currencies' names are also words, such as real and won.
_MEASURES = "length-", "mass-", "volume-", "area-"
_LENGTHS: tuple[Literal["long", "short"], ...] = "long", "short"
_PLURAL_COUNTS = 1, 2, 5
_MOSTLY_WORDS = "in", "a"  # They are inches and ares far less often.
_SHORTEST_STEM = 4  # A longer name may have an ending, and a shorter one is an abbreviation.
_LONGEST_ENDING = 2


def changes_time(source: str, output: str) -> bool:
    """A time of the 12-hour clock must keep its hour, or get that of the 24-hour clock."""
    times = CLOCK_TIME.findall(source)
    numbers = {int(each) for each in re.findall(r"(?<!\d)\d{1,2}(?!\d)", output)} if times else ()
    for hour, minutes, half in times:
        right = {int(hour) % 12, int(hour) % 12 + 12} if half.lower() == "p" else {int(hour) % 12}
        if CLOCK_TIME.search(output):
            right.add(int(hour))
        # A whole hour may be written as a word, so only the wrong half of the day tells.
        is_told = minutes or (int(hour) + 12) % 24 in numbers
        if is_told and not right.intersection(numbers):
            return True
    return False


def changes_currency(source: str, output: str, language: str | None) -> bool:
    """Whether the output lacks the sign, code and name of a currency that the source has."""
    signs = {each for each in set(source) if unicodedata.category(each) == "Sc"}
    signs = {
        sign for sign in signs if re.search(rf"\d ?{re.escape(sign)}|{re.escape(sign)} ?\d", source)
    }
    wanted = [{sign} for sign in signs]
    if amounts := _PRICE.findall(source):
        names = _currency_names(_languages(source, None))
        meanings = (_meanings(word, names) for words in amounts for word in words.split())
        wanted += (each for each in meanings if each & _PLAIN_SIGNS)
    wanted = [each for each in wanted if not any(sign in output for sign in each)]
    if not wanted:
        return False
    names = _currency_names(_languages(output, language))
    named = set().union(*(_meanings(word, names) for word in re.findall(r"[^\W\d_]+", output)))
    # A script without spaces has its names inside longer runs of letters.
    named.update(*(names[name] for name in names if not name.isascii() and name in output))
    return any(not each & named for each in wanted)


def changes_unit(source: str, output: str, language: str | None) -> bool:
    """Whether a number stayed, and its unit became another."""
    if not _AMOUNT.search(source):
        return False
    theirs = _units_by_number(source, _languages(source, None))
    ours = _units_by_number(output, _languages(output, language)) if theirs else {}
    return any(number in ours and not units & ours[number] for number, units in theirs.items())


def _units_by_number(text: str, languages: tuple[str, ...]) -> dict[str, set[str]]:
    found: defaultdict[str, set[str]] = defaultdict(set)
    for number, word in _AMOUNT.findall(text):
        if units := _meanings(word, _unit_names(languages)):
            found[re.sub(r"\D", "", number)] |= units
    return dict(found)


def _meanings(word: str, names: dict[str, set[str]]) -> set[str]:
    word = word.casefold()
    stems = (word[:-cut] for cut in range(1, _LONGEST_ENDING + 1))
    forms = [word, *(stem for stem in stems if len(stem) >= _SHORTEST_STEM)]
    return next((names[form] for form in forms if form in names), set())


def _languages(text: str, known: str | None) -> tuple[str, ...]:
    """English too, since its names and the codes occur everywhere."""
    return tuple(sorted({"en", *([known] if known else likely_languages(text))}))


def _locales(languages: Iterable[str]) -> Iterator[babel.Locale]:
    codes = (re.split("[-_]", language)[0] for language in languages)
    return (babel.Locale(code) for code in codes if babel.localedata.exists(code))


@functools.cache
def _currency_names(languages: tuple[str, ...]) -> dict[str, set[str]]:
    """The signs that each word may stand for, as "dollars" and "usd" do for $."""
    symbols = babel.Locale("en").currency_symbols
    signs = {
        code: s for code, s in symbols.items() if len(s) == 1 and unicodedata.category(s) == "Sc"
    }
    names = defaultdict(set)
    for code, sign in signs.items():
        names[code.casefold()].add(sign)
        for locale, count in itertools.product(_locales(languages), _PLURAL_COUNTS):
            words = re.findall(r"[^\W\d_]+", get_currency_name(code, count, locale).casefold())
            # In English the last word is the currency, and the others are its country.
            for word in words[-1:] if locale.language == "en" else words:
                if len(word) >= _SHORTEST_STEM or word == words[-1]:
                    names[word].add(sign)
                if not word.isascii():
                    names[word[-2:]].add(sign)  # As in 米ドル.
    return dict(names)


@functools.cache
def _unit_names(languages: tuple[str, ...]) -> dict[str, set[str]]:
    names = defaultdict(set)
    for locale in _locales(languages):
        units = (unit for unit in map(str, locale.unit_display_names) if unit.startswith(_MEASURES))
        for unit, length, count in itertools.product(units, _LENGTHS, _PLURAL_COUNTS):
            name = re.fullmatch(r"\d+\s?(\w+)\.?", format_unit(count, unit, length, locale=locale))
            if name and name[1] not in _MOSTLY_WORDS:
                names[name[1].casefold()].add(unit.replace("tonne", "ton"))  # Writers mix them.
    return dict(names)
