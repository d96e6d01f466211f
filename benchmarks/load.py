"""A server under load on loopback, beside the same model with no server around it."""

import contextlib
import itertools
import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import sacrebleu
from more_itertools import chunked

from benchmarks import multi30k
from benchmarks.race import SCRATCH, describe_machine
from benchmarks.servers import RunningServer, embedded_server, tf_serving
from keras_transformer.cli.options import Command, load_quietly
from keras_transformer.cli.screen import silenced
from keras_transformer.data.reading.lines import read_lines
from keras_transformer.errors import InputError, ServingError
from keras_transformer.inference.loading import ENGINES, find_ctranslate2, find_model
from keras_transformer.inference.signature import MAX_REQUEST_ROWS
from keras_transformer.registry.integrity import is_saved_model
from keras_transformer.registry.registry import Registry
from serving.client import Client

CLIENTS = 32
LATENCY_SENTENCES = 40
ROUND_SECONDS = 3  # A fast model goes through the sample several times, to fill about this long.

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
@click.option("--rows", type=click.IntRange(1), default=1, help="Of each of 32 clients' requests.")
@click.option(
    "--flag",
    "flags",
    multiple=True,
    help="For TF Serving, in place of compose.yaml's or beside them.",
)
@click.option("--batching", metavar="KEY=N", multiple=True, help="Changes batching.config.")
@click.option("--releases", default=0, help="Under load, each followed by a rollback.")
def main(
    model: Path,
    server: str,
    engine: str,
    data: str | None,
    source: Path | None,
    reference: Path | None,
    lines: int | None,
    rounds: int,
    rows: int,
    flags: tuple[str, ...],
    batching: tuple[str, ...],
    releases: int,
) -> None:
    path, changes = find_model(model), dict(each.partition("=")[::2] for each in batching)
    if (server == "tf_serving" and engine != "savedmodel") or (
        releases and not is_saved_model(path)
    ):
        raise InputError("TF Serving runs SavedModels, and only a SavedModel can be released.")
    texts, references = _read(source or multi30k.validation_sources(data), reference, lines)
    sample = texts[:MAX_REQUEST_ROWS]
    baselines = _baselines(path, engine)
    with _versions(path) as versions, contextlib.ExitStack() as stack:
        is_embedded = server == "embedded"
        running = stack.enter_context(
            embedded_server(versions, engine)
            if is_embedded
            else tf_serving(versions, flags, changes)
        )
        client = stack.enter_context(Client(running.address, timeout=600))
        latency = _latency(client, baselines, sample[:LATENCY_SENTENCES])
        rate = _throughput(running, baselines, sample, rows, rounds)
        megabytes, bleu = running.megabytes(), ""
        if references:
            outputs = [row.text for row in client.translate(texts)]
            bleu = f"{sacrebleu.corpus_bleu(outputs, [references]).score:.2f}"
        click.echo(f"\n{describe_machine()}; BLEU on {len(references):,} lines\n")
        click.echo(
            "| model | server | engine | one client, ms | 32 clients, a second | MB | BLEU |"
        )
        click.echo("|---" * 7 + "|")
        figures = f"{latency:.1f} | {rate:.1f} | {megabytes:,.0f} | {bleu}"
        click.echo(f"| {model.name} | {server} | {engine} | {figures} |")
        for _ in range(releases):
            _release_under_load(running, path, versions, sample)
        if releases:
            click.echo(f"overload: {_overload(running, sample)}")


def _read(source: Path, reference: Path | None, lines: int | None) -> tuple[list[str], list[str]]:
    """In a fixed random order, so that any first few are a fair sample."""
    texts = [line.strip() for line in read_lines(source)]
    references = [line.strip() for line in read_lines(reference)] if reference else []
    if not texts or (reference and len(references) != len(texts)):
        raise InputError(f"{source} is empty, or --reference has another number of lines.")
    order = random.Random(0).sample(range(len(texts)), len(texts))[:lines]
    return [texts[n] for n in order], [references[n] for n in order if references]


def _baselines(path: Path, engine: str) -> dict[str, Translate]:
    if engine == "savedmodel":
        return {"direct": load_quietly(path).translate}
    with silenced():
        from benchmarks.bare_ctranslate2 import bare_ctranslate2

        return {
            "bare, cores shared": bare_ctranslate2(find_ctranslate2(path), workers=False),
            "bare, a worker a core": bare_ctranslate2(find_ctranslate2(path), workers=True),
        }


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


