"""A round of `model.fit`, on either of Keras's backends."""

import itertools
from collections.abc import Callable

import keras

from benchmarks.contenders.protocol import load_batches


def paper_adam() -> keras.Optimizer:
    return keras.optimizers.Adam(1e-4, beta_2=0.98, epsilon=1e-9)


def fit_round(model: keras.Model, path: str) -> Callable[[], float]:
    batches, tokens = load_batches(path)
    if keras.backend.backend() == "tensorflow":
        from keras_transformer.data.dataset import as_dataset

        data = as_dataset(lambda: itertools.cycle(batches))
    else:
        data = (batch for batch in itertools.cycle(batches))

    def one_round() -> float:
        model.fit(data, steps_per_epoch=len(batches), shuffle=False, verbose=0)
        return tokens

    return one_round
