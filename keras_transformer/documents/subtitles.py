"""SubRip subtitles. A cue is translated as one text, and wrapped to as many lines as it had."""

import bisect
import itertools
import re
from collections.abc import Sequence

import srt

from keras_transformer.documents.document import (
    Document,
    Edit,
    Unit,
    apply_edits,
    decode,
    line_ending,
)
from keras_transformer.errors import InputError

# The parser takes quadratic time or worse on such a run.
_LONG_RUN = re.compile(r"\s{200}|\d{50}")
_POSITION = re.compile(r"(?:\{\\[^{}]*\})*")  # As in {\an8}.
# A line break that only wraps text. One at a dash, a sound or a song starts a new line of speech.
_WRAP = re.compile(r"(?<![\]♪])\n(?!(?:<[^<>]*>)*[-–—\[♪])")
_WORD = re.compile(r"(?:<[^<>]*>|[^ ])+")


class Subtitles(Document):
    def _read(self, content: bytes) -> None:
        self._text = text = decode(content, self.name)
        breaks = [found.start() for found in re.finditer("\n", text)]

        def line(place: int) -> int:
            return bisect.bisect_left(breaks, place) + 1

        if found := _LONG_RUN.search(text):
            raise InputError(
                f"{self.name}, line {line(found.start()):,}: too long a run of spaces or digits."
            )
        try:
            cues = list(srt.parse(text))
        except srt.SRTParseError as error:
            raise InputError(
                f"{self.name}, line {line(error.expected_start):,}: not a cue, which has a number, "
                "its times as in 00:00:01,000 --> 00:00:02,000, and its text."
            ) from None
        self.units, self._cue_spans = [], []
        for found in itertools.islice(srt.SRT_REGEX.finditer(text), len(cues)):
            cue = found[found.lastindex]
            position = _POSITION.match(cue)
            start = found.start(found.lastindex) + (position.end() if position else 0)
            if written := text[start : found.end(found.lastindex)].rstrip():
                self._cue_spans.append((start, start + len(written), written.count("\n") + 1))
                self.units.append(Unit(_WRAP.sub(" ", written.replace("\r\n", "\n")), line(start)))

    def write(self, translations: Sequence[str | None]) -> bytes:
        newline = line_ending(self._text)
        edits = (
            Edit(
                start,
                end,
                (text if "\n" in text else _wrap_lines(text, lines)).replace("\n", newline),
            )
            for (start, end, lines), text in zip(self._cue_spans, translations, strict=True)
            if text is not None
        )
        return apply_edits(self._text, edits).encode()


def _wrap_lines(text: str, lines: int) -> str:
    """Wraps text into lines of about equal length, never inside a tag."""
    words = _WORD.findall(text)
    sizes = [len(re.sub("<[^<>]*>", "", word)) + 1 for word in words]
    total = sum(sizes)
    numbers = (
        (end - size / 2) * lines // total
        for size, end in zip(sizes, itertools.accumulate(sizes), strict=True)
    )
    groups = itertools.groupby(zip(numbers, words, strict=True), key=lambda pair: pair[0])
    return "\n".join(" ".join(word for _, word in group) for _, group in groups)
