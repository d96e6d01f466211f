"""Sentences a second of plain text from two models, such as a student and its teacher."""

from pathlib import Path

import click

from benchmarks import multi30k
from benchmarks.decoding import workloads
from benchmarks.race import Contender, print_table, race, spread
from keras_transformer.inference.loading import find_model

COLUMNS = "request size", "`--model`", "`--against`", "ratio"


@click.command()
@multi30k.data_option
@multi30k.rounds_option
@click.option("--model", required=True, type=Path)
@click.option("--against", required=True, type=Path, help="The ratio is --model's speed over its.")
@click.option("--batched", type=click.IntRange(1), default=64, show_default=True)
def main(data: str | None, rounds: int, model: Path, against: Path, batched: int) -> None:
    """Times two SavedModels or CTranslate2 exports on Multi30k's validation split, with beam 4."""
    texts = multi30k.validation_sources(data)
    exports = {"model": find_model(model.resolve()), "against": find_model(against.resolve())}
    rows = []
    for size, job in workloads(texts, batched).items():
        contenders = {
            name: Contender("our_engine", job | {"model": str(path)})
            for name, path in exports.items()
        }
        first, second = race(contenders, rounds).values()
        rows.append((size, first.speed(), second.speed(), spread(first.over(second), ".1f")))
    print_table(f"Sentences a second, in {rounds} rounds", COLUMNS, rows)


if __name__ == "__main__":
    main()
