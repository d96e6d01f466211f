"""A glossary as a file of its own: TSV or CSV, with a source term and its target term in a row."""

import csv
from collections.abc import Iterator

from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.lines import read_raw_lines
from keras_transformer.data.reading.rows import find_columns
from keras_transformer.errors import InputError
from keras_transformer.files import without_compression

MAX_TERMS = 50_000


def read_glossary(path: str, languages: DataSettings) -> dict[str, str]:
    glossary: dict[str, str] = {}
    columns, width = (0, 1), 2
    for number, (line, cells) in enumerate(_rows(path)):
        where = f"{path}, line {line:,}"
        if number == 0 and (named := find_columns(cells, languages)):
            columns, width = named, len(cells)
            continue
        if number == 0 and (len(cells) > 2 or all(cell[:1].isupper() for cell in cells)):
            raise InputError(
                f"{where}: this could be a header. Start the file with one that names the columns "
                f"{languages.source} and {languages.target}, or source and target."
            )
        if not max(columns) < len(cells) <= width or not all(cells[n] for n in columns):
            raise InputError(f"{where}: a row must have one source term and one target term.")
        source, target = (cells[n] for n in columns)
        if glossary.setdefault(source, target) != target:
            raise InputError(f"{where}: {source!r} is already to become {glossary[source]!r}.")
        if len(glossary) > MAX_TERMS:
            raise InputError(f"{where}: a glossary may have {MAX_TERMS:,} terms.")
    if not glossary:
        raise InputError(f"{path} has no terms. For no glossary, leave decode.glossary out.")
    return glossary


def _rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, without the empty cells at their end."""
    if not without_compression(path).lower().endswith((".tsv", ".csv", ".txt")):
        raise InputError(f"{path} is not a glossary in .tsv or .csv.")

    def lines() -> Iterator[str]:
        return read_raw_lines(path)

    first = next(filter(str.strip, lines()), "")
    delimiter = "\t" if "\t" in first else max(",;", key=first.count)
    reader = csv.reader(lines(), delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num:,}: a quote is not closed or doubled ({error})."
        ) from None
