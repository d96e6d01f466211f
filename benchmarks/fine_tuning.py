"""Fine-tuning `t5-small` as the recipe `multi30k_t5` does, beside `transformers` in PyTorch."""

import click

from benchmarks import multi30k
from benchmarks.race import PEER_PYTHON, SCRATCH, Contender, print_training, race
from keras_transformer.cli.screen import silenced
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.stages.job import load_config

RECIPE = "multi30k_t5"


@click.command()
@multi30k.data_option
@multi30k.rounds_option
@click.option("--batches", type=click.IntRange(1), default=4, show_default=True, help="A round.")
@click.option("--precision", default="mixed_bfloat16", show_default=True)
def main(data: str | None, rounds: int, batches: int, precision: str) -> None:
    config, path = load_config(RECIPE), SCRATCH / "batches-t5.npz"
    pretrained = Pretrained(str(config.train.init_from), config.data.source, config.data.target)
    with silenced():
        _, tokenizer = pretrained.load()
    multi30k.write_batches(path, data, tokenizer, config.train.batch_tokens, batches)
    job = {
        "folder": str(pretrained.repository.folder),
        "batches": str(path),
        "precision": precision,
    }
    theirs = {"dropout": config.model.dropout, "pieces": tokenizer.vocabulary_size}
    sizes = pretrained.config.model_dump() | {"layers": pretrained.config.decoder_depth}
    contenders = {
        "ours, pipeline": Contender("fine_tuning", {**job, "recipe": RECIPE}),
        "transformers": Contender("stock_transformers", {**job, **theirs}, PEER_PYTHON),
        "matmul limit": Contender(
            "matmul", {"sizes": sizes, "batches": "", "precision": precision}
        ),
    }
    title = f"Fine-tuning in {precision}, {rounds} rounds of {batches} batches"
    print_training(title, race(contenders, rounds))


if __name__ == "__main__":
    main()
