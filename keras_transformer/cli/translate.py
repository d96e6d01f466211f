"""`keras-transformer translate`"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import AnyStr

import click
from more_itertools import chunked

from keras_transformer.cli.exits import BAD_INPUT, Command
from keras_transformer.cli.model_option import load_model, model_option
from keras_transformer.config.settings import MAX_BEAM_SIZE
from serving.signature import BATCH_ROWS, TranslatesRows, Translation


@click.command(cls=Command)
@model_option
@click.option(
    "--beam-size",
    type=click.IntRange(1, MAX_BEAM_SIZE),
    metavar="N",
    help="In place of the size that the model was exported with. 1 is greedy.",
)
def translate(model: Path, beam_size: int | None) -> None:
    """Translate standard input to standard output, line for line.

    A line that cannot be translated gives an empty line, a message, and exit status 2.
    """
    loaded = load_model(model)
    batch_rows = 1 if sys.stdin.isatty() else BATCH_ROWS
    failed = False
    for row in translate_lines(loaded, sys.stdin.buffer, "standard input", beam_size, batch_rows):
        click.echo(row.text.encode())
        failed |= bool(row.error)
    if failed:
        raise click.exceptions.Exit(BAD_INPUT)


def translate_lines(
    model: TranslatesRows,
    lines: Iterable[AnyStr],
    name: str,
    beam_size: int | None = None,
    batch_rows: int = BATCH_ROWS,
) -> Iterator[Translation]:
    """Names each line that fails on standard error, and goes on."""
    rows = (
        row for batch in chunked(lines, batch_rows) for row in model.translate(batch, beam_size)
    )
    for number, row in enumerate(rows, start=1):
        if row.error:
            click.echo(f"Error: {name}, line {number:,}: {row.error}.", err=True)
        yield row
