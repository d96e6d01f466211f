"""Hides what must not be translated behind placeholders, and puts it back afterwards."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence

import tensorflow as tf
from more_itertools import constrained_batches

from keras_transformer.text.cuts import (
    CUT,
    SPACES,
    contains,
    cut,
    join,
    occurrences,
    single_spaced,
    strip,
)
from keras_transformer.text.tokenizer import PLACEHOLDERS, Tokenizer

# Every span of a text is first hidden behind this one. Each sentence then numbers its own.
UNNUMBERED = PLACEHOLDERS[-1]
# Scripts that put no space around a word. A term in one of them matches anywhere.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\x{30fc}"
_WORD = rf"(?:[^\PL{_UNSPACED}]|[\pN\pM])"
_AFTER_WORD = rf"$|[^\pL\pN\pM]|[{_UNSPACED}]"
_UNSPACED_END = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]$")

_NEVER_IN_URL = rf'{SPACES}{_UNSPACED}<>"“”„«»—–。，、！？（）()\[\]'
# In an address, brackets come in pairs, and an unspaced script only as a whole part.
_GROUP = rf"\([^{_NEVER_IN_URL}]*\)|\[[^{_NEVER_IN_URL}]*\]|[/=][{_UNSPACED}]+"
# Punctuation at its end belongs to the sentence.
_PATH = rf"(?:{_GROUP}|[^{_NEVER_IN_URL}])*(?:{_GROUP}|[^{_NEVER_IN_URL}.,;:!?…'’*])"
_AFTER_HOST = rf"(?::\d{{1,5}})?(?:[/?#]{_PATH}|/)?"
_NAME = r"[\w\x{c0}-\x{52f}-]"  # Latin, Greek and Cyrillic.
_DOMAIN = rf"(?:{_NAME}+\.){{1,10}}"
_ADDRESS = "|".join(
    (
        rf"(?i:[a-z][a-z\d+]{{1,15}}://|www\.){_PATH}",
        rf"{_NAME}(?:{_NAME}|[.+%']){{0,63}}@{_NAME}+(?:\.{_NAME}+)+",
        rf"{_DOMAIN}(?i:(?:com|org|net|edu|gov|io)(?:\.[a-z]{{2}})?)\b{_AFTER_HOST}",
        rf"(?:{_DOMAIN}[a-z]{{2,10}}|localhost)(?::\d{{2,5}}{_AFTER_HOST}|/{_PATH})",
        rf"\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d{{2,5}}{_AFTER_HOST}|/{_PATH})",
    )
)
_MORE_DIGITS = r"\p{Nd}(?:[.,:/' \x{a0}\x{202f}-]?\p{Nd}){4,}"
_LONG_NUMBER = "|".join(
    (
        r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})",  # A UUID.
        rf"(?:\+?\d{{1,3}} ?)?\(\d{{1,5}}\) ?{_MORE_DIGITS}",  # With an area code.
        rf"[-+−]?{_WORD}*{_MORE_DIGITS}{_WORD}*",
    )
)
_EMOJI = (
    r"[\x{203c}\x{2049}\x{2190}-\x{21ff}\x{2300}-\x{23ff}\x{25a0}-\x{27bf}\x{2b00}-\x{2bff}"
    r"\x{1f000}-\x{1faff}]"
)
_SYMBOLS = rf"{_EMOJI}(?:{_EMOJI}|[\x{{200d}}\x{{fe0f}}])*|{_WORD}*\p{{No}}{_WORD}*"
# A word with any symbols in it, less the punctuation around it. Any other character stands alone.
_INNER = rf"[^{SPACES}{_UNSPACED}\p{{Pd}}'’。，、！？]"
_OUTER = rf"""[^{SPACES}{_UNSPACED}\p{{Pd}}'’。，、！？.,;:!?…"“”„‘«»()\[\]]"""
_TOKEN = rf"{_OUTER}(?:{_INNER}*{_OUTER})?|[^{SPACES}]"
_PATTERN_SIZE = 6000
_NOTHING = r"[^\x00-\x{10ffff}]"


class Spans:
    """Finds glossary terms and, with `protect`, addresses, long numbers, emoji and such as m².

    With a pretrained model's `tokenizer`, it also finds the words that the model cannot read.
    """

    def __init__(
        self, protect: bool, glossary: Mapping[str, str], tokenizer: Tokenizer | None = None
    ) -> None:
        self._tokenizer = tokenizer
        capitalized = {_capitalize(term): _capitalize(glossary[term]) for term in glossary}
        terms = {" ".join(key.split()): term for key, term in {**capitalized, **glossary}.items()}
        self._terms, self._translations = list(terms), list(terms.values())
        self._protect = protect
        # Past a certain size of pattern, RE2 is slow and logs each match. Long terms go first.
        groups = constrained_batches(
            sorted(terms, key=len, reverse=True), _PATTERN_SIZE, get_len=_size, strict=False
        )
        self._term_patterns = list(map(_term_pattern, groups))

    def hide(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The text with `UNNUMBERED` for each span, and what each is to become, in order."""
        if self._protect:
            text = _mark(text, _ADDRESS)
        for pattern in self._term_patterns:
            text = _between_spans(text, functools.partial(_mark_terms, pattern=pattern))
        if self._protect:
            text = _between_spans(text, lambda plain: _mark(plain, f"{_LONG_NUMBER}|{_SYMBOLS}"))
        if self._tokenizer and self._tokenizer.stand_ins:
            text = _between_spans(text, functools.partial(_mark_unreadable, self._tokenizer))
        parts = cut(text)
        hidden = join(tf.where(parts.is_odd(), UNNUMBERED, parts.text), parts.owner, tf.size(text))
        return hidden, self._look_up(tf.boolean_mask(parts.text, parts.is_odd()))

    def find(self, texts: Sequence[str]) -> list[list[str]]:
        """What the spans of each text are to become."""
        plain = tf.strings.regex_replace(tf.constant(texts, tf.string), f"[{PLACEHOLDERS}]", "")
        hidden, spans = self.hide(plain)
        rows = tf.RaggedTensor.from_row_lengths(spans, occurrences(hidden, UNNUMBERED))
        return [[span.decode() for span in row] for row in rows.to_list()]

    def _look_up(self, spans: tf.Tensor) -> tf.Tensor:
        if not self._terms:
            return spans
        # A lookup table would be one more resource for a server to initialize.
        count = len(self._terms)
        numbers = tf.unique(tf.concat([self._terms, single_spaced(spans)], 0)).idx[count:]
        found = tf.gather(self._translations, tf.minimum(numbers, count - 1))
        return tf.where(numbers < count, found, spans)


def number_placeholders(sentences: tf.Tensor, stand_ins: Sequence[str] = ()) -> tf.Tensor:
    """As the model reads them: as `PLACEHOLDERS`, or as its vocabulary's `stand_ins`."""
    for placeholder in stand_ins or PLACEHOLDERS[:-1]:
        sentences = tf.strings.regex_replace(sentences, UNNUMBERED, placeholder, False)
    return sentences


def without_stand_ins(translations: tf.Tensor, stand_ins: Sequence[str]) -> tf.Tensor:
    for stand_in, placeholder in zip(stand_ins, PLACEHOLDERS, strict=False):
        translations = tf.strings.regex_replace(translations, re.escape(stand_in), placeholder)
    return translations


def fill_placeholders(
    outputs: tf.Tensor, sources: tf.Tensor, first: tf.Tensor, spans: tf.Tensor
) -> tf.Tensor:
    """Puts each span of a sentence into its translation, exactly once.

    An output is a translation with numbered placeholders, or its source unchanged. `first` is where
    each source's spans start in `spans`. A span that the model left out goes at the end, before
    the closing punctuation.
    """
    counts, copied = occurrences(sources, UNNUMBERED), outputs == sources
    # With the space before it, which goes too if the model has repeated or invented a placeholder.
    parts = cut(tf.strings.regex_replace(outputs, f" ?[{PLACEHOLDERS}]", rf"{CUT}\0{CUT}"))
    spaced = tf.strings.length(parts.text) > 1
    start = tf.cast(tf.io.decode_raw(parts.text, tf.uint8, fixed_length=2), tf.int32)
    named = tf.where(spaced, start[:, 1], start[:, 0])
    number = tf.where(
        tf.gather(copied, parts.owner), parts.place // 2, named - ord(PLACEHOLDERS[0])
    )
    known = parts.is_odd() & (number < tf.gather(counts, parts.owner))

    # One slot for each span of each output.
    starts, slots = tf.cumsum(counts, exclusive=True), tf.reduce_sum(counts)
    slot_owner = tf.repeat(tf.range(tf.size(counts)), counts)
    slot_text = tf.gather(spans, tf.range(slots) + tf.gather(first - starts, slot_owner))
    slot = tf.where(known, tf.gather(starts, parts.owner) + number, slots)
    here = tf.range(tf.size(slot))
    first_use = tf.math.unsorted_segment_min(here, slot, slots + 1)

    used = known & (tf.gather(first_use, slot) == here)
    span = tf.where(spaced, " ", "") + tf.gather(tf.concat([slot_text, [""]], 0), slot)
    filled = tf.where(used, span, "")
    text = join(tf.where(parts.is_odd(), filled, parts.text), parts.owner, tf.size(outputs))
    left_out = tf.where(first_use[:-1] >= tf.size(here), " " + slot_text, "")
    ending = tf.strings.regex_replace(outputs, r"(?s)^.*?([.!?…。]*)$", r"\1")
    body = tf.strings.substr(
        text, tf.zeros_like(counts), tf.strings.length(text) - tf.strings.length(ending)
    )
    mended = tf.strings.join([body, join(left_out, slot_owner, tf.size(outputs)), ending])
    return tf.where(copied, text, strip(mended))


def _mark(text: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_replace(text, pattern, rf"{CUT}\0{CUT}")


def _between_spans(marked: tf.Tensor, mark: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    parts = cut(marked)
    text = tf.where(parts.is_odd(), CUT + parts.text + CUT, mark(parts.text))
    return join(text, parts.owner, tf.size(marked))


def _mark_unreadable(tokenizer: Tokenizer, text: tf.Tensor) -> tf.Tensor:
    """Words that the vocabulary lacks a character of, or that would be taken for a placeholder."""
    parts = cut(_mark(text, _TOKEN))
    mistakable = contains(parts.text, "|".join(map(re.escape, tokenizer.stand_ins)))
    unreadable = parts.is_odd() & (mistakable | tokenizer.source.has_unknown(parts.text))
    marked = join(
        tf.where(unreadable, CUT + parts.text + CUT, parts.text), parts.owner, tf.size(text)
    )
    return tf.strings.regex_replace(marked, CUT * 2, "")  # Neighbours become one span.


def _term_pattern(terms: Sequence[str]) -> str:
    """RE2 cannot look behind, so the last group swallows other words, and no term starts in one."""
    unspaced = set(filter(_UNSPACED_END.search, terms))
    return f"({_any_of(set(terms) - unspaced)})({_AFTER_WORD})|({_any_of(unspaced)})|({_WORD}+)"


def _mark_terms(text: tf.Tensor, pattern: str) -> tf.Tensor:
    # Those other words leave an empty pair of marks.
    marked = tf.strings.regex_replace(text, pattern, "\x01\\1\\3\x02\\2\\4")
    return tf.strings.regex_replace(
        tf.strings.regex_replace(marked, "\x01\x02", ""), "[\x01\x02]", CUT
    )


def _size(term: str) -> int:
    """About how many instructions RE2 makes of it."""
    return len(term.encode()) + 20 * term.count(" ") + 2


def _capitalize(term: str) -> str:
    """As at the start of a sentence. A name like iPhone stays as it is."""
    return term[0].upper() + term[1:] if term.split()[0].islower() else term


def _any_of(terms: set[str]) -> str:
    """In reverse order, a term comes before the shorter ones that it starts with."""
    escaped = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", term) for term in sorted(terms)[::-1])
    return "|".join(escaped).replace(" ", r"[\t\p{Zs}]+") or _NOTHING
