"""Finds where one side of an input is offset from the other, because it lost or gained lines.

The lengths of the lines find the stretch, in any language and even if the whole input is offset.
A lexicon, learned from the lines around it, then finds the exact line.
"""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_transformer.data.cleaning.word_alignment import WordAlignmentModel
from keras_transformer.data.cleaning.words import Floats
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.lines import UnequalLinesError
from keras_transformer.data.reading.rows import Row

_MAX_OFFSET = 20
_BLOCK_ROWS = 8
_TREND_ROWS = 41
_MIN_DEVIATION = 0.01
_CORRELATION = 0.85  # Of the logarithms of a sentence's length and its translation's.
_MAX_EVIDENCE = 3.0  # Of one pair, for or against, in nats.
_MIN_EVIDENCE = 25.0  # Chance gathers as much about once in e^25 rows and offsets.
_UNSURE_ROWS = 50  # How far off the lengths alone may be.
_LEXICON_ROWS = 1000  # On either side of those.
_WINDOW_ROWS = 100  # Or up to twice as many, so that the windows cover the input.
_MIN_WINDOW_PAIRS = 50
_MIN_CORRELATION = 0.4  # Within a window. Translations have about 0.85, and unrelated lines 0.
_MIN_SPREAD = 0.2  # A standard deviation of the logarithms.
_MAX_UNRELATED_SHARE = 0.25


class OffsetRun(NamedTuple):
    """From row `start` to before row `end`, source N is translated by target N + `offset`."""

    start: int
    end: int | None  # None if the sides do not meet again.
    offset: int


