"""The pipeline's trainer, on batches that it has to slice."""

from collections.abc import Callable
from typing import Any

import keras_transformer as kt
from benchmarks.contenders.keras_fit import fit_round
from benchmarks.contenders.protocol import compete
from keras_transformer.config.settings import TrainSettings
from keras_transformer.training import strategy
from keras_transformer.training.train import compile_trainer


def prepare(
    sizes: dict[str, Any], batches: str, settings: dict[str, Any], side_by_side: bool
) -> Callable[[], float]:
    if not side_by_side:
        strategy.NARROW_MODEL = 0
    with strategy.mirrored_strategy().scope():
        config = kt.TransformerConfig(**sizes)
        model = kt.Transformer(config, dtype=strategy.choose_precision("auto"))
        trainer = compile_trainer(model, TrainSettings(**settings))
    return fit_round(trainer, batches)


if __name__ == "__main__":
    compete(prepare)
