"""Whether a sentence is in another language than it should be, by Google's CLD2."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pycld2

from keras_transformer.config.languages import locale_of, usual_script

# CLD2 has older or wider codes for these.
_CLD2_CODES = {"he": "iw", "jv": "jw", "fil": "tl"}
_TWO_SCRIPTS = "zh", "sr"  # It knows every other language in its usual script, as not in hi-Latn.
_OFTEN_MISSED = "ia", "ku"  # It takes a third or more of real text in these for English.
# One sentence is too little to tell the languages of a group apart.
_ALIKE = (
    {"bs", "hr", "sr", "sr-ME"},
    {"id", "ms"},
    {"no", "nn", "da"},
    {"zh", "zh-Hant"},
    {"en", "sco"},
    {"rw", "rn"},
    {"xh", "zu", "nr", "ss"},
    {"hi", "bh"},
)
_UNKNOWN = "un"
# CLD2 refuses a text with a control character, a surrogate or a non-character.
_REFUSED = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe-\U0010ffff]")
_MARKUP = re.compile(r"<[^<>]*>|https?://\S*")
_ARGUMENT = re.compile(r"<[^<>=/]+>")
# In fewer bytes of letters, a name or a loanword decides the guess.
_MIN_BYTES = 20
_WORD = re.compile(r"[^\s!-@\[-`{-~]+")  # What lies between spaces, digits and ASCII punctuation.
_MIN_OWN_SHARE = 0.2  # A side is a copy unless more of its words are missing from the other.
_UNLISTED_FREQUENCY = 1e-7  # wordfreq's small lists end at 1e-6.
_MIN_LOG_ODDS = 5.0  # By which the words' frequencies overrule CLD2.


class _Guess(NamedTuple):
    name: str
    code: str


@functools.cache
def known_language(name: str) -> str | None:
    """CLD2's code for "de", "deu", "de_AT" or "German". None for "src", and for one it lacks."""
    spelled_out = dict(pycld2.LANGUAGES).get(name.upper()) if len(name) > 3 else None
    name = spelled_out or name
    language, script, _ = locale_of(name)
    is_transcribed = script not in (None, usual_script(language)) and language not in _TWO_SCRIPTS
    # "in" was Indonesian's code, and is more often the mate of "out".
    if is_transcribed or name.lower() == "in" or language in _OFTEN_MISSED:
        return None
    if (language, usual_script(name)) == ("zh", "Hant"):  # Told "zh", CLD2 takes it for Japanese.
        return "zh-Hant"
    code = _CLD2_CODES.get(language, language)
    detected = {each for title, each in pycld2.LANGUAGES if title in pycld2.DETECTED_LANGUAGES}
    return code if code in detected else None


def other_language(sentence: str, expected: str) -> str | None:
    """The name of the sentence's language, unless it may be `expected`, a `known_language`."""
    guess = _foreign_guess(sentence, expected)
    return guess.name.title() if guess else None


def likely_languages(sentence: str) -> list[str]:
    """The codes of CLD2's guesses."""
    guesses = pycld2.detect(_prose(sentence), isPlainText=True, bestEffort=True)[2]
    return [code for _, code, _, _ in guesses if code != _UNKNOWN]


def is_foreign_side(sentence: str, other_side: str, expected: str) -> bool:
    """Names and terms that a translation takes over do not count, unless they are most of it."""
    if not _foreign_guess(sentence, expected):
        return False
    shared, words = set(_WORD.findall(other_side.lower())), _WORD.findall(_prose(sentence))
    own = [word for word in words if word.lower() not in shared]
    if len(own) <= _MIN_OWN_SHARE * len(words):
        return not _has_translated_argument(sentence, other_side)
    guess = _foreign_guess(" ".join(own), expected)
    return guess is not None and not _are_likelier_in(own, expected, than=guess.code)


def _foreign_guess(sentence: str, expected: str) -> _Guess | None:
    _, letter_bytes, guesses = pycld2.detect(
        _prose(sentence), isPlainText=True, hintLanguage=expected, bestEffort=True
    )
    name, code, _, _ = guesses[0]
    if code in (expected, _UNKNOWN) or letter_bytes < _MIN_BYTES:
        return None
    accepted = next((group for group in _ALIKE if expected in group), {expected})
    # The runner-up counts too, since names and quotations may fill most of a sentence.
    return None if any(guess[1] in accepted for guess in guesses) else _Guess(name, code)


def _has_translated_argument(sentence: str, other_side: str) -> bool:
    """As in `git add <Pfad>`, where there is nothing else to translate."""
    is_html = "</" in sentence
    return not is_html and any(each not in other_side for each in _ARGUMENT.findall(sentence))


def _are_likelier_in(words: Sequence[str], language: str, than: str) -> bool:
    """A second opinion, since CLD2 takes many short Spanish or French phrases for English."""
    one, other = _word_frequencies(language), _word_frequencies(than)
    if not (one and other):
        return False
    log_odds = sum(
        math.log(one.get(word, _UNLISTED_FREQUENCY) / other.get(word, _UNLISTED_FREQUENCY))
        for word in map(str.casefold, words)
    )
    return log_odds > _MIN_LOG_ODDS


@functools.cache
def _word_frequencies(code: str) -> Mapping[str, float]:
    """Empty for a language that wordfreq lacks."""
    import wordfreq  # It would slow every command's start.

    is_listed = code in wordfreq.available_languages("small")
    return wordfreq.get_frequency_dict(code, "small") if is_listed else {}


def _prose(sentence: str) -> str:
    if not sentence.isprintable():
        sentence = _REFUSED.sub(" ", sentence)
    return _MARKUP.sub(" ", sentence) if "<" in sentence or "://" in sentence else sentence
