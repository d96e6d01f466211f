"""The rows of Table 1. Each layer maps [batch, n, d] to the same shape."""

import math
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from keras_transformer.layers import MultiHeadAttention
from keras_transformer.runtime.tensors import Tensor

HEADS = 4
KERNEL = 3
NEIGHBOURS = 16

Layer = Callable[[Tensor], Tensor]


class LayerType(NamedTuple):
    make: Callable[[int, int], Layer]  # From the width, and its depth in a stack.
    work: Callable[[int, int], int]  # Table 1's, from n and d.
    layers_to_span: Callable[[int], int]  # What Table 1's path length makes of n positions.


def _attention(width: int) -> MultiHeadAttention:
    attention = MultiHeadAttention(HEADS)
    attention.build((None, None, width), (None, None, width))
    return attention


def _self_attention(width: int, depth: int) -> Layer:
    attention = _attention(width)
    return lambda x: attention(x, x)


def _restricted(width: int, depth: int) -> Layer:
    """Each block of r positions attends to itself and the block before, so the work is linear."""
    attention, r = _attention(width), NEIGHBOURS
    distance = np.arange(r)[:, None] + r - np.arange(2 * r)
    band = (distance >= 0) & (distance <= r)

    def with_block_before(x: Tensor) -> Tensor:
        return ops.concatenate([ops.roll(x, 1, axis=0), x], axis=2)

    def layer(x: Tensor) -> Tensor:
        batch, n, _ = x.shape
        blocks = ops.reshape(x, (-1, r, width))
        is_first = np.tile(np.arange(n // r) == 0, batch)[:, None, None]
        visible = band & ~(is_first & (np.arange(2 * r) < r))
        projected = keras.tree.map_structure(with_block_before, attention.project(blocks))
        return ops.reshape(attention.attend(blocks, projected, visible), x.shape)

    return layer


def _recurrent(width: int, depth: int) -> Layer:
    layer: Layer = keras.layers.LSTM(width, return_sequences=True)
    return layer


def _convolutional(width: int, depth: int) -> Layer:
    layer: Layer = keras.layers.Conv1D(width, KERNEL, padding="causal", dilation_rate=KERNEL**depth)
    return layer


LAYER_TYPES = {
    "self-attention": LayerType(_self_attention, lambda n, d: n * n * d, lambda n: 1),
    "restricted self-attention": LayerType(
        _restricted, lambda n, d: NEIGHBOURS * n * d, lambda n: math.ceil((n - 1) / NEIGHBOURS)
    ),
    # One layer spans any length, but in n steps one after another.
    "recurrent": LayerType(_recurrent, lambda n, d: n * d * d, lambda n: 1),
    "convolutional": LayerType(
        _convolutional, lambda n, d: KERNEL * n * d * d, lambda n: math.ceil(math.log(n, KERNEL))
    ),
}
