"""Takes a document's units through `translate`, and writes the document."""

from collections.abc import Callable

import click
from more_itertools import chunked

from keras_transformer.cli.options import report_line, report_warnings
from keras_transformer.cli.standard_input import STDIN, bytes_bar
from keras_transformer.data.reading.rows import one_line
from keras_transformer.documents.document import Document, Unit, UnwritableTranslationError
from keras_transformer.inference.answers import LOST_SYNTAX, Translation, describe
from keras_transformer.memory.lookup import Memory

_BATCH_UNITS = 256
# From texts, their numbers in the input and the memory to use, to each text's translations.
Answer = Callable[[list[bytes], range, Memory | None], list[list[Translation]]]


def translate_document(
    document: Document, answer: Answer, memory: Memory | None, progress: bool
) -> bool:
    """Returns whether every unit was translated."""

    def approved_original(unit: Unit) -> str | None:
        match = memory and unit.original and memory.find(unit.original, unit.context)
        return unit.original if match and match.approved else None

    def prepared(index: int, row: Translation, is_original: bool) -> str:
        if row.match and "\n" in row.text and not (is_original or "\n" in units[index].text):
            row = row._replace(text=one_line(row.text))  # A break could end a cue or a table.
        try:
            if row.error or LOST_SYNTAX in row.warnings:
                raise UnwritableTranslationError(row.error or describe(LOST_SYNTAX))
            prepare = document.prepare_original if is_original else document.prepare_translation
            translation = prepare(index, row.text)
        except UnwritableTranslationError:
            if not (row.match or is_original):
                raise
            ((alone,),) = answer([units[index].text.encode()], range(0), None)
            return prepared(index, alone, is_original=False)
        if row.match:
            document.matches[index] = row.match
        further = document.review(index, row.text, [describe(name) for name in row.warnings])
        report_warnings(STDIN, units[index].line, row._replace(warnings=(*row.warnings, *further)))
        return translation

    units = document.units
    originals = list(map(approved_original, units))
    texts = [(own or unit.text).encode() for own, unit in zip(originals, units, strict=True)]
    rows: list[Translation] = []
    with bytes_bar(sum(len(text) + 1 for text in texts), progress) as advance:
        for batch in chunked(texts, _BATCH_UNITS):
            numbers = range(len(rows), len(rows) + len(batch))
            rows += (found[0] for found in answer(batch, numbers, memory))
            advance(batch)
    translations: list[str | None] = []
    for index, row in enumerate(rows):
        try:
            translations.append(prepared(index, row, bool(originals[index])))
        except UnwritableTranslationError as error:
            report_line(STDIN, units[index].line, str(error))
            translations.append(None)
    click.echo(document.write(translations), nl=False)
    return None not in translations
