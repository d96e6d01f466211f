"""The embedded server under load on loopback, beside the same SavedModel called directly."""

import contextlib
import itertools
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from more_itertools import chunked

from benchmarks import multi30k
from benchmarks.race import SCRATCH
from keras_transformer.cli.options import load_quietly
from keras_transformer.inference.loading import find_saved_model
from serving.client import Client
from serving.embedded.rest_api import METRICS_PATH
from serving.errors import ServingError
from serving.signature import MAX_REQUEST_ROWS, Signatures
from serving.versions import choose_rollback, publish, republish

CLIENTS = 32
LATENCY_SENTENCES = 100
DIRECT_SENTENCES = 512


class RunningServer:
    def __init__(self, address: str, rest_port: int) -> None:
        self.address = address
        self._metrics = f"http://127.0.0.1:{rest_port}{METRICS_PATH}"

    def metric(self, name: str) -> float:
        with urllib.request.urlopen(self._metrics) as page:
            return float(re.findall(rf"(?m)^{name} (.+)", page.read().decode())[0])

    def megabytes(self) -> float:
        return self.metric("process_resident_memory_bytes") / 1e6

    def wait_for_version(self, version: int) -> None:
        while self.metric("translator_version") != version:
            time.sleep(0.2)


@click.command()
@multi30k.data_option
@click.option("--model", required=True, type=Path, help="A trained English model.")
@click.option("--seconds", default=60, show_default=True, help="Of each stretch under load.")
@click.option(
    "--releases",
    default=1,
    show_default=True,
    help="Each is followed by a rollback. 0 is steady load.",
)
def main(data: str | None, model: Path, seconds: int, releases: int) -> None:
    texts = multi30k.validation_sources(data).read_text("utf-8").splitlines()
    path = find_saved_model(model)
    direct = load_quietly(path)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
        versions = publish(path, Path(scratch), 1).parent
        with _serve(versions) as server:
            _show_latency(server, direct, texts[:LATENCY_SENTENCES])
            rates = {
                rows: _direct_rate(direct, texts[:DIRECT_SENTENCES], rows)
                for rows in (CLIENTS, MAX_REQUEST_ROWS)
            }
            click.echo(
                ", ".join(f"direct, batches of {n}: {r:.0f} a second" for n, r in rates.items())
            )

            def release_and_roll_back() -> None:
                began, version = time.monotonic(), int(server.metric("translator_version")) + 1
                publish(path, versions, version)
                server.wait_for_version(version)
                server.wait_for_version(republish(choose_rollback(versions, None)))
                click.echo(f"a release and a rollback took {time.monotonic() - began:.0f} s")

            stretches = [("releasing", release_and_roll_back)] * releases or [
                ("steady", lambda: None)
            ]
            for name, event in stretches:
                click.echo(f"{name}: {_under_load(server, texts, seconds, event, rates[CLIENTS])}")
            click.echo(f"overload: {_overload(server, texts)}")


@contextlib.contextmanager
def _serve(versions: Path) -> Iterator[RunningServer]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        rest_port = free.getsockname()[1]
    program = Path(sys.executable).with_name("keras-transformer")
    command = [str(program), "serve", f"--model={versions}", "--port=0", f"--rest-port={rest_port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield RunningServer(process.stdout.readline().split()[-1], rest_port)
        finally:
            process.terminate()


def _seconds(model: Signatures, texts: list[str]) -> float:
    began = time.perf_counter()
    model.translate(texts)
    return time.perf_counter() - began


def _direct_rate(direct: Signatures, texts: list[str], rows: int) -> float:
    rounds = (sum(_seconds(direct, batch) for batch in chunked(texts, rows)) for _ in range(3))
    return len(texts) / statistics.median(rounds)


def _show_latency(server: RunningServer, direct: Signatures, texts: list[str]) -> None:
    with Client(server.address) as client:
        pairs = [(_seconds(direct, [text]), _seconds(client, [text])) for text in texts]
    alone, served = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
    click.echo(
        f"one client's median: {served:.1f} ms, direct {alone:.1f} ms ({served - alone:+.1f})"
    )


def _status(client: Client, texts: list[str]) -> str:
    try:
        return "row error" if any(row.error for row in client.translate(texts)) else "OK"
    except ServingError as error:
        return str(error).split(": ")[1]


def _under_load(
    server: RunningServer, texts: list[str], seconds: int, event: Callable[[], None], direct: float
) -> str:
    """Each client sends one sentence at a time, without retries, until `event` is over too."""
    stop = threading.Event()

    def keep_asking(number: int) -> Counter[str]:
        mine = itertools.takewhile(
            lambda _: not stop.is_set(), itertools.cycle(texts[number::CLIENTS])
        )
        with Client(server.address, retries=0) as client:
            return Counter(_status(client, [text]) for text in mine)

    memory, began = [], time.monotonic()
    with ThreadPoolExecutor(CLIENTS + 1) as threads:
        clients = threads.map(keep_asking, range(CLIENTS))
        happening = threads.submit(event)
        while time.monotonic() - began < seconds or not happening.done():
            time.sleep(1)
            memory.append(server.megabytes())
        stop.set()
        statuses = sum(clients, Counter[str]())
        happening.result()
    elapsed = time.monotonic() - began
    rate = statuses["OK"] / elapsed
    return (
        f"{dict(statuses)} in {elapsed:.0f} s, {rate:.0f} a second, {rate / direct:.0%} of direct; "
        f"MB first {memory[0]:,.0f}, peak {max(memory):,.0f}, last {memory[-1]:,.0f}"
    )


def _overload(server: RunningServer, texts: list[str]) -> dict[str, int]:
    """Every client sends a full batch at once."""
    with Client(server.address, retries=0) as client, ThreadPoolExecutor(CLIENTS) as threads:
        statuses = threads.map(lambda _: _status(client, texts[:MAX_REQUEST_ROWS]), range(CLIENTS))
        return dict(Counter(statuses))


if __name__ == "__main__":
    main()
