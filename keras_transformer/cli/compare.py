"""`keras-transformer compare`"""

import codecs
import itertools
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click
from more_itertools import constrained_batches

from keras_transformer.cli.comparison_report import build_report, report_lines
from keras_transformer.cli.connection import connect, timeout_option
from keras_transformer.cli.options import (
    BAD_INPUT,
    INPUT,
    INPUT_NAME,
    Command,
    load_quietly,
    report_line,
)
from keras_transformer.cli.standard_input import STDIN, line_batches, progress_bar, standard_input
from keras_transformer.errors import InputError
from keras_transformer.evaluation.comparison import UNTRANSLATED, Comparison
from keras_transformer.evaluation.latency import measure_latency
from keras_transformer.inference.loading import find_model
from keras_transformer.inference.signature import (
    BATCH_ROWS,
    MAX_ROW_BYTES,
    MODEL_NAME,
    Signatures,
    Translation,
)
from keras_transformer.registry.manifest import Manifest, read_manifest
from keras_transformer.tasks import task_named
from keras_transformer.text.user_text import printable

_SERVER_SYNTAX = "grpc://HOST:PORT/NAME"
_SERVER = re.compile(r"grpc(?P<tls>s?)://(?P<address>[^/\s]+:(?P<port>\d+))(?:/(?P<name>[^/]+))?/?")
_MAX_PORT = 65_535
# As in http://host/v1 and localhost:8500. `find_model` has its own advice for hf://.
_MEANT_AS_SERVER = re.compile(r"(?!hf:|s3:|gs:)\w+://|[^/]*:\d+(/|$)")


class _Server(NamedTuple):
    address: str
    model_name: str
    tls: bool

    def __str__(self) -> str:
        return f"{'grpcs' if self.tls else 'grpc'}://{self.address}/{self.model_name}"


@click.command(cls=Command)
@click.option(
    "--model",
    "models",
    metavar="PATH_OR_SERVER",
    type=INPUT_NAME,
    multiple=True,
    required=True,
    help="Twice: A, then B. A work folder, a version folder, one exported model, or a server as "
    f"{_SERVER_SYNTAX}. grpcs:// is for TLS.",
)
@click.option(
    "--show",
    type=click.IntRange(0, 1000),
    metavar="N",
    default=10,
    show_default=True,
    help="How many of the most changed sentences to list.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@timeout_option
@click.option(
    "--ca-file", metavar="FILE", type=INPUT, help="The roots that grpcs:// trusts, as PEM."
)
def compare(
    models: tuple[str, ...], show: int, as_json: bool, timeout: float, ca_file: Path | None
) -> None:
    """Run standard input through two models or servers, and show how they differ.

    It needs no references. A line that cannot be translated counts as a fault, and gives a message
    and exit status 2.
    """
    if len(models) != 2:
        raise InputError("Pass --model twice: the model in use, and then the one to compare.")
    places = list(map(_locate, models))
    _check_options(click.get_current_context(), places)
    # A server does not say what its task is.
    manifests = (read_manifest(place) for place in places if isinstance(place, Path))
    task = task_named(next(manifests, Manifest()).task)
    pair = [
        load_quietly(place)
        if isinstance(place, Path)
        else connect(place.address, place.model_name, timeout, place.tls, ca_file)
        for place in places
    ]

    comparison = Comparison(task.fault_finder(), listed=show)
    _run_standard_input(pair, comparison)
    if not comparison.sentences:
        raise InputError("Standard input has no text. Send it the sources, one a line.")
    timed = comparison.latency_texts.sample
    latencies = measure_latency([model.translate for model in pair], timed) if timed else []

    versions = [sorted(getattr(model, "versions_seen", ())) for model in pair]
    report = build_report(list(map(str, places)), versions, comparison, latencies)
    lines = [json.dumps(report)] if as_json else map(printable, report_lines(report))
    click.echo("\n".join(lines).encode())
    if any(faults[UNTRANSLATED] for faults in comparison.faults):
        raise click.exceptions.Exit(BAD_INPUT)


def _locate(model: str) -> Path | _Server:
    if (server := _SERVER.fullmatch(model)) and int(server["port"]) <= _MAX_PORT:
        return _Server(server["address"], server["name"] or MODEL_NAME, bool(server["tls"]))
    if _MEANT_AS_SERVER.match(model) and not Path(model).exists():
        raise InputError(
            f"--model {model}: write a server as {_SERVER_SYNTAX}, with its gRPC port, "
            f"as in grpc://localhost:8500/{MODEL_NAME}."
        )
    return find_model(model)


def _check_options(context: click.Context, places: Sequence[Path | _Server]) -> None:
    servers = [place for place in places if isinstance(place, _Server)]
    if context.params["ca_file"] and not any(server.tls for server in servers):
        raise InputError("--ca-file is only for a grpcs:// server.")
    if (
        context.get_parameter_source("timeout") != click.core.ParameterSource.DEFAULT
        and not servers
    ):
        raise InputError("--timeout is only for a server.")


def _run_standard_input(pair: Sequence[Signatures], comparison: Comparison) -> None:
    stdin, numbers = standard_input(), itertools.count(1)
    # Nobody waits for a line's answer, so a slow pipe still makes full batches.
    lines = itertools.chain.from_iterable(line_batches(stdin))
    with progress_bar(stdin, sys.stderr.isatty() and not stdin.isatty()) as advance:
        for batch in constrained_batches(lines, MAX_ROW_BYTES, BATCH_ROWS, strict=False):
            stripped = (line.removeprefix(codecs.BOM_UTF8).strip() for line in batch)
            sources = {
                n: text for text, n in zip(stripped, numbers, strict=False) if _has_text(text)
            }
            by_model = [model.translate(list(sources.values())) for model in pair]
            for (number, text), *answers in zip(sources.items(), *by_model, strict=True):
                _report_errors(number, *answers)
                comparison.add(number, text, answers)
            advance(list(batch))


def _has_text(line: bytes) -> bool:
    return bool(line.decode(errors="replace").strip())


def _report_errors(number: int, a: Translation, b: Translation) -> None:
    causes = {"": a.error} if a.error == b.error else {"for A, ": a.error, "for B, ": b.error}
    for side, cause in causes.items():
        if cause:
            report_line(STDIN, number, side + cause)
