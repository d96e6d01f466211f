"""A glossary as a file of its own: TSV or CSV with a pair of terms in each row, or TBX."""

import csv
import re
from collections.abc import Iterator

from keras_transformer.config.languages import same_language
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.lines import read_raw_lines
from keras_transformer.data.reading.rows import Row, find_columns
from keras_transformer.documents.document import read_whole
from keras_transformer.documents.xml_tree import Element, XmlTree
from keras_transformer.errors import InputError
from keras_transformer.storage.files import open_content, without_compression

MAX_TERMS = 50_000
_STATUS_TYPES = "administrativeStatus", "normativeAuthorization", "usageStatus"
_UNWANTED = "deprecated|superseded|notRecommended|obsolete"


def read_glossary(path: str, languages: DataSettings) -> dict[str, str]:
    is_tbx = without_compression(path).lower().endswith(".tbx")
    glossary: dict[str, str] = {}
    for source, target, line in (_tbx_pairs if is_tbx else _table_pairs)(path, languages):
        where = f"{path}, line {line:,}"
        if glossary.setdefault(source, target) != target:
            raise InputError(f"{where}: {source!r} is already to become {glossary[source]!r}.")
        if len(glossary) > MAX_TERMS:
            raise InputError(f"{where}: a glossary may have {MAX_TERMS:,} terms.")
    if not glossary:
        which = f" in both {languages.source} and {languages.target}" if is_tbx else ""
        raise InputError(f"{path} has no terms{which}. For no glossary, leave it out.")
    return glossary


def _tbx_pairs(path: str, languages: DataSettings) -> Iterator[Row]:
    """Each of a concept's source terms becomes its preferred target term, or else its first."""
    with open_content(path) as stream:
        root = XmlTree(read_whole(stream, path), path).root
    rows: dict[str, list[Row]] = {}
    for concept in root.descendants("termEntry", "conceptEntry"):
        sources, targets = (_terms(concept, each) for each in (languages.source, languages.target))
        allowed = [term for term in targets if not re.search(_UNWANTED, targets[term])]
        allowed.sort(key=lambda term: "preferred" not in targets[term])
        for source in sources if allowed else ():
            rows.setdefault(source, []).append(Row(source, allowed[0], concept.line))
    # A term of several concepts, such as "bank", is for the model to choose.
    return (each[0] for each in rows.values() if len({row.target for row in each}) == 1)


def _terms(concept: Element, language: str) -> dict[str, str]:
    """The concept's terms in that language, each with its status. Reads TBX 2 and TBX 3."""
    return {
        " ".join(term.text().split()): " ".join(
            note.text()
            for note in entry.descendants("termNote", "administrativeStatus")
            if note.attributes.get("type", "administrativeStatus") in _STATUS_TYPES
        )
        for section in concept.children("langSet", "langSec")
        if same_language(section.attributes.get("xml:lang", ""), language)
        for entry in section.children("tig", "ntig", "termSec")
        for term in entry.descendants("term")
        if term.text().strip()
    }


def _table_pairs(path: str, languages: DataSettings) -> Iterator[Row]:
    columns, width = (0, 1), 2
    for number, (line, cells) in enumerate(_rows(path)):
        where = f"{path}, line {line:,}"
        if number == 0 and (named := find_columns(cells, languages)):
            columns, width = named, len(cells)
            continue
        if number == 0 and (
            len(cells) > 2
            or all(cell[:1].isupper() for cell in cells)
            or _are_language_codes(cells, languages)
            or _name_both_languages(cells, languages)
        ):
            raise InputError(
                f"{where}: this could be a header. Start the file with one that names the columns "
                f"{languages.source} and {languages.target}, or source and target."
            )
        if not max(columns) < len(cells) <= width or not all(cells[n] for n in columns):
            raise InputError(f"{where}: a row must have one source term and one target term.")
        yield Row(cells[columns[0]], cells[columns[1]], line)


def _are_language_codes(cells: list[str], languages: DataSettings) -> bool:
    """As in a header that names one of the two languages, and a wrong one."""
    has_ours = any(
        same_language(cell, each) for cell in cells for each in (languages.source, languages.target)
    )
    return has_ours and all(re.fullmatch(r"[a-z]{2}(?:[-_]\w+)?", cell) for cell in cells)


def _name_both_languages(cells: list[str], languages: DataSettings) -> bool:
    """As in the header tgt.de, src.en."""
    words = [re.split(r"[._:/-]", cell.lower()) for cell in cells if " " not in cell]
    return all(any(code.lower() in each for each in words) for code in languages.languages)


def _rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, without the empty cells at their end."""
    if not without_compression(path).lower().endswith((".tsv", ".csv", ".txt")):
        raise InputError(f"{path} is not a glossary in .tsv, .csv or .tbx.")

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
