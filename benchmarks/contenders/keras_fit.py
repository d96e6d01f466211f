"""A round of `model.fit`, on either of Keras's backends."""

import itertools
import queue
import threading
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

    # One `fit`, held between epochs: starting and ending one is no part of a run's speed.
    go = threading.Semaphore(0)
    done: queue.Queue[bool] = queue.Queue()
    turns = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: go.acquire(), on_epoch_end=lambda *_: done.put(True)
    )

    def fit() -> None:
        try:
            model.fit(
                data, epochs=10**6, steps_per_epoch=len(batches), callbacks=[turns], verbose=0
            )
        finally:
            done.put(False)

    threading.Thread(target=fit, daemon=True).start()

    def one_round() -> float:
        go.release()
        if not done.get():
            raise RuntimeError("fit stopped")
        return tokens

    return one_round
