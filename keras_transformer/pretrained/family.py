"""What a family of models says of itself: its config.json, and its names for the weights."""

import abc
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keras_transformer.config.architecture import Architecture, TransformerConfig

Array: TypeAlias = NDArray[Any]


class UnsupportedError(Exception):
    """The message says what in a checkpoint's file this project would compute otherwise."""


class Correspondence(NamedTuple):
    """One of our weights, and the same one in a checkpoint."""

    ours: str
    theirs: str
    scale: float = 1.0  # Ours over theirs.
    stream_axis: int | None = None  # The axis of ours that runs along the residual stream.


class Family(abc.ABC):
    model_type: str
    model_class: str
    fixed: Mapping[str, object]  # The keys of `[model]` that all its models have alike.

    @abc.abstractmethod
    def architecture(self, stored: Mapping[str, Any]) -> Architecture:
        """From config.json."""

    @abc.abstractmethod
    def stored_config(self, config: TransformerConfig) -> dict[str, Any]:
        """The inverse of `architecture`."""

    @abc.abstractmethod
    def correspondences(self, config: Architecture) -> Iterator[Correspondence]: ...

    @abc.abstractmethod
    def tied_names(self, config: Architecture) -> list[str]:
        """All those under which a checkpoint may store the one embedding table."""

    @abc.abstractmethod
    def is_redundant(self, name: str, array: Array, config: Architecture) -> bool:
        """Whether the model is the same without this tensor, which has no correspondence."""

    def obstacles(self, config: Architecture) -> list[str]:
        """Why the family cannot express this model. Empty if it can."""
        return [
            f"model.{key} = {value!r}"
            for key, value in self.fixed.items()
            if getattr(config, key) != value
        ]

    def stream_order(self, d_model: int) -> Array:
        """For each dimension of our residual stream, its number in theirs."""
        return np.arange(d_model)

    def to_ours(self, array: Array, each: Correspondence, d_model: int) -> Array:
        array = array.T if each.ours.endswith("kernel") else array  # PyTorch's are [out, in].
        if each.stream_axis is not None:
            array = array.take(self.stream_order(d_model), each.stream_axis)
        return array.astype(np.float32) * np.float32(each.scale)

    def to_theirs(self, array: Array, each: Correspondence, d_model: int) -> Array:
        if each.stream_axis is not None:
            array = array.take(np.argsort(self.stream_order(d_model)), each.stream_axis)
        array = array.T if each.ours.endswith("kernel") else array
        return np.ascontiguousarray(array / np.float32(each.scale))


def stack_layers(config: Architecture) -> Iterator[tuple[str, int, str]]:
    """Each layer's stack, its number there, and what our names of its weights start with."""
    for stack, depth in (("encoder", config.encoder_depth), ("decoder", config.decoder_depth)):
        for number in range(depth):
            yield stack, number, f"{stack}.{stack}_layer{f'_{number}' if number else ''}"


def require_values(stored: Mapping[str, Any], **expected: object) -> None:
    """A key that is absent means the expected value."""
    for key, value in expected.items():
        if stored.get(key) not in (None, value):
            raise UnsupportedError(f"{key} = {stored[key]!r}")
