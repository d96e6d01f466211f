"""`keras-transformer evaluate`"""

import json
from pathlib import Path

import click

from keras_transformer.cli.exits import BAD_INPUT, Command
from keras_transformer.cli.model_option import load_model, model_option
from keras_transformer.cli.translate import translate_lines
from keras_transformer.data.lines import aligned_length, read_lines
from keras_transformer.errors import InputError


@click.command(cls=Command)
@model_option
@click.option("--source", metavar="FILE", required=True, type=Path, help="Text to translate.")
@click.option("--reference", metavar="FILE", required=True, type=Path, help="Its translation.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(model: Path, source: Path, reference: Path, as_json: bool) -> None:
    """Translate a file, and score it with sacreBLEU's BLEU and chrF.

    A line that cannot be translated is scored as empty, and gives a message and exit status 2.
    """
    from sacrebleu import BLEU, CHRF

    sources, references = list(read_lines(source)), list(read_lines(reference))
    length = aligned_length(source, sources, reference, references)
    sources, references = sources[:length], references[:length]
    if not sources:
        raise InputError(f"{source} and {reference} are empty.")
    rows = list(translate_lines(load_model(model), sources, str(source)))

    report: dict[str, object] = {"sentences": len(rows)}
    for name, metric in (("BLEU", BLEU(force=True)), ("chrF", CHRF())):
        score = metric.corpus_score([row.text for row in rows], [references]).score
        signature = str(metric.get_signature())
        report |= {name.lower(): score, f"{name.lower()}_signature": signature}
        if not as_json:
            click.echo(f"{name} {score:.2f}  {signature}")
    if as_json:
        click.echo(json.dumps(report))
    if any(row.error for row in rows):
        raise click.exceptions.Exit(BAD_INPUT)
