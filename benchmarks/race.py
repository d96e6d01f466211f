"""Times contenders in turn, so that a machine whose speed drifts treats them alike."""

import contextlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click

ROOT = Path(__file__).parent.parent
SCRATCH = ROOT / "runs/benchmarks"
PEER_PYTHON = str(ROOT / ".venv-peers/bin/python")


class Contender(NamedTuple):
    module: str
    arguments: dict[str, Any]
    python: str = sys.executable
    environment: Mapping[str, str] = {}


class Result(NamedTuple):
    rates: list[float]
    megabytes: float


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
        env={"TF_ENABLE_ONEDNN_OPTS": "1", **os.environ, **own},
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


def show(title: str, results: Mapping[str, Result], unit: str) -> None:
    """A Markdown table. A ratio is the first contender's rate over this one's, round by round."""
    ours = next(iter(results.values()))
    click.echo(f"\n{title}; {describe_machine()}; median (lowest-highest)\n")
    click.echo(f"| | {unit} | first row / this | peak MB |\n|---|---|---|---|")
    for name, result in results.items():
        ratios = [first / this for first, this in zip(ours.rates, result.rates, strict=True)]
        rates = _spread(result.rates, ",.0f" if min(result.rates) >= 100 else ".1f")
        click.echo(f"| {name} | {rates} | {_spread(ratios, '.2f')} | {result.megabytes:,.0f} |")


def _spread(values: Sequence[float], style: str) -> str:
    return f"{median(values):{style}} ({min(values):{style}}-{max(values):{style}})"
