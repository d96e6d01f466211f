"""Times contenders in turn, so that a drifting machine treats them alike, and prints tables."""

import contextlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click

ROOT = Path(__file__).parent.parent
SCRATCH = ROOT / "runs/benchmarks"
PEER_PYTHON = str(ROOT / ".venv-peers/bin/python")
TRAINING_COLUMNS = "trainer", "tokens a second", "ratio", "peak MB"


class Contender(NamedTuple):
    module: str
    arguments: dict[str, Any]
    python: str = sys.executable
    environment: Mapping[str, str] = {}


class Result(NamedTuple):
    rates: list[float]
    megabytes: float

    def speed(self) -> str:
        return spread(self.rates, ",.0f" if min(self.rates) >= 50 else ".1f")

    def over(self, other: "Result") -> list[float]:
        """This one's speed over the other's, round by round."""
        return [ours / theirs for ours, theirs in zip(self.rates, other.rates, strict=True)]


def race(contenders: Mapping[str, Contender], rounds: int) -> dict[str, Result]:
    """Each contender's first round, which traces or compiles, is not counted."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        processes = {name: _start(each, stack) for name, each in contenders.items()}
        for name, process in processes.items():
            click.echo(f"Warming up: {name}", err=True)
            _one_round(name, process)
        answers = [[_one_round(*each) for each in processes.items()] for _ in range(rounds)]
    return {
        name: Result([rate for rate, _ in own], own[-1][1])
        for name, own in zip(contenders, zip(*answers, strict=True), strict=True)
    }


def _start(contender: Contender, stack: contextlib.ExitStack) -> "subprocess.Popen[str]":
    module = f"benchmarks.contenders.{contender.module}"
    own = {"KERAS_BACKEND": "tensorflow", **contender.environment}
    process = subprocess.Popen(
        [contender.python, "-m", module, json.dumps(contender.arguments)],
        cwd=ROOT,
        # oneDNN is on as it is for the command line, and for keras-nlp's sake too.
        env={**os.environ, **own},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stack.enter_context((SCRATCH / "contenders.log").open("a")),
        text=True,
    )
    return stack.enter_context(process)


def _one_round(name: str, process: "subprocess.Popen[str]") -> tuple[float, float]:
    assert process.stdin is not None
    assert process.stdout is not None
    with contextlib.suppress(BrokenPipeError):
        os.write(process.stdin.fileno(), b"\n")
    if not (answer := process.stdout.readline()):
        raise click.ClickException(f"{name} failed. See {SCRATCH / 'contenders.log'}.")
    rate, megabytes = json.loads(answer)
    return rate, megabytes


def describe_machine() -> str:
    (cpu, *_) = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["CPU"]
    return f"{len(os.sched_getaffinity(0))} cores of {cpu}"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, as the manual shows it. Each row is printed as soon as it is known."""
    click.echo(f"\n{title}; {describe_machine()}\n")
    click.echo(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for row in rows:
        click.echo(f"| {' | '.join(map(str, row))} |")


def print_training(title: str, results: Mapping[str, Result]) -> None:
    """A ratio is the first contender's speed over this one's."""
    first = next(iter(results.values()))
    rows = (
        (name, each.speed(), f"{median(first.over(each)):.2f}", f"{each.megabytes:,.0f}")
        for name, each in results.items()
    )
    print_table(title, TRAINING_COLUMNS, rows)


def spread(values: Sequence[float], style: str) -> str:
    """The median, and the range unless its ends look the same."""
    middle, low, high = (format(pick(values), style) for pick in (median, min, max))
    return middle if low == high else f"{middle} ({low}-{high})"
