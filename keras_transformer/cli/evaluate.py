"""`keras-transformer evaluate`"""

import json
from pathlib import Path
from typing import Any

import click
from more_itertools import chunked

from keras_transformer.cli.exits import BAD_INPUT, Command, report_line
from keras_transformer.cli.model_option import find_model, load_model, model_option
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.inputs import one_file
from keras_transformer.data.lines import aligned_length, read_lines
from keras_transformer.data.readers.row import Row
from keras_transformer.errors import InputError
from keras_transformer.evaluation.metric import Figure
from keras_transformer.tasks import task_in
from serving.manifest import read_manifest
from serving.signature import BATCH_ROWS


@click.command(cls=Command)
@model_option
@click.option("--source", metavar="FILE", type=Path, help="Text to translate.")
@click.option(
    "--reference",
    metavar="FILE",
    required=True,
    type=Path,
    help="Its translation. Without --source, a corpus file that has both, such as a treebank.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--moses-lowercase",
    is_flag=True,
    help="Add BLEU on lowercased, Moses-tokenized text, as Multi30k's published results have it.",
)
@click.option("--language", metavar="CODE", help="For Moses.  [default: the model's target]")
def evaluate(
    model: Path,
    source: Path | None,
    reference: Path,
    as_json: bool,
    moses_lowercase: bool,
    language: str | None,
) -> None:
    """Translate a file, and score it: by BLEU and chrF, or a parser by its brackets.

    A line that cannot be translated is scored as empty, and gives a message and exit status 2.
    """
    manifest = read_manifest(find_model(model))
    sources, references, lines = zip(*_read_rows(source, reference, manifest), strict=True)
    if language and not moses_lowercase:
        raise InputError("--language is only for --moses-lowercase.")
    moses_language = _moses_language(model, manifest, language) if moses_lowercase else None
    loaded = load_model(model)
    rows = [row for batch in chunked(sources, BATCH_ROWS) for row in loaded.translate(batch)]
    for number, row in zip(lines, rows, strict=True):
        if row.error:
            report_line(str(source or reference), number, row.error)

    outputs = [row.text for row in rows]
    figures = list(task_in(manifest).metric.report(outputs, references))
    if moses_language:
        from keras_transformer.evaluation.moses import moses_bleu

        figures.append(Figure("Moses BLEU", *moses_bleu(outputs, references, moses_language)))
    report: dict[str, object] = {"sentences": len(rows)}
    for name, score, signature in figures:
        key = name.lower().replace(" ", "_")
        report |= {key: score, f"{key}_signature": signature}
        if not as_json:
            click.echo(f"{name} {score:.2f}  {signature}")
    if as_json:
        click.echo(json.dumps(report))
    if any(row.error for row in rows):
        raise click.exceptions.Exit(BAD_INPUT)


def _moses_language(model: Path, manifest: dict[str, Any], asked: str | None) -> str:
    from keras_transformer.evaluation.moses import LANGUAGES

    try:
        language = asked or str(manifest["config"]["data"]["target"])
    except (KeyError, TypeError):
        raise InputError(f"{model} does not record its languages. Pass --language.") from None
    if language not in LANGUAGES:
        codes = ", ".join(LANGUAGES)
        raise InputError(f"Moses has no rules for {language!r}. Pass --language, one of: {codes}.")
    return language


def _read_rows(source: Path | None, reference: Path, manifest: dict[str, Any]) -> list[Row]:
    task = task_in(manifest)
    has_two_sides = "" in task.formats
    if source is None:
        # It is read as the model's own corpus was, which says what column is the source.
        trained_on = manifest.get("config", {}).get("data", {})
        if has_two_sides and not trained_on:
            raise InputError("This model does not record its languages. Pass --source.")
        text = one_file(str(reference), DataSettings(**trained_on | {"dir": str(reference)}))
        text.check(task)
        return list(filter(all, text.rows()))
    if not has_two_sides:
        raise InputError(f"A {task.name} model takes its sources from --reference. Omit --source.")
    sources, references = list(read_lines(source)), list(read_lines(reference))
    if not (length := aligned_length(source, sources, reference, references)):
        raise InputError(f"{source} and {reference} are empty.")
    return list(map(Row, sources, references, range(1, length + 1)))
