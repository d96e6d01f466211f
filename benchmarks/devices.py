"""The pipeline's trainer on this machine's GPUs or its CPU, beside keras-nlp's stock layers."""

import click
import numpy as np

from benchmarks.multi30k import VOCABULARY_SIZE
from benchmarks.race import SCRATCH, Contender, print_training, race
from keras_transformer.cli.screen import silenced
from keras_transformer.config.architecture import TransformerConfig

LENGTH = 32
ROUNDS = 3
# Each contender is a process, and the first would take all of a GPU's memory.
SHARING = {"TF_FORCE_GPU_ALLOW_GROWTH": "true"}


@click.command(help=__doc__)
def main() -> None:
    with silenced():
        import tensorflow as tf

        from keras_transformer.training.devices import choose_precision, describe_devices

        has_gpu, precision = bool(tf.config.get_visible_devices("GPU")), choose_precision("auto")
    preset, batches, rows = ("base", 20, 128) if has_gpu else ("tiny", 2, 64)
    ids = np.random.default_rng(0).integers(
        4, VOCABULARY_SIZE, (3 * batches, rows, LENGTH), "int32"
    )
    SCRATCH.mkdir(parents=True, exist_ok=True)
    np.savez(path := SCRATCH / "random-batches.npz", *ids)

    sizes = TransformerConfig.preset(preset, vocabulary_size=VOCABULARY_SIZE).model_dump()
    job = {"sizes": sizes, "batches": str(path), "precision": precision}
    ours = job | {"pipeline_tokens": rows * LENGTH}
    contenders = {
        "ours, pipeline": Contender("ours", ours, environment=SHARING),
        "keras-nlp, on one device": Contender("stock_keras_nlp", job, environment=SHARING),
    }
    title = f"{preset} in {precision} {describe_devices()}, on random ids"
    print_training(title, race(contenders, ROUNDS))


if __name__ == "__main__":
    main()
