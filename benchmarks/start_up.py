"""Seconds to export and validate a model, and what a bare Session takes to warm it up."""

import multiprocessing
import tempfile
import time
from pathlib import Path

import click

from benchmarks.contenders.protocol import peak_megabytes
from benchmarks.race import SCRATCH, print_table
from keras_transformer.cli.process import prepare_process
from keras_transformer.cli.screen import silenced
from keras_transformer.inference.loading import find_saved_model, load_engine

COLUMNS = "model", "weights", "export, s", "validation, s", "warm-up, s", "MB", "MB, all signatures"


@click.command()
@click.option("--model", type=Path, required=True)
def main(model: Path) -> None:
    """Memory is that above a process which has only imported TensorFlow."""
    prepare_process()
    SCRATCH.mkdir(parents=True, exist_ok=True)
    rows = []
    for quantize in (None, "int8"):
        with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch, silenced():
            from keras_transformer.export.trained import export_again
            from keras_transformer.export.validation import validate_for_serving

            path, began = Path(scratch, "model"), time.monotonic()
            export_again(find_saved_model(model), path, quantize)
            exported = time.monotonic()
            validate_for_serving(path)
            seconds = exported - began, time.monotonic() - exported
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                figures = *seconds, *fresh.apply(_warm_up, [path])
        rows.append((model, quantize or "float32", *(f"{each:,.0f}" for each in figures)))
    print_table("Start-up", COLUMNS, rows)


def _warm_up(path: Path) -> tuple[float, float, float]:
    import keras_transformer.inference.saved_model_engine  # noqa: F401 (it is part of the bare size)
    from keras_transformer.export.warmup import read_warmup, warm_up

    bare, began = peak_megabytes(), time.monotonic()
    engine, (first, *others) = load_engine(path), read_warmup(path)
    warm_up(engine, [first])
    with_one = peak_megabytes() - bare
    warm_up(engine, others)
    return time.monotonic() - began, with_one, peak_megabytes() - bare


if __name__ == "__main__":
    main()
