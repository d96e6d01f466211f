"""The Keras callbacks that `train.callbacks` names."""

import keras
from more_itertools import always_iterable

from keras_transformer.config.user_code import blaming, load_function
from keras_transformer.errors import InputError

SETTING = "train.callbacks"


def user_callbacks(name: str | None) -> list[keras.callbacks.Callback]:
    if not name:
        return []
    function = load_function(name, SETTING)
    with blaming(name, SETTING):
        returned = function()
        callbacks = list(always_iterable(returned))
        if returned is None or not all(isinstance(c, keras.callbacks.Callback) for c in callbacks):
            raise InputError(f"it must return a list of Keras callbacks, and not {returned!r}.")
    return callbacks
