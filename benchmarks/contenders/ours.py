"""Our model, with plain `compile` and `fit`, or with the pipeline's trainer."""

from collections.abc import Callable
from typing import Any

import keras_transformer as kt
from benchmarks.contenders.keras_fit import fit_round, paper_adam
from benchmarks.contenders.protocol import compete


def prepare(
    sizes: dict[str, Any], batches: str, precision: str, pipeline_tokens: int = 0
) -> Callable[[], float]:
    config = kt.TransformerConfig(**sizes)
    if not pipeline_tokens:
        model = kt.Transformer(config, dtype=precision)
        model.compile(paper_adam(), kt.LabelSmoothedCrossentropy(0.1))
        return fit_round(model, batches)

    from keras_transformer.config.settings import TrainSettings
    from keras_transformer.training.devices import give_each_slice_a_core, mirrored_strategy
    from keras_transformer.training.train import compile_trainer

    settings = TrainSettings(batch_tokens=pipeline_tokens)
    give_each_slice_a_core(config, settings)
    with mirrored_strategy().scope():
        trainer = compile_trainer(kt.Transformer(config, dtype=precision), settings)
    return fit_round(trainer, batches)


if __name__ == "__main__":
    compete(prepare)
