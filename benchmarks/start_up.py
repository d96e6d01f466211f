"""How long each way into a model takes to start, beside importing TensorFlow."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.race import SCRATCH, describe_machine
from benchmarks.servers import tf_serving
from keras_transformer.cli.screen import program
from keras_transformer.inference.loading import find_saved_model
from keras_transformer.registry.registry import Registry

EXPORT = """
import pathlib, sys
import keras_transformer as kt
from keras_transformer.export.saved_model import read_saved_model
model, tokenizer, decode = read_saved_model(pathlib.Path(sys.argv[1]))
kt.Translator(model, tokenizer, **dict(decode)).export(sys.argv[2])
"""


@click.command()
@click.option("--model", required=True, type=Path)
def main(model: Path) -> None:
    """`tensorflow_model_server` must be on PATH."""
    path, python = find_saved_model(model.resolve()), sys.executable
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
        commands = {
            "importing TensorFlow": [python, "-c", "import tensorflow, tensorflow_text"],
            "importing the client": [python, "-c", "import serving.client"],
            "`translate`, one line": [program("keras-transformer"), "translate", f"--model={path}"],
            "exporting": [python, "-c", EXPORT, str(path), f"{scratch}/export"],
            "validating in a bare Session": [
                python,
                "-m",
                "keras_transformer.export.validation",
                str(path),
            ],
        }
        times = {name: _times(command) for name, command in commands.items()}
        versions = Registry(Path(scratch, "translator")).release(path, 0).parent
        began = time.monotonic()
        with tf_serving(versions) as server:
            times["TF Serving, until ready"] = time.monotonic() - began, server.processor_seconds()
    click.echo(f"\n{describe_machine()}\n")
    click.echo("| | seconds | over the first row's | processor seconds |\n|---|---|---|---|")
    for name, (seconds, processor) in times.items():
        ratio = seconds / times["importing TensorFlow"][0]
        click.echo(f"| {name} | {seconds:.1f} | {ratio:.1f} | {processor:.1f} |")


def _times(command: list[str]) -> tuple[float, float]:
    """On the clock, and on the processor."""

    def now() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.monotonic(), used.ru_utime + used.ru_stime

    began = now()
    subprocess.run(command, input=b"A dog runs.\n", capture_output=True, check=True)
    ended = now()
    return ended[0] - began[0], ended[1] - began[1]


if __name__ == "__main__":
    main()