def _latency(client: Client, baselines: Mapping[str, Translate], texts: list[str]) -> float:
    """The median, in milliseconds. They take turns, so that a drifting machine treats all alike."""
    contenders, times = [client.translate, *baselines.values()], []
    for few in chunked(texts, 10):
        for translate in contenders:
            translate(few[:1])  # Its weights come back into the cache, and others' threads rest.
            times.append([1000 * _seconds(translate, [text], 1) for text in few])
    served, *others = (
        list(itertools.chain(*times[n :: len(contenders)])) for n in range(len(contenders))
    )
    click.echo(f"one client: {statistics.median(served):.1f} ms")
    for name, own in zip(baselines, others, strict=True):
        more = statistics.median(a - b for a, b in zip(served, own, strict=True))
        click.echo(f"  {name}: {statistics.median(own):.1f} ms; the server takes {more:+.1f}")
    return statistics.median(served)


def _throughput(
    server: RunningServer,
    baselines: Mapping[str, Translate],
    texts: list[str],
    rows: int,
    rounds: int,
) -> float:
    """The median of sentences a second. 32 clients of one sentence can fill a batch of only 32."""
    sizes = list(itertools.product(baselines, (CLIENTS, MAX_REQUEST_ROWS)))
    rates: list[list[float]] = []
    for _ in range(rounds):
        seconds = [_seconds(baselines[name], texts, size) for name, size in sizes]
        many = texts * max(round(ROUND_SECONDS / min(seconds)), rows)
        began, ours, its = time.perf_counter(), time.process_time(), server.processor_seconds()
        if set(statuses := _ask_together(server, chunked(many, rows))) != {"OK"}:
            raise ServingError(f"Requests failed: {dict(statuses)}")
        elapsed = time.perf_counter() - began
        ours, its = time.process_time() - ours, server.processor_seconds() - its
        rates.append([len(many) / elapsed, *(len(texts) / each for each in seconds)])
        click.echo(
            f"{CLIENTS} clients: {rates[-1][0]:.1f} a second; the server keeps {its / elapsed:.2f} "
            f"cores busy, and the clients {ours / elapsed:.2f}"
        )
    served, *others = zip(*rates, strict=True)
    for (name, size), own in zip(sizes, others, strict=True):
        share = statistics.median(a / b for a, b in zip(served, own, strict=True))
        rate = statistics.median(own)
        click.echo(f"  {name}, batches of {size}: {rate:.1f} a second; the server has {share:.0%}")
    return float(statistics.median(served))


def _ask_together(server: RunningServer, requests: Iterator[list[str]]) -> Counter[str]:
    """Each client takes the next request once its last is answered, and does not retry."""
    taking = threading.Lock()

    def take() -> list[str] | None:
        with taking:
            return next(requests, None)

    def keep_asking(_: int) -> Counter[str]:
        with Client(server.address, retries=0, timeout=600) as client:
            return Counter(_status(client, texts) for texts in iter(take, None))

    with ThreadPoolExecutor(CLIENTS) as threads:
        return sum(threads.map(keep_asking, range(CLIENTS)), Counter[str]())


def _status(client: Client, texts: list[str]) -> str:
    try:
        return "row error" if any(row.error for row in client.translate(texts)) else "OK"
    except ServingError as error:
        return str(error).split(": ")[1]


def _release_under_load(
    server: RunningServer, model: Path, versions: Path, texts: list[str]
) -> None:
    memory, done, began = [server.megabytes()], threading.Event(), time.monotonic()

    def wait_for(version: int) -> None:
        while server.version() != version:
            time.sleep(0.2)
            memory.append(server.megabytes())

    requests = itertools.takewhile(lambda _: not done.is_set(), chunked(itertools.cycle(texts), 1))
    with ThreadPoolExecutor(1) as thread:
        asking = thread.submit(_ask_together, server, requests)
        try:
            wait_for(int(Registry(versions).release(model, server.version()).name))
            wait_for(Registry(versions).rollback(None, check=is_saved_model)[0])
        finally:
            done.set()
    statuses, elapsed = asking.result(), time.monotonic() - began
    click.echo(
        f"a release and a rollback: {dict(statuses)} in {elapsed:.0f} s, "
        f"{statuses['OK'] / elapsed:.0f} a second; "
        f"MB first {memory[0]:,.0f}, peak {max(memory):,.0f}, last {server.megabytes():,.0f}"
    )


def _overload(server: RunningServer, texts: list[str]) -> dict[str, int]:
    """Every client sends a full batch at once."""
    return dict(_ask_together(server, itertools.repeat(texts, CLIENTS)))


if __name__ == "__main__":
    main()
