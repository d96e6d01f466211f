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
    ADVICE,
    BRACKETED_CODE,
    MalformedRow,
    Row,
    find_columns,
    one_line,
)
from keras_transformer.errors import InputError

SAMPLE_LINES = 50
TITLE_ROWS = 3
# The csv module would end a row at a lone CR. No decoded line has a surrogate.
_HIDDEN_CR = "\udc0d"
_LONE_CR = re.compile("\r(?!\n|$)")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
# A spreadsheet doubles a quote beside a space or an edge. Dialogue has them between two sentences.
_DOUBLED = re.compile(r'(?:^|\s)""|""(?:\s|$)')
_LABEL = re.compile(r"[^\W\d][\w-]*(?:[.:/][\w-]+)*(?: \(?[^\W\d]+\)?){0,2}")
_LOOKS_QUOTED = (
    "a cell is quoted as a spreadsheet would. Set data.quoted = true, "
    "or false if its quotes are text."
)


class _Record(NamedTuple):
    line: int
    cells: list[str]  # Up to the last that has text.
    written: int  # How many cells it has, with the empty ones at its end.


class _Layout(NamedTuple):
    delimiter: str
    header: _Record | None
    columns: tuple[int, int]
    width: int
    written: int | None = None  # What most rows have, if there is a header.


class DelimitedFile:
    """CSV has quoting. TSV has none unless `data.quoted` says so, and a quote in it is text."""

    def __init__(self, path: str, settings: DataSettings, tabs: bool) -> None:
        self._path = path
        self._settings = settings
        self._quoted = not tabs if settings.quoted is None else settings.quoted
        self._delimiters = settings.delimiter or ("\t" if tabs else ",;\t")

    def rows(self) -> Iterator[Row]:
        sample, lines = spy(read_raw_lines(self._path, self._settings), SAMPLE_LINES)
        delimiter, header, columns, width, usual = self._layout(sample)
        for line, cells, written in self._split(lines, delimiter):
            if header and line <= header.line:
                continue
            if header and sorted(cells) == sorted(header.cells):  # As in files that were joined.
                columns = find_columns(cells, self._settings) or columns
                continue
            # A stray delimiter may also push text into a further column that is mostly empty.
            pushed = usual and written > usual and len(cells) > max(columns) + 1
            if (len(cells) > width or pushed) and self._settings.skip_malformed:
                yield MalformedRow(delimiter.join(cells), "", line)
                continue
            if len(cells) > width or pushed:
                quoting = "Name a further column in the header, or put such a sentence in quotes"
                raise self._error(
                    line,
                    f"{max(len(cells), width + 1)} cells between {delimiter!r}, "
                    f"where the file has {width}. "
                    f"{quoting}{'' if self._quoted else ', and set data.quoted = true'}. "
                    f"{SKIP_ADVICE}",
                )
            source, target = (one_line(cells[n]) if n < len(cells) else "" for n in columns)
            yield Row(source, target, line)

    def _split(self, lines: Iterable[str], delimiter: str) -> Iterator[_Record]:
        """Leaves out empty rows."""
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
                    self._require_plain(line, cells)
                    yield _Record(line, cells, len(row))
                line = reader.line_num + 1
        except csv.Error as error:
            raise self._error(
                line,
                f"a quote is not closed or doubled ({error}). "
                "If quotes in this file are just text, set data.quoted = false.",
            ) from None

    def _require_plain(self, line: int, cells: list[str]) -> None:
        if self._quoted or self._settings.quoted is not None:
            return
        quoted = [cell[1:-1] for cell in cells if _QUOTED.fullmatch(cell)]
        doubled = any(map(_DOUBLED.search, quoted))
        wrapped = len(cells) == 1 and cells[0].count('"') % 2 and '"' in (cells[0][0], cells[0][-1])
        if doubled or wrapped:
            raise self._error(line, _LOOKS_QUOTED)

    def _layout(self, sample: list[str]) -> _Layout:
        tables = {each: self._sample(sample, each) for each in self._delimiters}
        if not self._quoted and self._settings.quoted is None:
            rows = tables[self._delimiters[0]]
            with_comma = [(row.line, cell) for row in rows for cell in row.cells if "," in cell]
            if len(with_comma) > 2 and all(_QUOTED.fullmatch(cell) for _, cell in with_comma):
                raise self._error(with_comma[0][0], _LOOKS_QUOTED)
            all_quoted = [all(map(_QUOTED.fullmatch, row.cells)) for row in rows]
            is_header = rows and all(_is_label(cell.strip('"')) for cell in rows[0].cells)
            if any(all_quoted[:1]) and (is_header or sum(all_quoted) > max(len(rows) / 2, 1)):
                raise self._error(rows[0].line, _LOOKS_QUOTED)
        if self._settings.header is not False:
            for delimiter, rows in tables.items():
                # What is further down has pairs above it, and not a title.
                for row in [row for row in rows if len(row.cells) > 1][: TITLE_ROWS + 1]:
                    if columns := find_columns(row.cells, self._settings):
                        below = [each.written for each in rows if each.line > row.line]
                        usual = max(median_low(below or [0]), row.written)
                        return _Layout(delimiter, row, columns, len(row.cells), usual)
        delimiter, width = self._guess_delimiter(tables)
        first = next(
            (row for row in tables[delimiter] if len(row.cells) == width), _Record(1, [], 0)
        )
        named = [self._settings.source_column, self._settings.target_column]
        numbered = all(isinstance(column, int) for column in named)
        if not numbered and (any(named) or width > 2):
            shown = ", ".join(cell[:20] for cell in first.cells[:8])
            raise self._error(
                first.line, f"the columns {shown} do not name each side once. {ADVICE}"
            )
        has_header = self._settings.header
        could_be_header = has_header is None and first.cells and all(map(_is_label, first.cells))
        if could_be_header and numbered:
            # The sides are known, so one pair is all that is at stake. A header is unlike the rest.
            others = (row.cells for row in tables[delimiter] if row is not first)
            has_header = not any(all(map(_is_label, cells)) for cells in others)
        elif could_be_header:
            raise self._error(
                first.line,
                f"{delimiter.join(first.cells)!r} could be a header or a pair. "
                "Name its columns in data.source_column and data.target_column, "
                "or set data.header = false.",
            )
        source, target = (
            column - 1 if isinstance(column, int) else n for n, column in enumerate(named)
        )
        if max(source, target) >= width:
            raise self._error(first.line, f"there are only {width} columns. {ADVICE}")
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

    def _guess_delimiter(self, tables: dict[str, list[_Record]]) -> tuple[str, int]:
        """The one that gives the most rows of one width, and that width."""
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

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._path}, line {line:,}: {cause}")


def _is_label(cell: str) -> bool:
    return bool(_LABEL.fullmatch(cell) or BRACKETED_CODE.fullmatch(cell))
