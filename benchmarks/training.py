"""Real target tokens a second, and peak memory, beside keras-nlp, PyTorch and the matmul limit."""

import click

from benchmarks import multi30k
from benchmarks.race import PEER_PYTHON, Contender, race, show
from keras_transformer.cli.screen import silenced
from keras_transformer.config.architecture import TransformerConfig


@click.command()
@multi30k.data_option
@multi30k.preset_option
@multi30k.rounds_option
@click.option("--batch-tokens", type=click.IntRange(1), default=4096, show_default=True)
@click.option("--batches", type=click.IntRange(1), default=4, show_default=True, help="A round.")
@click.option("--precision", "precisions", multiple=True, help="[default: all that are native]")
@click.option("--jax", metavar="PYTHON", help="Our model alone, on JAX in this interpreter.")
def main(
    data: str | None,
    preset: str,
    rounds: int,
    batch_tokens: int,
    batches: int,
    precisions: tuple[str, ...],
    jax: str | None,
) -> None:
    sizes = TransformerConfig.preset(preset, vocabulary_size=multi30k.VOCABULARY_SIZE).model_dump()
    path = multi30k.training_batches(data, batch_tokens, batches, few_shapes=bool(jax))
    contenders: dict[str, Contender] = {}
    for precision in precisions or (["float32"] if jax else _native_precisions()):
        job = {"sizes": sizes, "batches": str(path), "precision": precision}
        field = {
            "ours, plain fit": Contender("ours", job),
            "ours, pipeline": Contender("ours", job | {"pipeline_tokens": batch_tokens}),
            "keras-nlp": Contender("stock_keras_nlp", job),
            "PyTorch eager": Contender("pytorch", job | {"compiled": False}, PEER_PYTHON),
            "PyTorch compiled": Contender("pytorch", job | {"compiled": True}, PEER_PYTHON),
            "matmul limit": Contender("matmul", job),
        }
        if jax:
            field = {"ours on JAX": Contender("ours", job, jax, {"KERAS_BACKEND": "jax"})}
        contenders |= {f"{name}, {precision}": each for name, each in field.items()}
    title = f"Training {preset}, {rounds} rounds of {batches} batches of {batch_tokens:,} tokens"
    show(title, race(contenders, rounds), "tokens a second")


def _native_precisions() -> list[str]:
    with silenced():
        from keras_transformer.training.devices import choose_precision

        return list(dict.fromkeys([choose_precision("auto"), "float32"]))


if __name__ == "__main__":
    main()
