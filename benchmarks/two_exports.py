"""The time that two exports of the same weights take for plain text, turn by turn."""

import itertools
import statistics
import time
from pathlib import Path

import click
from more_itertools import chunked

from keras_transformer.cli.options import load_quietly
from keras_transformer.data.reading.lines import read_lines

# Sentences in a request, and requests.
SIZES = (1, 60), (32, 5)


@click.command()
@click.option("--model", required=True, type=Path)
@click.option("--against", required=True, type=Path, help="Such as an earlier release's export.")
@click.option("--text", required=True, type=Path, help="A file with a sentence on each line.")
def main(model: Path, against: Path, text: Path) -> None:
    engines = load_quietly(model), load_quietly(against)
    for size, count in SIZES:
        seconds: tuple[list[float], list[float]] = [], []
        for number, request in enumerate(itertools.islice(chunked(read_lines(text), size), count)):
            for turn in (0, 1) if number % 2 else (1, 0):
                start = time.perf_counter()
                engines[turn].translate(request)
                seconds[turn].append(time.perf_counter() - start)
        ratios = [ours / theirs for ours, theirs in zip(*seconds, strict=True)]
        click.echo(
            f"{size} in a request: {sum(seconds[0]) / sum(seconds[1]):.3f} of the time in all, "
            f"median {statistics.median(ratios):.3f}"
        )


if __name__ == "__main__":
    main()
