"""How much work one call may ask of a model, so that no request can exhaust a server.

Work is counted in bytes of text. A beam wider than the model's own multiplies them, and a very wide
one by its square, since its hypotheses attend over one cache.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from more_itertools import constrained_batches

from keras_transformer.config.settings import DecodeSettings

if TYPE_CHECKING:  # Most commands start without TensorFlow.
    import tensorflow as tf

USUAL_BEAM = 4  # A beam up to this, or up to the model's own, multiplies nothing.
SQUARED_BEYOND = 32  # The beam at which that was measured to begin.
WIDEST_BEAM = 256  # A row that asks for more is refused for that, and is no work.
# Or the model's `max_input_bytes`, if that is more. For this limit alone the beam is not squared,
# which would leave no room for one sentence.
MAX_ROW_WORK = 20_000
# TF Serving joins up to 256 rows of several clients, and the graph cannot tell whose is whose. So
# a batch that is too much work loses only the rows that take more than an equal share of it.
ROW_SHARE = 2000
MAX_BATCH_WORK = 256 * ROW_SHARE
BATCH_ERROR = (
    f"the batch is more work than {MAX_BATCH_WORK:,} bytes of text. Send fewer long rows at once"
)
BEAM_INPUTS = ("beam_size", "n")


def work_errors(
    text: "tf.Tensor", beam_sizes: "tf.Tensor", own_beam: int, max_input_bytes: int
) -> "tf.Tensor":
    """Why each row is too much work. Empty if it is not. It reads only the rows' lengths."""
    import tensorflow as tf

    usual, row_limit = max(own_beam, USUAL_BEAM), max(max_input_bytes, MAX_ROW_WORK)
    widths = tf.cast(
        tf.where(beam_sizes > WIDEST_BEAM, usual, tf.maximum(beam_sizes, usual)), tf.int64
    )
    lengths = tf.cast(tf.strings.length(text), tf.int64)
    longest = row_limit * usual // widths
    too_wide = lengths > longest
    knee = max(usual, SQUARED_BEYOND)
    work = lengths * widths * tf.maximum(widths, knee) // (usual * knee)
    work = tf.where(too_wide, tf.zeros_like(work), work)
    # A row that is allowed must be so when it comes alone.
    budget = tf.maximum(tf.reduce_max(work), MAX_BATCH_WORK)
    overloaded = (tf.reduce_sum(work) > budget) & (work > ROW_SHARE)
    most = tf.strings.as_string(longest)
    message = tf.strings.join(["the text is longer than the ", most, " bytes that its beam allows"])
    return tf.where(too_wide, message, tf.where(overloaded, BATCH_ERROR, ""))


def request_errors(inputs: Mapping[str, Any], decode: DecodeSettings) -> Any:
    """The `work_errors` that a model with these `[decode]` settings would give, as NumPy bytes."""
    text = np.asarray(inputs["text"], object)
    if sum(map(row_work, as_rows(inputs))) <= MAX_ROW_WORK:  # As is usual. Ops would be slow.
        return np.full(len(text), b"", object)
    max_bytes = decode.max_input_bytes
    ones = np.ones(len(text), np.int32)
    beam_sizes = next((inputs[name] for name in BEAM_INPUTS if name in inputs), ones)
    # The graph refuses a row over `max_input_bytes` for that, and counts no work for it.
    readable = [row if len(row) <= max_bytes else b"" for row in text]
    errors = work_errors(readable, beam_sizes, decode.beam_size, max_bytes)
    return np.asarray(errors.numpy())


def row_work(row: Mapping[str, Any]) -> int:
    """At least what any model counts for a row, which has a value for each input."""
    size = sum(len(value) for value in row.values() if isinstance(value, bytes))
    beam = max(USUAL_BEAM, *(int(row.get(name, 0)) for name in BEAM_INPUTS))
    return size * beam * max(beam, SQUARED_BEYOND) // (USUAL_BEAM * SQUARED_BEYOND)


def as_rows(inputs: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    return (dict(zip(inputs, row, strict=True)) for row in zip(*inputs.values(), strict=True))


def split_by_work(
    inputs: Mapping[str, Any], max_work: int, max_rows: int | None = None
) -> Iterator[dict[str, Any]]:
    """Consecutive rows of the inputs. A row that is over `max_work` is a part of its own."""
    start = 0
    for part in constrained_batches(as_rows(inputs), max_work, max_rows, row_work, strict=False):
        yield {name: column[start : start + len(part)] for name, column in inputs.items()}
        start += len(part)


def concatenate(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The outputs of consecutive parts, as if they had been one batch."""
    return {name: _padded_rows([part[name] for part in parts]) for name in parts[0]}


def _padded_rows(parts: Sequence[Any]) -> Any:
    """An output such as `n_best`'s is as wide as its widest row, and padded as the graph pads."""
    shape = sum(map(len, parts)), *np.max([part.shape for part in parts], axis=0)[1:]
    whole, start = np.full(shape, b"" if parts[0].dtype == object else 0, parts[0].dtype), 0
    for part in parts:
        whole[(slice(start, start + len(part)), *map(slice, part.shape[1:]))] = part
        start += len(part)
    return whole