class LineAlignment:
    """`lengths` are those of each row's source and then its target, one row after the other."""

    def __init__(self, text: Input, lengths: NDArray[np.uint32]) -> None:
        self._text, self._lengths = text, np.log1p(lengths.astype(np.float32).reshape(-1, 2).T)
        self._run = _find_offset_run(self._lengths)
        self._sides = " and ".join(text.paths)
        if len(text.paths) == 1:
            self._sides = f"The sides of {text.paths[0]}"

    @classmethod
    def of(cls, text: Input) -> "LineAlignment":
        lengths = (len(side) for row in _rows_until_one_side_ends(text) for side in row[:2])
        return cls(text, np.fromiter(lengths, np.uint32))

    @property
    def never_meets_again(self) -> bool:
        return self._run is not None and self._run.end is None

    def describe_first_offset(self) -> str:
        """Empty if the sides are in step throughout."""
        if not (run := self._run):
            return ""
        text = self._text
        start = _exact_line(text, run.start, 0, run.offset)
        source, target = text.paths if len(text.paths) == 2 else ("the sources", "the targets")
        ahead, behind = (source, target) if run.offset > 0 else (target, source)
        lines = "a line" if abs(run.offset) == 1 else f"{abs(run.offset)} lines"
        until = (
            "and are not seen to meet again"
            if run.end is None
            else f"and meet again near line {_exact_line(text, run.end, run.offset, 0):,}"
        )
        return (
            f"{self._sides} fall out of step at line {start:,}, {until}. "
            f"Look there for {lines} missing from {ahead}, or added to {behind}."
        )

    def misaligned_share(self) -> float:
        """The share of rows in the first offset run or, if more, in windows of unrelated lines."""
        rows = self._lengths.shape[1]
        first = ((self._run.end or rows) - self._run.start) / rows if self._run else 0
        return max(first, float(self._are_unrelated().mean()))

    def describe_unrelated_lines(self) -> str:
        """Empty unless much of the input is misaligned, by whatever cause."""
        unrelated = self._are_unrelated()
        if unrelated.sum() <= _MAX_UNRELATED_SHARE * len(unrelated):
            return ""
        start = int(unrelated.argmax()) * (self._lengths.shape[1] // len(unrelated))
        first = next(itertools.islice(self._text.rows(), start, None))
        return (
            f"{self._sides} do not translate each other, from about line {first.line:,}: in "
            f"{unrelated.mean():.0%} of the lines, one side's length says nothing of the other's."
        )

    def _are_unrelated(self) -> NDArray[np.bool_]:
        """For each window of rows. Lengths that hardly vary, as in a sorted file, say nothing."""
        rows = self._lengths.shape[1]
        parts = max(rows // _WINDOW_ROWS, 1)
        windows = self._lengths[:, : rows - rows % parts].reshape(2, parts, rows // parts)
        has_both = (windows > 0).all(axis=0)
        count = has_both.sum(axis=1).clip(min=1)
        means = (windows * has_both).sum(axis=2) / count
        centred = (windows - means[..., None]) * has_both
        spreads = np.sqrt((centred**2).sum(axis=2) / count)
        covariance = centred.prod(axis=0).sum(axis=1) / count
        is_informative = (spreads.min(axis=0) > _MIN_SPREAD) & (count >= _MIN_WINDOW_PAIRS)
        return np.asarray(is_informative & (covariance < _MIN_CORRELATION * spreads.prod(axis=0)))


def _rows_until_one_side_ends(text: Input) -> Iterator[Row]:
    with contextlib.suppress(UnequalLinesError):
        yield from text.rows()


def _find_offset_run(lengths: Floats) -> OffsetRun | None:
    """The first one, by Page's CUSUM test. `lengths` are logarithms, shaped (2, rows)."""
    if lengths.shape[1] <= _TREND_ROWS:
        return None
    lengths = np.stack([_standardize(side) for side in lengths])
    in_step, found = _evidence(lengths, 0), []
    for offset in filter(None, range(-_MAX_OFFSET, _MAX_OFFSET + 1)):
        # An offset must do better than no offset, and also better than unrelated lines.
        if run := _first_convincing_run(_evidence(lengths, offset) - in_step.clip(min=0)):
            found.append((run, offset))
    if not found:
        return None
    (proven, start), offset = min(found)
    back = _first_convincing_run((in_step - _evidence(lengths, offset).clip(min=0))[proven:])
    return OffsetRun(start * _BLOCK_ROWS, back and (proven + back[1]) * _BLOCK_ROWS, offset)


def _standardize(lengths: Floats) -> Floats:
    """Without the local mean, by which any offset would fit a corpus that is sorted by length."""
    padded = np.pad(lengths, _TREND_ROWS // 2, mode="reflect")
    lengths = lengths - np.convolve(padded, np.full(_TREND_ROWS, 1 / _TREND_ROWS), mode="valid")
    return np.asarray(lengths / max(lengths.std(), _MIN_DEVIATION), np.float32)


def _evidence(lengths: Floats, offset: int) -> Floats:
    """For each block of rows, the log odds that its lengths are those of translations."""
    sources, targets = lengths[0], np.roll(lengths[1], -offset)
    unexplained = 1 - _CORRELATION**2
    residuals = (targets - _CORRELATION * sources) ** 2 / unexplained
    log_odds = (targets**2 - residuals - float(np.log(unexplained))) / 2
    starts = np.arange(0, len(sources), _BLOCK_ROWS)
    return np.add.reduceat(log_odds.clip(-_MAX_EVIDENCE, _MAX_EVIDENCE), starts, dtype=float)


def _first_convincing_run(evidence: Floats) -> tuple[int, int] | None:
    """The block by which a run has first gathered enough evidence, and that where it began."""
    totals = np.concatenate([[0], np.cumsum(evidence)])
    enough = np.flatnonzero(totals - np.minimum.accumulate(totals) > _MIN_EVIDENCE)
    return (int(enough[0]), int(totals[: enough[0]].argmin())) if len(enough) else None


def _exact_line(text: Input, near: int, before: int, after: int) -> int:
    """The line around row `near` at which the offset changes from `before` to `after`."""
    reach = _UNSURE_ROWS + _LEXICON_ROWS
    first = max(near - reach, 0)
    rows = list(itertools.islice(_rows_until_one_side_ends(text), first, near + reach))
    low, high = max(near - first - _UNSURE_ROWS, 0), near - first + _UNSURE_ROWS
    # Where the sides meet again, the lines that they were apart by are in no pair.
    skipped = abs(before)
    earlier, later = _pairs(rows, before), _pairs(rows[skipped:], after)
    high = min(high, len(earlier), len(later))
    low = min(low, high - 1)
    model = WordAlignmentModel(earlier[:low] + later[high:] or later)
    gains = model.log_odds(earlier[low:high]) - model.log_odds(later[low:high])
    change = low + int(np.concatenate([[0], np.cumsum(gains)]).argmax()) + skipped
    return rows[min(change, len(rows) - 1)].line


def _pairs(rows: Sequence[Row], offset: int) -> list[tuple[str, str]]:
    """The rows paired at that offset. Pair N has the earlier of its sides from row N."""
    sides = zip(rows[max(-offset, 0) :], rows[max(offset, 0) :], strict=False)
    return [(one.source, other.target) for one, other in sides]
