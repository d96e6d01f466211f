"""The text of subtitles: its tags, its speakers, and how a sentence is divided among lines."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from keras_transformer.documents.inline_run import Piece

# HTML's tags, SubStation's overrides as in {\i1}, and MicroDVD's as in {y:i}.
TAG = re.compile(r"</?[a-zA-Z][^<>\n]*>|\{(?:\\|[a-zA-Z]:)[^{}\n]*\}|\\[Nh]")
_TAGS = rf"(?:(?!\\[Nh])(?:{TAG.pattern}))*"
_SPEAKER = re.compile(r"[-‐–—](?!\d)|>>|[\[(♪♫#]|[A-Z][A-Z\d .'-]{0,30}:(?: |$)|[A-Z]\w+: ")
_LEAD = re.compile(rf"{_TAGS}(?:[-‐–—](?!\d)|>>|[♪♫#]) *")
_OVERRIDE_NAME = re.compile(r"\{\\(\d?c|[ibus](?=\d)|[a-z]+)")
_RESET = re.compile(r"\{(?:\\(?:[ibus]0|\d?c|r|fn|fs))+\}")
_WORD = re.compile(rf"(?:{TAG.pattern}|[^ ])+(?: [-‐–—:;!?»](?= |$))*")


class Speech(NamedTuple):
    """What one speaker says in one cue, without the dash and the tags around all of it."""

    start: int
    end: int
    pieces: list[Piece]
    style: str  # The tags around it.
    is_new_speaker: bool


def visible(text: str) -> str:
    return TAG.sub("", text).strip()


def speeches(text: str, start: int, end: int) -> Iterator[Speech]:
    """A line break only wraps text, unless a speaker, a sound or a song starts or ends at it."""
    spans: list[tuple[int, int]] = []
    goes_on = False
    for line in re.compile(r"[^\n]+|(?<=\n)\n").finditer(text, start, end):
        words = visible(line[0])
        if goes_on and words and not _SPEAKER.match(words):
            spans[-1] = (spans[-1][0], line.end())
        elif words:
            spans.append(line.span())
        goes_on = bool(words) and not words.endswith(("]", "♪", "♫"))
    for span in spans:
        yield _speech(text, *span)


def _speech(text: str, start: int, end: int) -> Speech:
    written = text[start:end]
    is_new_speaker = bool(_SPEAKER.match(visible(written)))
    start, end = end - len(written.lstrip()), start + len(written.rstrip())
    lead = _LEAD.match(text, start, end)
    first = lead.end() if lead else start
    pieces = pieces_of(text, first, end)
    partners = _partners(pieces)
    low, high = 0, len(pieces)
    while low < high:
        if pieces[low].kind != "text" and low not in partners:
            low += 1
        elif pieces[high - 1].kind != "text" and high - 1 not in partners:
            high -= 1
        elif partners.get(low) == high - 1:
            low, high = low + 1, high - 1
        else:
            break
    inner = pieces[low:high]
    first, last = (inner[0].start, inner[-1].end) if inner else (end, end)
    style = "".join(TAG.findall(text[start:first]))
    return Speech(first, last, inner, style, is_new_speaker)


def pieces_of(text: str, start: int, end: int) -> list[Piece]:
    pieces, opened = [], ""
    for found in TAG.finditer(text, start, end):
        tag = found[0]
        if tag.startswith("<"):
            name = re.split(r"[\s/>.]", tag.lstrip("</"))[0].lower()
            kind = "break" if name == "br" else "close" if tag[1] == "/" else "open"
        elif override := _OVERRIDE_NAME.match(tag):
            kind = "close" if _RESET.fullmatch(tag) else "open"
            name = opened if override[1] == "r" else override[1]
            opened = name
        else:
            name, kind = "", {"\\N": "break", "\\h": "empty"}.get(tag, "lone")
        pieces += [Piece("text", start, found.start()), Piece(kind, *found.span(), name)]
        start = found.end()
    return [piece for piece in [*pieces, Piece("text", start, end)] if piece.start < piece.end]


def _partners(pieces: Sequence[Piece]) -> dict[int, int]:
    partners, stack = {}, []
    for index, piece in enumerate(pieces):
        if piece.kind == "open":
            stack.append(index)
        elif piece.kind == "close" and stack and pieces[stack[-1]].name == piece.name:
            partners[index] = stack.pop()
            partners[partners[index]] = index
    return partners


def has_only_pairs(pieces: Sequence[Piece]) -> bool:
    return len(_partners(pieces)) == sum(piece.kind != "text" for piece in pieces)


def words_of(text: str, keep_pairs: bool) -> list[str]:
    """The stretches that stay in one line, or with `keep_pairs` in one cue."""
    groups: list[list[str]] = []
    depth, has_text = 0, True
    for word in _WORD.findall(text):
        is_text = bool(visible(word))
        if groups and (depth > 0 or not is_text or not has_text):
            groups[-1].append(word)
            has_text |= is_text
        else:
            groups.append([word])
            has_text = is_text
        if keep_pairs:
            kinds = [piece.kind for piece in pieces_of(word, 0, len(word))]
            depth += kinds.count("open") - kinds.count("close")
    return [" ".join(group) for group in groups]


def divide(words: Sequence[str], shares: Sequence[int], joiner: str = " ") -> list[str]:
    """Parts whose lengths are near the shares, of one word at least. Punctuation attracts a cut."""
    ends = list(itertools.accumulate(len(visible(word)) + 1 for word in words))
    shares = shares[: len(words)]
    total, cuts = sum(shares), [0]
    for number, share in enumerate(itertools.accumulate(shares[:-1]), 1):
        goal, best = ends[-1] * share / total, (float("inf"), 0)
        for cut in range(cuts[-1] + 1, len(words) - len(shares) + number + 1):
            is_pause = not visible(words[cut - 1])[-1:].isalnum()
            best = min(best, (abs(ends[cut - 1] - goal) - 6 * is_pause, cut))
            if ends[cut - 1] > goal + 12:
                break
        cuts.append(best[1])
    return [joiner.join(words[a:b]) for a, b in itertools.pairwise([*cuts, len(words)])]
