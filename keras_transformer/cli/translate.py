"""`keras-transformer translate`"""

import io
import itertools
import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from keras_transformer.cli.connection import connect, timeout_option
from keras_transformer.cli.document_units import Answer, translate_document
from keras_transformer.cli.options import (
    BAD_INPUT,
    INPUT,
    INPUT_NAME,
    MODEL,
    MODEL_HELP,
    Command,
    load_quietly,
    report_line,
    report_warnings,
)
from keras_transformer.cli.standard_input import (
    STDIN,
    first_block,
    line_batches,
    progress_bar,
    standard_input,
)
from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import MAX_BEAM_SIZE, DataSettings
from keras_transformer.data.reading.formats import suffix_of
from keras_transformer.data.reading.glossary import read_glossary
from keras_transformer.data.reading.rows import one_line
from keras_transformer.documents import DOCUMENTS, read_document
from keras_transformer.errors import InputError
from keras_transformer.inference.loading import find_model
from keras_transformer.inference.signature import (
    MAX_ROW_BYTES,
    MAX_TEMPERATURE,
    MIN_TEMPERATURE,
    MODEL_NAME,
    Translation,
)
from keras_transformer.inference.term_index import TermIndex
from keras_transformer.memory.lookup import Memory
from keras_transformer.registry.manifest import read_manifest

_BEAM = click.IntRange(1, MAX_BEAM_SIZE)
# An option on the left means nothing without the one on the right.
_NEEDS = {"seed": "sample", "temperature": "sample", "ca_file": "tls"} | dict.fromkeys(
    ("model_name", "timeout", "tls"), "server"
)
_EXCLUDES = [("model", "server"), ("sample", "beam_size"), ("sample", "n_best")]
_EXCLUDES += [("details", "n_best")]
_EXCLUDES += itertools.product(("glossary", "memory"), ("beam_size", "n_best", "sample"))


@click.command(cls=Command)
@click.option("--model", metavar="PATH", type=MODEL, help=MODEL_HELP)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["text", *DOCUMENTS]),
    default="text",
    show_default=True,
    help="Of the input. In a file of any other format, only the text changes.",
)
@click.option(
    "--glossary", metavar="FILE", type=INPUT_NAME, help="Terms to use, as TSV, CSV or TBX."
)
@click.option(
    "--memory",
    metavar="FILE",
    type=INPUT_NAME,
    help="Approved translations, in any corpus format. It may have a *, in quotes.",
)
@click.option(
    "--languages",
    metavar="SOURCE-TARGET",
    help="As in en-de, for a glossary, memory or XLIFF file.  [default: the model's]",
)
@click.option(
    "--beam-size",
    type=_BEAM,
    metavar="N",
    help="In place of the size that the model was exported with. 1 is greedy.",
)
@click.option(
    "--n-best",
    type=_BEAM,
    metavar="N",
    help="Print N translations of each line, as line number, score and text between tabs.",
)
@click.option(
    "--details", is_flag=True, help="Print JSON for each line, with its score, warnings and match."
)
@click.option("--sample", is_flag=True, help="Draw each translation at random.")
@click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), metavar="N", default=1, show_default=True
)
@click.option(
    "--temperature",
    type=click.FloatRange(MIN_TEMPERATURE, MAX_TEMPERATURE),
    metavar="T",
    default=1.0,
    show_default=True,
    help="Lower keeps samples closer to the likeliest words.",
)
@click.option("--server", metavar="HOST:PORT", help="Call a server over gRPC, in place of --model.")
@click.option("--model-name", metavar="NAME", default=MODEL_NAME, show_default=True)
@timeout_option
@click.option("--tls", is_flag=True, help="Encrypt, and check the server's certificate.")
@click.option("--ca-file", metavar="FILE", type=INPUT, help="The roots that --tls trusts, as PEM.")
@click.option(
    "--progress/--no-progress",
    default=None,
    help="[default: when standard error is a terminal, and input and output are not]",
)
def translate(
    model: Path | None,
    server: str | None,
    file_format: str,
    glossary: str | None,
    memory: str | None,
    languages: str | None,
    beam_size: int | None,
    n_best: int | None,
    details: bool,
    sample: bool,
    seed: int,
    temperature: float,
    progress: bool | None,
    **connection: Any,
) -> None:
    """Translate standard input to standard output, line for line or as a file.

    A line that cannot be translated gives an empty line, a message, and exit status 2. A file's
    unit then stays as it was.
    """
    _check_options(click.get_current_context())
    stdin = standard_input()
    pair = _languages(languages, model) if glossary or memory or file_format != "text" else None
    terms = _read_terms(glossary, pair) if glossary else None
    approved = _open_memory(memory, pair) if memory else None
    document = (
        read_document(file_format, sys.stdin.buffer, STDIN, pair) if file_format != "text" else None
    )
    translator = load_quietly(model) if model else connect(server or "", **connection)

    contexts = [unit.context for unit in document.units] if document and approved else None

    def answer(lines: list[bytes], numbers: range, used: Memory | None) -> list[list[Translation]]:
        if n_best:
            return [rows[:n_best] for rows in translator.n_best(lines, max(n_best, beam_size or 1))]
        if sample:  # Each line has its own seed, so a line that is repeated gets new samples.
            seeds = [seed * 2**32 + number for number in numbers]
            return [[row] for row in translator.sample(lines, seeds, temperature)]
        own = contexts[numbers.start : numbers.stop] if contexts and used else None
        rows = translator.translate(lines, beam_size, glossary=terms, memory=used, contexts=own)
        return [[row] for row in rows]

    if progress is None:
        progress = sys.stderr.isatty() and not (stdin.isatty() or sys.stdout.isatty())
    if document:
        complete = translate_document(document, answer, approved, progress)
    else:
        show = _as_json if details else _as_columns if n_best else _as_text
        complete = _stream(stdin, answer, approved, show, progress)
    if not complete:
        raise click.exceptions.Exit(BAD_INPUT)


