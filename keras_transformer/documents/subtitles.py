"""SubRip subtitles. A sentence is translated whole, and divided among its cues and their lines."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import srt

from keras_transformer.documents import cue_text
from keras_transformer.documents.cue_text import Speech, visible
from keras_transformer.documents.document import Edit, UnwritableTranslationError, line_ending
from keras_transformer.documents.inline_run import (
    CHANGED_MARKUP,
    Piece,
    neutral_text,
    one_line,
    outline,
)
from keras_transformer.documents.passages import Passage, PassageDocument, resolve

# The library's pattern takes quadratic time or worse on such a run.
_LONG_RUN = re.compile(r"\s{200}|\d{50}")
_TIMES = re.compile(rf"^(?:{srt.RGX_TIMESTAMP} *-[ -] *>|[\d:,. ]*\d *--> *\d)", re.MULTILINE)
_NOT_A_CUE = (
    "not a cue, which has a number, its times as in 00:00:01,000 --> 00:00:02,000, and its text"
)
_POSITION = re.compile(r"\{\\(?:an?\d|pos)[^{}]*\}")
_LONGEST_PAUSE = 3  # Seconds between two cues of one sentence.
_MOST_CUES = 6  # Of one sentence. Some files have no punctuation at all.
_NEXT_CUE = "\0|\0"


class Subtitles(PassageDocument):
    def _read(self, content: bytes) -> None:
        self._decode(content)
        self._newline = line_ending(self._text)
        if found := _LONG_RUN.search(self._text):
            raise self._error(found.start(), "too long a run of spaces or digits")
        self._speeches = {sentence[0].start: sentence for sentence in self._sentences()}
        self._set_passages(filter(None, map(self._passage, self._speeches.values())))

    def _cues(self) -> Iterator[re.Match[str]]:
        place, end = int(self._text.startswith("\ufeff")), len(self._text.rstrip())
        while place < end:
            if not (cue := srt.SRT_REGEX.match(self._text, place)):
                raise self._error(len(self._text) - len(self._text[place:].lstrip()), _NOT_A_CUE)
            # The library takes a cue with unreadable times for more of the previous one's text.
            if times := _TIMES.search(self._text, *cue.span(5)):
                raise self._error(times.start(), _NOT_A_CUE)
            yield cue
            place = cue.end()

    def _sentences(self) -> Iterator[list[Speech]]:
        sentence: list[Speech] = []
        last_end = 0.0
        for cue in self._cues():
            is_next = -1 <= _seconds(cue[2]) - last_end <= _LONGEST_PAUSE
            for speech in cue_text.speeches(self._text, *cue.span(5)):
                has_room = 0 < len(sentence) < _MOST_CUES
                if sentence and not (is_next and has_room and self._goes_on(sentence[-1], speech)):
                    yield sentence
                    sentence = []
                sentence.append(speech)
                is_next = False
            last_end = _seconds(cue[3])
        if sentence:
            yield sentence

    def _goes_on(self, one: Speech, other: Speech) -> bool:
        # Another style is another voice, and a tag without a partner lasts until its cue ends.
        if other.is_new_speaker or _POSITION.sub("", one.style) != _POSITION.sub("", other.style):
            return False
        before, after = (visible(self._text[speech.start : speech.end]) for speech in (one, other))
        before = before.rstrip("\"'’”»")
        if not (before and after and cue_text.has_only_pairs([*one.pieces, *other.pieces])):
            return False
        if "COMMA" in unicodedata.name(before[-1], ""):
            return True
        if unicodedata.category(before[-1])[0] not in "LMN" and before[-1] not in "%;:":
            return False
        # A title or a sign has no full stop either, but it ends in a capitalised word.
        is_title = before.split()[-1][0].isupper() and not (before + after).isupper()
        return not after[0].isupper() or not (is_title or before[-1] in ";:")

    def _passage(self, sentence: list[Speech]) -> Passage | None:
        pieces: list[Piece] = []
        for speech in sentence:
            pieces += [Piece("escape", 0, 0, " "), *speech.pieces]
        neutral = neutral_text(self._text, pieces[1:], str)
        sources = [self._text[speech.start : speech.end] for speech in sentence]

        def restore(translation: str) -> str:
            written = resolve(neutral.restore(one_line(translation)), self._text)
            parts = _divided(written, [len(visible(source)) for source in sources])
            cues = list(map(_wrapped, parts, sources))
            if _outline(written) != _outline(" ".join(sources)) or any(map(_TIMES.search, cues)):
                raise UnwritableTranslationError(CHANGED_MARKUP)
            return _NEXT_CUE.join(cues).replace("\n", self._newline)

        start, end = sentence[0].start, sentence[-1].end
        return Passage(start, end, neutral.row, restore) if neutral.has_words else None

    def _edits(self, translations: Sequence[str | None]) -> list[Edit]:
        return [
            Edit(speech.start, speech.end, part)
            for start, _, text in super()._edits(translations)
            for speech, part in zip(self._speeches[start], text.split(_NEXT_CUE), strict=True)
        ]


def _seconds(time: str) -> float:
    hours, minutes, seconds = map(float, re.findall("[0-9]+", time)[:3])
    return 3600 * hours + 60 * minutes + seconds


def _divided(written: str, shares: list[int]) -> list[str]:
    words, joiner = cue_text.words_of(written, keep_pairs=len(shares) > 1), " "
    is_wide = any(unicodedata.east_asian_width(character) == "W" for character in written)
    if len(words) < len(shares) and is_wide and written == visible(written):
        words, joiner = re.findall(r"\W*\w\W*", written), ""  # A script without spaces.
    if len(words) < len(shares) or not visible(written):
        raise UnwritableTranslationError("its translation cannot be divided among its cues")
    return cue_text.divide(words, shares, joiner)


def _wrapped(part: str, source: str) -> str:
    """In as many lines as the source has."""
    words = cue_text.words_of(part, keep_pairs=False)
    return "\n".join(cue_text.divide(words, [1] * (source.count("\n") + 1)))


def _outline(written: str) -> object:
    tags = (piece for piece in cue_text.pieces_of(written, 0, len(written)) if piece.kind != "text")
    return outline((tag.kind, tag.name, written[tag.start : tag.end]) for tag in tags)
