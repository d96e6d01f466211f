"""What `tiny` gains from slices side by side and a core for each, and what smaller ones save."""

import click

from benchmarks import multi30k
from benchmarks.race import Contender, race, show
from keras_transformer.config.architecture import TransformerConfig

BATCH_TOKENS = 8192
BATCHES = 3
CORES_SHARED = {"TF_NUM_INTRAOP_THREADS": "2"}


@click.command()
@multi30k.data_option
@multi30k.rounds_option
def main(data: str | None, rounds: int) -> None:
    sizes = TransformerConfig.preset("tiny", vocabulary_size=multi30k.VOCABULARY_SIZE).model_dump()
    path = multi30k.training_batches(data, BATCH_TOKENS, BATCHES, few_shapes=False)
    job = {"sizes": sizes, "batches": str(path), "pipeline_tokens": BATCH_TOKENS}

    def contender(device_tokens: int, side_by_side: bool, **environment: str) -> Contender:
        slicing = {"device_tokens": device_tokens, "side_by_side": side_by_side}
        return Contender("sliced", job | slicing, environment=environment)

    contenders = {
        "4,096 tokens, as two slices side by side": contender(4096, side_by_side=True),
        "the same, with cores sharing each op": contender(4096, side_by_side=True, **CORES_SHARED),
        "4,096 tokens, as one slice": contender(4096, side_by_side=False),
        "1,024 tokens, as two slices side by side": contender(1024, side_by_side=True),
    }
    title = f"Training tiny, {rounds} rounds of {BATCHES} batches of {BATCH_TOKENS:,} tokens"
    show(title, race(contenders, rounds), "tokens a second")


if __name__ == "__main__":
    main()
