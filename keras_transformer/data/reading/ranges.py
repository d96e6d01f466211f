"""Cuts an input into ranges of rows, which workers can read independently."""

import codecs
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from more_itertools import chunked

from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.formats import ALIGNED
from keras_transformer.data.reading.lines import LineSpan, read_aligned
from keras_transformer.data.reading.rows import Row
from keras_transformer.storage import files, mirror

RANGE_ROWS = 20_000
_BLOCK_BYTES = 1 << 22


def cut_into_ranges(text: Input, spool: Path) -> list[Input]:
    """Together they have the rows of `text`. What cannot be read in place is copied to `spool`."""
    if _can_seek_to_a_line(text) and not mirror.is_copy(spool):  # Workers may lack the user's disk.
        sources, targets = map(_line_spans, text.paths)
        # Otherwise the reader must tell blank lines at the end from lines that are missing.
        if [span.lines for span in sources] == [span.lines for span in targets]:
            both = zip(sources, targets, strict=True)
            return [_AlignedLines(**vars(text), spans=spans) for spans in both]
    spool.mkdir()
    ranges: list[Input] = []
    for rows in chunked(text.rows(), RANGE_ROWS):
        path = spool / str(len(ranges))
        # By column, which pickles several times as fast.
        path.write_bytes(pickle.dumps([list(map(type, rows)), *zip(*rows, strict=True)]))
        ranges.append(_SpooledRows(**vars(text), spooled=path))
    return ranges


@dataclass(frozen=True)
class _AlignedLines(Input):
    spans: tuple[LineSpan, LineSpan]

    def rows(self) -> Iterator[Row]:
        source, target = self.paths
        return self._with_malformed(read_aligned(source, target, self.settings, self.spans))


@dataclass(frozen=True)
class _SpooledRows(Input):
    spooled: Path

    def rows(self) -> Iterator[Row]:
        columns = pickle.loads(mirror.read_file(self.spooled))
        return (kind(*cells) for kind, *cells in zip(*columns, strict=True))


def _can_seek_to_a_line(text: Input) -> bool:
    """A row of the other formats depends on a header or a quote above it."""
    return text.format is ALIGNED and all(
        not files.is_remote(path)
        and files.without_compression(path) == path
        and codecs.lookup(text.settings.encoding_of(path)).name == "utf-8"
        for path in text.paths
    )


def _line_spans(path: str) -> list[LineSpan]:
    starts, lines, size, ends_in_newline = [0], 0, 0, True
    with files.open_stored(path) as stream:
        while block := stream.read(_BLOCK_BYTES):
            ends = size + 1 + np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            starts += ends[(-lines - 1) % RANGE_ROWS :: RANGE_ROWS].tolist()
            lines, size, ends_in_newline = (
                lines + len(ends),
                size + len(block),
                block.endswith(b"\n"),
            )
    numbers = range(1, lines + 1 + (not ends_in_newline))
    return [
        LineSpan(start, numbers[first : first + RANGE_ROWS])
        for start, first in zip(starts, range(0, len(numbers), RANGE_ROWS), strict=False)
    ]
