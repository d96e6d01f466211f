"""TSV and CSV, with or without a header, as programs and spreadsheets write them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import median_low
from typing import NamedTuple

from more_itertools import spy

from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.lines import SKIP_ADVICE, read_raw_lines
from keras_transformer.data.reading.rows import (
    BRACKETED_CODE,
    COLUMNS_ADVICE,
    MalformedRow,
    Row,
    find_columns,
    one_line,
)
from keras_transformer.errors import InputError

SAMPLE_LINES = 50
TITLE_ROWS = 3  # Of several cells, that may stand above a header.
# The csv module would end a row at a lone CR. No decoded line has a surrogate.
_HIDDEN_CR = "\udc0d"
_LONE_CR = re.compile("\r(?!\n|$)")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
# A spreadsheet doubles a quote beside a space or an edge. Dialogue has them between two sentences.
_DOUBLED = re.compile(r'(?:^|\s)""|""(?:\s|$)')
# Up to three bare words, as in "English", "tgt.de" or "German source text".
_LABEL = re.compile(r"[^\W\d][\w-]*(?:[.:/][\w-]+)*(?: \(?[^\W\d]+\)?){0,2}")
_LOOKS_QUOTED = (
    "a cell is quoted as a spreadsheet would. Set data.quoted = true, "
    "or false if its quotes are text."
)


class _Record(NamedTuple):
    line: int
    cells: list[str]  # Up to the last that has text.
    raw_width: int  # How many cells it has, with the empty ones at its end.


class _Layout(NamedTuple):
    delimiter: str
    header: _Record | None
    columns: tuple[int, int]  # Of the source and the target.
    width: int
    usual_raw_width: int | None = None  # Known only below a header that names the sides.

    def is_too_wide(self, record: _Record) -> bool:
        # A stray delimiter may also push text into a further column that is mostly empty.
        is_pushed = (
            self.usual_raw_width is not None
            and record.raw_width > self.usual_raw_width
            and len(record.cells) > max(self.columns) + 1
        )
        return is_pushed or len(record.cells) > self.width


class DelimitedFile:
    """CSV has quoting. TSV has none unless `data.quoted` says so, and a quote in it is text."""

    def __init__(self, path: str, settings: DataSettings, tabs: bool) -> None:
        self._path = path
        self._settings = settings
        self._quoted = not tabs if settings.quoted is None else settings.quoted
        self._may_be_quoted = tabs and settings.quoted is None
        self._delimiters = settings.delimiter or ("\t" if tabs else ",;\t")

    def rows(self) -> Iterator[Row]:
        sample, lines = spy(read_raw_lines(self._path, self._settings), SAMPLE_LINES)
        layout = self._layout(sample)
        header = layout.header
        for record in self._split(lines, layout.delimiter):
            line, cells, _ = record
            if header and line <= header.line:
                continue
            if header and sorted(cells) == sorted(header.cells):  # As in files that were joined.
                columns = find_columns(cells, self._settings) or layout.columns
                layout = layout._replace(columns=columns)
            elif not layout.is_too_wide(record):
                sides = (one_line(cells[n]) if n < len(cells) else "" for n in layout.columns)
                source, target = sides
                yield Row(source, target, line)
            elif self._settings.skip_malformed:
                yield MalformedRow(layout.delimiter.join(cells), "", line)
            else:
                raise self._too_wide_error(record, layout)

    def _split(self, lines: Iterable[str], delimiter: str) -> Iterator[_Record]:
        """The rows that are not empty."""
        hidden = (_LONE_CR.sub(_HIDDEN_CR, line) for line in lines)
        reader = csv.reader(
            hidden,
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if self._quoted else csv.QUOTE_NONE,
            strict=True,
            skipinitialspace=True,
        )
        line = 1
        try:
            for row in reader:
                cells = [cell.replace(_HIDDEN_CR, "\r").strip() for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    if self._may_be_quoted and _has_spreadsheet_quotes(cells):
                        raise self._error(line, _LOOKS_QUOTED)
                    yield _Record(line, cells, len(row))
                line = reader.line_num + 1
        except csv.Error as error:
            raise self._error(
                line,
                f"a quote is not closed or doubled ({error}). "
                "If quotes in this file are just text, set data.quoted = false.",
            ) from None

    def _layout(self, sample: list[str]) -> _Layout:
        tables = {each: self._sample(sample, each) for each in self._delimiters}
        if self._may_be_quoted and (line := _first_quoted_line(tables[self._delimiters[0]])):
            raise self._error(line, _LOOKS_QUOTED)
        if self._settings.header is not False:
            for delimiter, records in tables.items():
                if layout := self._layout_by_names(delimiter, records):
                    return layout
        delimiter, width = self._choose_delimiter(tables)
        return self._layout_by_position(delimiter, width, tables[delimiter])

    def _layout_by_names(self, delimiter: str, records: list[_Record]) -> _Layout | None:
        """From a header that names both sides. It may have a title above it, but not pairs."""
        candidates = [record for record in records if len(record.cells) > 1]
        for header in candidates[: TITLE_ROWS + 1]:
            if columns := find_columns(header.cells, self._settings):
                below = [record.raw_width for record in records if record.line > header.line]
                usual = max(median_low(below or [0]), header.raw_width)
                return _Layout(delimiter, header, columns, len(header.cells), usual)
        return None

    def _layout_by_position(self, delimiter: str, width: int, records: list[_Record]) -> _Layout:
        """From the columns' numbers in the settings, or else two columns in the usual order."""
        first = next((each for each in records if len(each.cells) == width), _Record(1, [], 0))
        wanted = [self._settings.source_column, self._settings.target_column]
        are_numbered = all(isinstance(column, int) for column in wanted)
        if not are_numbered and (any(wanted) or width > 2):
            shown = ", ".join(cell[:20] for cell in first.cells[:8])
            raise self._error(
                first.line, f"the columns {shown} do not name each side once. {COLUMNS_ADVICE}"
            )
        has_header = self._settings.header
        if has_header is None and _are_labels(first.cells):
            if not are_numbered:
                raise self._error(
                    first.line,
                    f"{delimiter.join(first.cells)!r} could be a header or a pair. "
                    "Name its columns in data.source_column and data.target_column, "
                    "or set data.header = false.",
                )
            # The sides are known, so one pair is all that is at stake. A header is unlike the rest.
            has_header = not any(_are_labels(each.cells) for each in records if each is not first)
        source, target = (
            column - 1 if isinstance(column, int) else n for n, column in enumerate(wanted)
        )
        if max(source, target) >= width:
            raise self._error(first.line, f"there are only {width} columns. {COLUMNS_ADVICE}")
        return _Layout(delimiter, first if has_header else None, (source, target), width)

    def _sample(self, lines: list[str], delimiter: str) -> list[_Record]:
        rows: list[_Record] = []
        try:
            rows.extend(self._split(lines, delimiter))
        except InputError:
            # A wrong guess or the sample's end can break a quote. Reading will name a real fault.
            if not self._quoted:
                raise
        return rows

    def _choose_delimiter(self, tables: dict[str, list[_Record]]) -> tuple[str, int]:
        """The one that gives the most rows of one width, and that width.

        csv.Sniffer and CleverCSV fail on several in a hundred files of ordinary sentences.
        """
        fits = Counter(
            (delimiter, len(cells))
            for delimiter in tables
            for _, cells, _ in tables[delimiter]
            if len(cells) > 1
        )
        if not fits and (lone := tables[self._delimiters[0]]):
            between = " or ".join(map(repr, self._delimiters))
            raise self._error(
                lone[0].line,
                f"no row has two cells, with {between} between them. Set data.delimiter.",
            )
        (best, rows), *others = fits.most_common() or [((self._delimiters[0], 2), 0)]
        rivals = itertools.takewhile(lambda other: other[1] == rows, others)
        if any(delimiter != best[0] for (delimiter, _), _ in rivals):
            raise self._error(1, "more than one delimiter fits. Set data.delimiter.")
        return best

    def _too_wide_error(self, record: _Record, layout: _Layout) -> InputError:
        count = max(len(record.cells), layout.width + 1)
        setting = "" if self._quoted else ", and set data.quoted = true"
        return self._error(
            record.line,
            f"{count} cells between {layout.delimiter!r}, where the file has {layout.width}. "
            f"Name a further column in the header, or put such a sentence in quotes{setting}. "
            f"{SKIP_ADVICE}",
        )

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._path}, line {line:,}: {cause}")