def _check_options(context: click.Context) -> None:
    def flag(name: str) -> str:
        return f"--{name.replace('_', '-')}"

    default = click.core.ParameterSource.DEFAULT
    given = {name for name in context.params if context.get_parameter_source(name) != default}
    if not (context.params["model"] or context.params["server"]):
        raise InputError("Pass --model PATH, or --server HOST:PORT.")
    for name, needed in _NEEDS.items():
        if name in given and needed not in given:
            raise InputError(f"{flag(name)} is only for {flag(needed)}.")
    for one, other in _EXCLUDES:
        if {one, other} <= given:
            raise InputError(f"Pass {flag(one)} or {flag(other)}, not both.")
    is_text = context.params["file_format"] == "text"
    for name in () if is_text else given & {"n_best", "details"}:
        raise InputError(f"{flag(name)} is only for --format text.")
    if given & {"languages", "glossary", "memory"} == {"languages"} and is_text:
        raise InputError(
            "--languages is only for --glossary, --memory, or a --format other than text."
        )


def _languages(given: str | None, model: Path | None) -> Languages | None:
    """A server does not say its model's, and nor does a model that was exported from Python."""
    if given is None:
        return read_manifest(find_model(model)).language_pair if model else None
    try:
        return Languages.parse(given)
    except InputError as error:
        raise InputError(f"--languages {given}: {error}") from None


def _open_memory(path: str, languages: Languages | None) -> Memory:
    if languages is None:
        raise InputError(f"Pass --languages, as in en-de, to say which of {path}'s to use.")
    return Memory(path, source=languages.source, target=languages.target)


def _read_terms(path: str, languages: Languages | None) -> dict[str, str]:
    if languages is None and suffix_of(path) == "tbx":
        raise InputError(f"Pass --languages, as in en-de, to say which of {path}'s to use.")
    source, target = languages or ("source", "target")
    terms = read_glossary(path, DataSettings.model_construct(source=source, target=target))
    try:
        TermIndex(terms)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return terms


def _stream(
    stdin: io.BufferedIOBase,
    answer: Answer,
    memory: Memory | None,
    show: Callable[[int, Translation], str],
    progress: bool,
) -> bool:
    """Returns whether every line was translated."""
    numbers, complete = range(1), True
    if not (begun := first_block(stdin)):  # A terminal would wait for a second Ctrl-D.
        return True
    with progress_bar(stdin, progress) as advance:
        for lines in line_batches(stdin, begun):
            numbers = range(numbers.stop, numbers.stop + len(lines))
            answers = answer(list(map(_stripped, lines)), numbers, memory)
            for number, rows in zip(numbers, answers, strict=True):
                if rows[0].error:
                    report_line(STDIN, number, rows[0].error)
                    complete = False
                report_warnings(STDIN, number, rows[0])
                for row in rows:
                    click.echo(show(number, row).encode())
            advance(lines)
    return complete


def _stripped(line: bytes) -> bytes:
    """A line that was cut off for its length must stay too long."""
    return line if len(line) > MAX_ROW_BYTES else line.strip()


def _as_text(number: int, row: Translation) -> str:
    return one_line(row.text) if row.match else row.text  # An approved one may be wrapped.


def _as_columns(number: int, row: Translation) -> str:
    return f"{number}\t{row.score:.4f}\t{row.text}"


def _as_json(number: int, row: Translation) -> str:
    score = row.score if math.isfinite(row.score) else None
    fields = {"translation": row.text, "score": score, "error": row.error}
    match = row.match and {k: v for k, v in row.match._asdict().items() if k != "approved"}
    return json.dumps({**fields, "warnings": row.warnings, "match": match}, ensure_ascii=False)
