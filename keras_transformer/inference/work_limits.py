"""Limits on the work in one call, so that no request can exhaust a server.

Work is measured in bytes of text. A beam wider than the model's own multiplies it: linearly at
first, and quadratically for a very wide beam, whose hypotheses all attend over one shared cache.
In a batch, a row with terms or markup also counts once for each attempt that it may need.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from more_itertools import constrained_batches

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.text.attempts import MAX_ATTEMPTS

if TYPE_CHECKING:  # Most commands start without TensorFlow.
    import tensorflow as tf

BASE_BEAM = 4  # A beam up to this size, or up to the model's own, adds no work.
QUADRATIC_BEAM = 32  # The beam size above which time was measured to grow quadratically.
MAX_COUNTED_BEAM = 256  # A row with a wider beam gets a range error, and counts no extra work.
# Or the model's `max_input_bytes`, if that is more. This limit counts the beam linearly, since the
# square would leave no room for even one sentence.
MAX_ROW_WORK = 20_000
# TF Serving batches up to 256 rows from several clients, and the graph cannot tell them apart. So
# an overloaded batch rejects only the rows that take more than an equal share.
FAIR_ROW_WORK = 2000
MAX_BATCH_WORK = 256 * FAIR_ROW_WORK
BATCH_ERROR = (
    f"the batch is more work than {MAX_BATCH_WORK:,} bytes of text. Send fewer long rows at once"
)
BEAM_INPUTS = ("beam_size", "n")
# A tag, emphasis, a link or a placeholder has one of these.
_MARKUP = r"[<{*_~\[]|%[^ ]"


def work_errors(
    text: "tf.Tensor",
    terms: "tf.Tensor",
    beam_sizes: "tf.Tensor",
    own_beam: int,
    max_input_bytes: int,
) -> "tf.Tensor":
    """An error for each row that is too much work, or "". Nothing is tokenized for it."""
    import tensorflow as tf

    base_beam, row_limit = max(own_beam, BASE_BEAM), max(max_input_bytes, MAX_ROW_WORK)
    widths = tf.cast(
        tf.where(beam_sizes > MAX_COUNTED_BEAM, base_beam, tf.maximum(beam_sizes, base_beam)),
        tf.int64,
    )
    lengths = tf.cast(tf.strings.length(text), tf.int64)
    longest = row_limit * base_beam // widths
    too_wide = lengths > longest
    quadratic_beam = max(base_beam, QUADRATIC_BEAM)
    work = lengths * widths * tf.maximum(widths, quadratic_beam) // (base_beam * quadratic_beam)
    has_markup = tf.strings.regex_full_match(text, f"(?s).*(?:{_MARKUP}).*")
    work = tf.where(has_markup | (tf.strings.length(terms) > 0), work * MAX_ATTEMPTS, work)
    work = tf.where(too_wide, tf.zeros_like(work), work)
    # A row within its own limit must pass when it is alone in its batch.
    budget = tf.maximum(tf.reduce_max(work), MAX_BATCH_WORK)
    overloaded = (tf.reduce_sum(work) > budget) & (work > FAIR_ROW_WORK)
    most = tf.strings.as_string(longest)
    message = tf.strings.join(["the text is longer than the ", most, " bytes that its beam allows"])
    return tf.where(too_wide, message, tf.where(overloaded, BATCH_ERROR, ""))


def request_errors(inputs: Mapping[str, Any], decode: DecodeSettings) -> Any:
    """The `work_errors` that a model with these `[decode]` settings would give, as NumPy bytes."""
    text = np.asarray(inputs["text"], object)
    # The usual case, which skips slow eager ops.
    if sum(map(row_work, as_rows(inputs))) <= MAX_ROW_WORK:
        return np.full(len(text), b"", object)
    max_bytes = decode.max_input_bytes
    ones = np.ones(len(text), np.int32)
    beam_sizes = next((inputs[name] for name in BEAM_INPUTS if name in inputs), ones)
    # The graph rejects a row over `max_input_bytes` for its length, and counts no work for it.
    readable = [row if len(row) <= max_bytes else b"" for row in text]
    terms = inputs.get("terms", [b""] * len(text))
    errors = work_errors(readable, terms, beam_sizes, decode.beam_size, max_bytes)
    return np.asarray(errors.numpy())


def row_work(row: Mapping[str, Any]) -> int:
    """An upper bound on a row's work in any model. `row` has a value for each input."""
    size = sum(len(value) for value in row.values() if isinstance(value, bytes))
    text = row.get("text")
    if row.get("terms") or (isinstance(text, bytes) and re.search(_MARKUP.encode(), text)):
        size += len(text or b"") * (MAX_ATTEMPTS - 1)
    beam = max(BASE_BEAM, *(int(row.get(name, 0)) for name in BEAM_INPUTS))
    return size * beam * max(beam, QUADRATIC_BEAM) // (BASE_BEAM * QUADRATIC_BEAM)


def as_rows(inputs: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    return (dict(zip(inputs, row, strict=True)) for row in zip(*inputs.values(), strict=True))


def split_by_work(
    inputs: Mapping[str, Any], max_work: int, max_rows: int | None = None
) -> Iterator[dict[str, Any]]:
    """Splits the inputs into runs of consecutive rows. A row over `max_work` goes alone."""
    start = 0
    for part in constrained_batches(as_rows(inputs), max_work, max_rows, row_work, strict=False):
        yield {name: column[start : start + len(part)] for name, column in inputs.items()}
        start += len(part)


def concatenate(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The outputs of consecutive parts, as if they had been one batch."""
    return {name: _padded_rows([part[name] for part in parts]) for name in parts[0]}


def _padded_rows(parts: Sequence[Any]) -> Any:
    """Concatenates outputs of different widths, such as `n_best`'s, padded as the graph pads."""
    shape = sum(map(len, parts)), *np.max([part.shape for part in parts], axis=0)[1:]
    whole, start = np.full(shape, b"" if parts[0].dtype == object else 0, parts[0].dtype), 0
    for part in parts:
        whole[(slice(start, start + len(part)), *map(slice, part.shape[1:]))] = part
        start += len(part)
    return whole
