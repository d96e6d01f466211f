"""A server under load on loopback, beside the same model with no server around it."""

import contextlib
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import sacrebleu
from more_itertools import chunked

from benchmarks import multi30k
from benchmarks.race import SCRATCH, print_table
from benchmarks.servers import RunningServer, embedded_server, tf_serving
from keras_transformer.cli.options import Command, load_quietly
from keras_transformer.cli.screen import silenced
from keras_transformer.data.reading.lines import read_lines
from keras_transformer.errors import InputError
from keras_transformer.inference.loading import ENGINES, find_ctranslate2, find_model
from keras_transformer.inference.signature import MAX_REQUEST_ROWS
from keras_transformer.registry.integrity import is_saved_model
from keras_transformer.registry.registry import Registry
from serving.client import Client

CLIENTS = 32
LATENCY_SENTENCES = 40
ROUND_SECONDS = 3  # A fast model goes through the sample several times, to fill about this long.
COLUMNS = "model", "server", "one client, ms", "32 clients, a second", "over direct", "MB", "BLEU"

Translate = Callable[[list[str]], object]


@click.command(cls=Command, context_settings={"show_default": True})
@click.option("--model", required=True, type=Path, help="A work folder, or one exported model.")
@click.option("--server", type=click.Choice(["embedded", "tf_serving"]), default="embedded")
@click.option("--engine", type=click.Choice(list(ENGINES)), default="savedmodel")
@multi30k.data_option
@click.option("--source", type=Path, help="Sentences, in place of Multi30k's validation set.")
@click.option("--reference", type=Path, help="Translations of --source, for BLEU.")
@click.option("--lines", type=click.IntRange(1), help="Use only a fixed sample of the lines.")
@click.option("--rounds", type=click.IntRange(1), default=3)
@click.option(
    "--flag",
    "flags",
    multiple=True,
    help="For TF Serving, in place of compose.yaml's or beside them.",
)
def main(
    model: Path,
    server: str,
    engine: str,
    data: str | None,
    source: Path | None,
    reference: Path | None,
    lines: int | None,
    rounds: int,
    flags: tuple[str, ...],
) -> None:
    path = find_model(model)
    if server == "tf_serving" and engine != "savedmodel":
        raise InputError("TF Serving runs only SavedModels.")
    texts, references = _read(source or multi30k.validation_sources(data), reference, lines)
    sample = texts[:MAX_REQUEST_ROWS]
    baselines = _baselines(path, engine)
    with _versions(path) as versions, contextlib.ExitStack() as stack:
        is_embedded = server == "embedded"
        running = stack.enter_context(
            embedded_server(versions, engine) if is_embedded else tf_serving(versions, flags)
        )
        client = stack.enter_context(Client(running.address, timeout=600))
        latency = _latency(client, sample[:LATENCY_SENTENCES])
        rate, share = _throughput(running, baselines, sample, rounds)
        megabytes, bleu = running.megabytes(), ""
        if references:
            outputs = [row.text for row in client.translate(texts)]
            bleu = f"{sacrebleu.corpus_bleu(outputs, [references]).score:.2f}"
    speed = f"{rate:.0f}" if rate >= 50 else f"{rate:.1f}"
    figures = f"{latency:.0f}", speed, f"{share:.0%}", f"{megabytes:,.0f}", bleu
    title = f"BLEU on {len(references):,} lines"
    print_table(title, COLUMNS, [(model, f"{server}, {engine}", *figures)])


def _read(source: Path, reference: Path | None, lines: int | None) -> tuple[list[str], list[str]]:
    """In a fixed random order, so that any first few are a fair sample."""
    texts = [line.strip() for line in read_lines(source)]
    references = [line.strip() for line in read_lines(reference)] if reference else []
    if not texts or (reference and len(references) != len(texts)):
        raise InputError(f"{source} is empty, or --reference has another number of lines.")
    order = random.Random(0).sample(range(len(texts)), len(texts))[:lines]
    return [texts[n] for n in order], [references[n] for n in order if references]


def _baselines(path: Path, engine: str) -> list[Translate]:
    """The ways to call the model with no server."""
    if engine == "savedmodel":
        return [load_quietly(path).translate]
    with silenced():
        from benchmarks.bare_ctranslate2 import bare_ctranslate2

        return [bare_ctranslate2(find_ctranslate2(path), workers) for workers in (False, True)]


@contextlib.contextmanager
def _versions(path: Path) -> Iterator[Path]:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
        registry = Registry(Path(scratch, "translator"))
        yield registry.release(path, 0).parent if is_saved_model(path) else path


def _seconds(translate: Translate, texts: list[str], rows: int) -> float:
    began = time.perf_counter()
    for batch in chunked(texts, rows):
        translate(batch)
    return time.perf_counter() - began


def _latency(client: Client, texts: list[str]) -> float:
    """The median, in milliseconds."""
    client.translate(texts[:1])
    return 1000 * statistics.median(_seconds(client.translate, [text], 1) for text in texts)


def _throughput(
    server: RunningServer, baselines: Sequence[Translate], texts: list[str], rounds: int
) -> tuple[float, float]:
    """Medians of sentences a second, and of that over the fastest baseline's in the same round.

    The baselines run batches of 32, since the clients can fill no larger one.
    """
    for translate in baselines:
        translate(texts[:1])
    rates, shares = [], []
    for _ in range(rounds):
        direct = min(_seconds(translate, texts, CLIENTS) for translate in baselines)
        many = texts * max(round(ROUND_SECONDS / direct), 1)
        began = time.perf_counter()
        _ask_together(server, iter(many))
        rates.append(len(many) / (time.perf_counter() - began))
        shares.append(rates[-1] * direct / len(texts))
    return statistics.median(rates), statistics.median(shares)


def _ask_together(server: RunningServer, texts: Iterator[str]) -> None:
    """Each client takes the next sentence once its last is answered, and does not retry."""
    taking = threading.Lock()

    def take() -> str | None:
        with taking:
            return next(texts, None)

    def keep_asking(_: int) -> None:
        with Client(server.address, retries=0, timeout=600) as client:
            for text in iter(take, None):
                if error := client.translate([text])[0].error:
                    raise InputError(f"{text!r} was not translated: {error}")

    with ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(keep_asking, range(CLIENTS)))


if __name__ == "__main__":
    main()
