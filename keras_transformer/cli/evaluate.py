"""`keras-transformer evaluate`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import click
from more_itertools import chunked

from keras_transformer.cli.options import (
    BAD_INPUT,
    INPUT,
    Command,
    load_quietly,
    model_option,
    report_line,
    report_warnings,
)
from keras_transformer.config.languages import Languages, locale_of
from keras_transformer.config.settings import BleuTokenizer, DataSettings
from keras_transformer.data.cleaning.inputs import MAX_FILTERED_SHARE, language_problem
from keras_transformer.data.reading.corpus_files import one_file
from keras_transformer.data.reading.formats import ALIGNED
from keras_transformer.data.reading.lines import SKIP_ADVICE, aligned_length, read_segments
from keras_transformer.errors import InputError
from keras_transformer.evaluation.metric import EvaluationSet, MetricChoice, ReportedScore
from keras_transformer.evaluation.translation_metrics import moses_bleu, moses_languages
from keras_transformer.inference.loading import find_model
from keras_transformer.inference.signature import BATCH_ROWS
from keras_transformer.registry.manifest import Manifest, read_manifest
from keras_transformer.tasks import task_named

_LAYOUT = "source_column", "target_column", "header", "delimiter", "quoted"


@click.command(cls=Command)
@model_option
@click.option("--source", metavar="FILE", type=INPUT, help="Text to translate.")
@click.option(
    "--reference",
    "references",
    multiple=True,
    metavar="FILE",
    required=True,
    type=INPUT,
    help="Its translation; may be repeated. Without --source, a corpus file that has both, "
    "such as a treebank.",
)
@click.option(
    "--tokenizer",
    type=click.Choice(get_args(BleuTokenizer)),
    help="sacreBLEU's, for BLEU.  [default: the gate's, which follows the target]",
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
    references: tuple[Path, ...],
    tokenizer: str | None,
    as_json: bool,
    moses_lowercase: bool,
    language: str | None,
) -> None:
    """Translate a file, and score it: by BLEU and chrF, or a parser by its brackets.

    A line that cannot be translated is scored as empty, and gives a message and exit status 2.
    One that the model fails on is scored as empty too, with a warning.
    """
    manifest = read_manifest(find_model(model))
    task = task_named(manifest.task)
    data, lines = _read_evaluation_set(source, references, manifest)
    if tokenizer and "bleu" not in task.metric_keys:
        raise InputError(f"--tokenizer is for BLEU, which does not score a {task.name} model.")
    choice = MetricChoice(
        tokenizer=tokenizer or manifest.setting("gate", "tokenizer"),
        language=manifest.target,
    )
    if language and not moses_lowercase:
        raise InputError("--language is only for --moses-lowercase.")
    moses_language = _moses_language(model, manifest, language) if moses_lowercase else None
    loaded = load_quietly(model)
    rows = [row for batch in chunked(data.sources, BATCH_ROWS) for row in loaded.translate(batch)]
    for number, row in zip(lines, rows, strict=True):
        if row.error:
            report_line(str(source or references[0]), number, row.error)
        report_warnings(str(source or references[0]), number, row)

    outputs = [row.scored_text for row in rows]
    metrics = task.metrics(choice, data.references[0])
    figures = [figure for metric in metrics for figure in metric.report(outputs, data)]
    if moses_language:
        figures.append(
            ReportedScore("Moses BLEU", *moses_bleu(outputs, data.references, moses_language))
        )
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


def _moses_language(model: Path, manifest: Manifest, asked: str | None) -> str:
    if not (language := asked or (manifest.target and locale_of(manifest.target).language)):
        raise InputError(f"{model} does not record its languages. Pass --language.")
    if language not in moses_languages():
        codes = ", ".join(moses_languages())
        raise InputError(f"Moses has no rules for {language!r}. Pass --language, one of: {codes}.")
    return str(language)


def _read_evaluation_set(
    source: Path | None, references: Sequence[Path], manifest: Manifest
) -> tuple[EvaluationSet, list[int]]:
    """Also the line of each source."""
    task = task_named(manifest.task)
    has_two_sides = task.name == ALIGNED.task
    if source and not has_two_sides:
        raise InputError(f"A {task.name} model takes its sources from --reference. Omit --source.")
    if source:
        data, lines = _read_aligned(source, references)
        _require_languages(data, [source, *references], manifest.language_pair)
        return data, lines
    if len(references) > 1:
        raise InputError("Without --source, --reference names one file, which has both sides.")
    if has_two_sides and not manifest.language_pair:
        raise InputError("This model does not record its languages. Pass --source.")
    # The model's own corpus says which column is the source, but not how this file is encoded.
    trained_on, path = manifest.config.get("data", {}), str(references[0])
    layout = {key: trained_on[key] for key in _LAYOUT if key in trained_on}
    languages = manifest.language_pair._asdict() if manifest.language_pair else {}
    text = one_file(path, DataSettings(dir=path, **languages, **layout))
    try:
        rows = list(filter(all, text.checked_rows(task.name)))
    except InputError as error:  # Here no setting can mend it.
        cause = str(error).replace(SKIP_ADVICE, "").strip()
        raise InputError(
            cause.replace("Set data.encoding to its encoding, or save", "Save")
        ) from None
    data = EvaluationSet.of(row[:2] for row in rows)
    if has_two_sides:
        _require_languages(data, [name for name, _ in text.sides()], manifest.language_pair)
    return data, [row.line for row in rows]


def _require_languages(
    data: EvaluationSet, names: Sequence[object], languages: Languages | None
) -> None:
    if languages is None:
        return
    sides = [(data.sources, data.references[0], languages.source)]
    sides += [(each, data.sources, languages.target) for each in data.references]
    for name, (texts, others, language) in zip(names, sides, strict=True):
        if problem := language_problem(
            zip(texts, others, strict=True), language, MAX_FILTERED_SHARE
        ):
            raise InputError(
                f"The model translates {languages}. {name} must be in {language}, and {problem}."
            )


def _read_aligned(source: Path, references: Sequence[Path]) -> tuple[EvaluationSet, list[int]]:
    by_line = read_segments(source)
    sources, streams = list(by_line.values()), [list(read_segments(p).values()) for p in references]
    length = min(
        aligned_length(source, sources, path, stream)
        for path, stream in zip(references, streams, strict=True)
    )
    if not length:
        raise InputError(f"{source} and {references[0]} are empty.")
    data = EvaluationSet(sources[:length], [stream[:length] for stream in streams])
    return data, list(by_line)[:length]
