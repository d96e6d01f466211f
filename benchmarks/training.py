"""Real target tokens a second, and peak memory, beside keras-nlp, PyTorch and the matmul limit."""

import click

from benchmarks import multi30k
from benchmarks.race import PEER_PYTHON, Contender, print_training, race
from keras_transformer.config.architecture import TransformerConfig


@click.command()
@multi30k.data_option
@multi30k.preset_option
@multi30k.rounds_option
@click.option("--batch-tokens", type=click.IntRange(1), default=4096, show_default=True)
@click.option("--batches", type=click.IntRange(1), default=4, show_default=True, help="A round.")
@click.option("--precision", default="float32", show_default=True)
def main(
    data: str | None, preset: str, rounds: int, batch_tokens: int, batches: int, precision: str
) -> None:
    sizes = TransformerConfig.preset(preset, vocabulary_size=multi30k.VOCABULARY_SIZE).model_dump()
    path = multi30k.training_batches(data, batch_tokens, batches)
    job = {"sizes": sizes, "batches": str(path), "precision": precision}
    contenders = {
        "ours, plain fit": Contender("ours", job),
        "ours, pipeline": Contender("ours", job | {"pipeline_tokens": batch_tokens}),
        "keras-nlp": Contender("stock_keras_nlp", job),
        "PyTorch eager": Contender("pytorch", job | {"compiled": False}, PEER_PYTHON),
        "PyTorch compiled": Contender("pytorch", job | {"compiled": True}, PEER_PYTHON),
        "matmul limit": Contender("matmul", job),
    }
    title = f"{preset} in {precision}, {rounds} rounds of {batches} × {batch_tokens:,} tokens"
    print_training(title, race(contenders, rounds))


if __name__ == "__main__":
    main()
