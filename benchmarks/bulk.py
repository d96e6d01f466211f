"""`bulk` beside `translate`, each as a whole command, its start included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.race import SCRATCH, print_table

COLUMNS = "command", "lines", "lines a second", "ratio", "peak MB"
TWO_WORKERS = "--direct_running_mode=multi_processing", "--direct_num_workers=2"


@click.command()
@click.option("--model", type=Path, required=True)
@click.option("--texts", type=Path, required=True, help="Plain source lines.")
@click.option("--lines", type=click.IntRange(10), default=20_000, show_default=True)
def main(model: Path, texts: Path, lines: int) -> None:
    """Memory is that of the largest process."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    sources, found = texts.read_bytes().splitlines(keepends=True)[:lines], []
    for name, count, options in (
        ("translate", len(sources), None),
        ("bulk", len(sources), ()),
        ("bulk, two workers", len(sources), TWO_WORKERS),
        ("bulk", len(sources) // 10, ()),
    ):
        with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
            (text := Path(scratch, "text.txt")).write_bytes(b"".join(sources[:count]))
            words = [name.partition(",")[0], f"--model={model}"]
            if options is not None:
                words += [f"--input={text}", f"--output={scratch}/parts"]
                words += [f"--beam-option={each}" for each in options]
            seconds, megabytes = _run(words, text)
        found.append((name, count, count / seconds, megabytes))
    rows = (
        (name, f"{count:,}", f"{speed:,.0f}", f"{speed / found[0][2]:.2f}", f"{megabytes:,.0f}")
        for name, count, speed, megabytes in found
    )
    print_table("Whole commands", COLUMNS, rows)


def _run(words: list[str], text: Path) -> tuple[float, float]:
    began, program = time.monotonic(), Path(sys.executable).with_name("keras-transformer")
    with text.open("rb") as stdin, (SCRATCH / "bulk.log").open("wb") as log:
        process = subprocess.Popen([program, *words], stdin=stdin, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{words[0]} failed. See {log.name}.")
    return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    main()
