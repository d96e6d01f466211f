"""`keras-transformer evaluate`"""

import json
from collections.abc import Iterator
from pathlib import Path

import click
from more_itertools import chunked

from keras_transformer.cli.exits import BAD_INPUT, Command, report_line
from keras_transformer.cli.model_option import find_model, load_model, model_option
from keras_transformer.data.lines import aligned_length, read_lines
from keras_transformer.errors import InputError
from serving.manifest import read_manifest
from serving.signature import BATCH_ROWS


@click.command(cls=Command)
@model_option
@click.option("--source", metavar="FILE", required=True, type=Path, help="Text to translate.")
@click.option("--reference", metavar="FILE", required=True, type=Path, help="Its translation.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--moses-lowercase",
    is_flag=True,
    help="Add BLEU on lowercased, Moses-tokenized text, as Multi30k's published results have it.",
)
@click.option("--language", metavar="CODE", help="For Moses.  [default: the model's target]")
def evaluate(
    model: Path,
    source: Path,
    reference: Path,
    as_json: bool,
    moses_lowercase: bool,
    language: str | None,
) -> None:
    """Translate a file, and score it with sacreBLEU's BLEU and chrF.

    A line that cannot be translated is scored as empty, and gives a message and exit status 2.
    """
    sources, references = list(read_lines(source)), list(read_lines(reference))
    length = aligned_length(source, sources, reference, references)
    sources, references = sources[:length], references[:length]
    if not sources:
        raise InputError(f"{source} and {reference} are empty.")
    if language and not moses_lowercase:
        raise InputError("--language is only for --moses-lowercase.")
    moses_language = _moses_language(model, language) if moses_lowercase else None
    loaded = load_model(model)
    rows = [row for batch in chunked(sources, BATCH_ROWS) for row in loaded.translate(batch)]
    for number, row in enumerate(rows, start=1):
        if row.error:
            report_line(str(source), number, row.error)

    report: dict[str, object] = {"sentences": len(rows)}
    for name, score, signature in _scores([row.text for row in rows], references, moses_language):
        key = name.lower().replace(" ", "_")
        report |= {key: score, f"{key}_signature": signature}
        if not as_json:
            click.echo(f"{name} {score:.2f}  {signature}")
    if as_json:
        click.echo(json.dumps(report))
    if any(row.error for row in rows):
        raise click.exceptions.Exit(BAD_INPUT)


def _moses_language(model: Path, asked: str | None) -> str:
    from keras_transformer.evaluation.moses import LANGUAGES

    try:
        language = asked or str(read_manifest(find_model(model))["config"]["data"]["target"])
    except (KeyError, TypeError):
        raise InputError(f"{model} does not record its languages. Pass --language.") from None
    if language not in LANGUAGES:
        codes = ", ".join(LANGUAGES)
        raise InputError(f"Moses has no rules for {language!r}. Pass --language, one of: {codes}.")
    return language


def _scores(
    translations: list[str], references: list[str], moses_language: str | None
) -> Iterator[tuple[str, float, str]]:
    """The name, score and signature of each metric."""
    from sacrebleu import BLEU, CHRF

    for name, metric in (("BLEU", BLEU(force=True)), ("chrF", CHRF())):
        score = metric.corpus_score(translations, [references]).score
        yield name, score, str(metric.get_signature())
    if moses_language:
        from keras_transformer.evaluation.moses import moses_bleu

        yield "Moses BLEU", *moses_bleu(translations, references, moses_language)
