"""TF Serving's choices of threads and batching, tried in a bare Session."""

from pathlib import Path

import click

from benchmarks import multi30k
from benchmarks.race import Contender, print_table, race
from keras_transformer.inference.loading import find_saved_model
from keras_transformer.runtime.hardware import usable_cores

CORES = usable_cores()
CHOICES = {
    "shared ops": {"intra": 0, "threads": 2 * CORES, "ms": 2},
    "a thread an op": {"intra": 1, "threads": CORES, "ms": 5},
}
COLUMNS = "model", "clients", *CHOICES


@click.command()
@multi30k.rounds_option
@click.option("--model", type=Path, required=True)
@click.option("--texts", type=Path, required=True, help="Plain source lines.")
@click.option("--lines", type=click.IntRange(32), default=64, show_default=True)
def main(rounds: int, model: Path, texts: Path, lines: int) -> None:
    files = {"model": str(find_saved_model(model.resolve())), "texts": str(texts.resolve())}
    rows = []
    for clients, count in (1, lines // 8), (32, lines):
        job = files | {"clients": clients, "count": count}
        contenders = {
            name: Contender("batching_session", job | own) for name, own in CHOICES.items()
        }
        rows.append((model, clients, *(each.speed() for each in race(contenders, rounds).values())))
    print_table(f"Sentences a second, in {rounds} rounds", COLUMNS, rows)


if __name__ == "__main__":
    main()