def _are_labels(cells: list[str]) -> bool:
    """Whether each could be a column's name."""
    return bool(cells) and all(
        _LABEL.fullmatch(cell) or BRACKETED_CODE.fullmatch(cell) for cell in cells
    )


def _has_spreadsheet_quotes(cells: list[str]) -> bool:
    """A doubled quote in a quoted cell, or one line of a quoted cell that has several."""
    if any(_DOUBLED.search(cell[1:-1]) for cell in cells if _QUOTED.fullmatch(cell)):
        return True
    first = cells[0]
    return len(cells) == 1 and first.count('"') % 2 == 1 and '"' in (first[0], first[-1])


def _first_quoted_line(records: list[_Record]) -> int | None:
    """Where a program has quoted every cell with a comma, the header, or most rows."""
    with_comma = [(line, cell) for line, cells, _ in records for cell in cells if "," in cell]
    if len(with_comma) > 2 and all(_QUOTED.fullmatch(cell) for _, cell in with_comma):
        return with_comma[0][0]
    are_quoted = [all(map(_QUOTED.fullmatch, record.cells)) for record in records]
    if not (records and are_quoted[0]):
        return None
    is_header = _are_labels([cell.strip('"') for cell in records[0].cells])
    return records[0].line if is_header or sum(are_quoted) > max(len(records) / 2, 1) else None
