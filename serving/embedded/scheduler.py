"""Admits requests, and keeps large ones from holding up the rest."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from grpc import StatusCode
from numpy.typing import NDArray

from serving.embedded.batcher import Batcher
from serving.embedded.refusal import Refusal
from serving.loaded_model import LoadedModel
from serving.signature import Columns
from serving.work import BEAM_INPUTS, MAX_ROW_WORK, as_rows, row_work, split_by_work

MAX_QUEUED_BYTES = 32 * 2**20
SMALL_WORK = 2000  # About thirty sentences.


class Scheduler:
    """Small requests have a batcher of their own, which runs beside that of the large ones.

    A large request goes in slices, each from the back of the queue. So large requests take turns,
    and one that is cancelled costs only the slice that is running.
    """

    def __init__(self, max_queued_rows: int) -> None:
        self._max_queued_rows = max_queued_rows
        self._small, self._large = Batcher(thread=0), Batcher(thread=1)
        self._later_rows = 0  # In the slices that no batcher has yet.
        self._held_bytes = 0

    @property
    def queued_rows(self) -> int:
        return self._small.queued_rows + self._large.queued_rows + self._later_rows

    async def run(self) -> None:
        await asyncio.gather(self._small.run(), self._large.run())

    async def submit(
        self, model: LoadedModel, signature: str, inputs: Columns, timeout: float
    ) -> Columns:
        """Cancelling it takes what is left of the request out of the queue."""
        deadline = time.monotonic() + timeout
        size = sum(len(v) for column in inputs.values() for v in column if isinstance(v, bytes))
        # The graph will see only slices, and that of format 1 has no bound of its own.
        errors = model.work_errors(inputs)
        inputs = {name: _without(errors != b"", name, column) for name, column in inputs.items()}
        is_small = sum(map(row_work, as_rows(inputs))) <= SMALL_WORK
        batcher = self._small if is_small else self._large
        # Large requests that fill the queue must not shut the small ones out.
        queued = batcher.queued_rows if is_small else self.queued_rows
        full = queued + len(errors) > self._max_queued_rows
        if queued and (full or (not is_small and self._held_bytes + size > MAX_QUEUED_BYTES)):
            raise Refusal("The batch queue is full.", StatusCode.UNAVAILABLE)

        answers, later = [], len(errors)
        self._later_rows, self._held_bytes = self._later_rows + later, self._held_bytes + size
        try:
            for part in list(split_by_work(inputs, MAX_ROW_WORK)) or [inputs]:
                later -= len(part["text"])
                self._later_rows -= len(part["text"])
                answers.append(await batcher.submit(model, signature, part, deadline))
        finally:
            self._later_rows, self._held_bytes = self._later_rows - later, self._held_bytes - size
        outputs = {name: _concatenate([each[name] for each in answers]) for name in answers[0]}
        return outputs | {"error": np.where(errors == b"", outputs["error"], errors)}


def _without(refused: NDArray[np.bool_], name: str, column: NDArray[Any]) -> NDArray[Any]:
    """A refused row becomes a blank one, with the narrowest beam."""
    if name == "text" or name in BEAM_INPUTS:
        return np.where(refused, np.array(b"" if name == "text" else 1, column.dtype), column)
    return column


def _concatenate(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """An output such as `n_best`'s is as wide as its widest row, and padded as the graph pads."""
    shape = sum(map(len, parts)), *np.max([part.shape for part in parts], axis=0)[1:]
    whole, start = np.full(shape, b"" if parts[0].dtype == object else 0, parts[0].dtype), 0
    for part in parts:
        whole[(slice(start, start + len(part)), *map(slice, part.shape[1:]))] = part
        start += len(part)
    return whole
