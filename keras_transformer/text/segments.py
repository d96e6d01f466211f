"""Between the rows of a request and the sentences that a model takes."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf


class Segments(NamedTuple):
    """Rows, cut up. A segment that is not wanted, such as white space, passes through."""

    text: tf.Tensor  # [segments], with each span hidden
    row: tf.Tensor  # [segments]
    spans: tf.Tensor  # [spans]
    wanted: tf.Tensor  # [sentences], the segments to decode
    sentences: tf.Tensor  # [sentences], those as the model reads them


class Segmenter(abc.ABC):
    def check(self, text: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        """Adds an error for each row that it cannot take."""
        return errors

    @abc.abstractmethod
    def split(self, text: tf.Tensor) -> Segments:
        """`text` is valid UTF-8 without NUL."""

    @abc.abstractmethod
    def join(
        self, segments: Segments, found: Sequence[tf.Tensor], counts: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """From outputs and scores [sentences, n] to those of the rows, [rows, n].

        `counts` says how many outputs each row wants. What lies beyond them may be left empty.
        """
