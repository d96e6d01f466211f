"""A pretrained model in the pipeline's trainer, with a recipe's settings."""

from collections.abc import Callable

import keras_transformer as kt
from benchmarks.contenders.keras_fit import fit_round
from benchmarks.contenders.protocol import compete
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.stages.job import load_config
from keras_transformer.training.devices import mirrored_strategy
from keras_transformer.training.train import compile_trainer


def prepare(recipe: str, folder: str, batches: str, precision: str) -> Callable[[], float]:
    config = load_config(recipe)
    base, _ = Pretrained(folder, config.data.source, config.data.target).load()
    with mirrored_strategy().scope():
        sizes = base.config.model_copy(update={"dropout": config.model.dropout})
        trainer = compile_trainer(kt.Transformer(sizes, dtype=precision), config.train)
    trainer.transformer.set_weights(base.get_weights())
    trainer.freeze_pieces(sizes.vocabulary_size if config.train.freeze_embeddings else 0)
    return fit_round(trainer, batches)


if __name__ == "__main__":
    compete(prepare)
