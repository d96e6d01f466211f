"""Section 6.1's length penalty, from Wu et al., 2016."""

from keras_transformer.tensors import Tensor


def length_penalty(length: float | Tensor, alpha: float) -> Tensor:
    return ((5 + length) / 6) ** alpha
