"""Sentences a second of plain text, from two exports of the same weights."""

from pathlib import Path

import click

from benchmarks import multi30k
from benchmarks.decoding import workloads
from benchmarks.race import Contender, race, show
from keras_transformer.inference.loading import find_saved_model


@click.command()
@multi30k.data_option
@multi30k.rounds_option
@click.option("--model", required=True, type=Path)
@click.option("--against", required=True, type=Path, help="Such as an earlier release's export.")
def main(data: str | None, rounds: int, model: Path, against: Path) -> None:
    texts = multi30k.validation_sources(data)
    exports = {str(path): str(find_saved_model(path.resolve())) for path in (against, model)}
    for workload, job in workloads(texts, batched=64).items():
        contenders = {
            name: Contender("saved_model", job | {"model": path}) for name, path in exports.items()
        }
        show(f"{rounds} rounds of {workload}", race(contenders, rounds), "sentences a second")


if __name__ == "__main__":
    main()
