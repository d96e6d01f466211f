"""Admits requests, joins them into batches, and keeps large ones from holding up the rest."""

import asyncio
import contextlib
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from grpc import StatusCode
from numpy.typing import NDArray

from keras_transformer.inference.engine import Engine
from keras_transformer.inference.signature import MAX_REQUEST_ROWS, Columns
from keras_transformer.inference.work_limits import (
    BEAM_INPUTS,
    MAX_ROW_WORK,
    as_rows,
    concatenate,
    request_errors,
    row_work,
    split_by_work,
)
from serving.embedded.watcher import Version

# Clients that were just answered are about to ask again, and a larger batch is much cheaper.
# So the next batch waits for them, for up to this share of the last one's time.
REJOIN_SHARE, MAX_REJOIN_SECONDS = 0.5, 0.1

MAX_QUEUED_BYTES = 32 * 2**20
SMALL_WORK = 2000  # About thirty sentences.


class Refusal(Exception):
    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        # It may quote the request, and gRPC sends it in a header of bounded size.
        super().__init__(message[:500])
        self.code = code


@dataclass(eq=False)
class _Request:
    engine: Engine
    signature: str
    inputs: Columns
    rows: int
    work: int
    deadline: float
    answer: asyncio.Future[Columns]


class Batcher:
    """A batch is whatever has queued up meanwhile, so a lone client never waits for company."""

    def __init__(self, thread: int) -> None:
        """`thread` is which of the engine's threads runs the batches."""
        self._thread = thread
        self._queue: list[_Request] = []
        self._arrived = asyncio.Event()

    @property
    def queued_rows(self) -> int:
        return sum(request.rows for request in self._queue)

    async def submit(
        self, engine: Engine, signature: str, inputs: Columns, deadline: float
    ) -> Columns:
        """Cancelling it takes the request out of the queue."""
        # A request of no rows still takes a place, or the queue would have no bound.
        rows, work = max(len(inputs["text"]), 1), sum(map(row_work, as_rows(inputs)))
        answer = asyncio.Future[Columns]()
        request = _Request(engine, signature, inputs, rows, work, deadline, answer)
        self._queue.append(request)
        self._arrived.set()
        try:
            return await asyncio.wait_for(answer, deadline - time.monotonic())
        except asyncio.TimeoutError:
            raise _too_late() from None
        finally:
            if request in self._queue:
                self._queue.remove(request)

    async def run(self) -> None:
        while True:
            await self._until_queued(1, None)
            began = time.monotonic()
            answered = await self._run_batch(self._take_batch())
            patience = min((time.monotonic() - began) * REJOIN_SHARE, MAX_REJOIN_SECONDS)
            if self.queued_rows < MAX_REQUEST_ROWS:
                await self._until_queued(len(self._queue) + answered, patience)

    async def _until_queued(self, requests: int, timeout: float | None) -> None:
        async def wait() -> None:
            while len(self._queue) < requests:
                self._arrived.clear()
                await self._arrived.wait()

        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(wait(), timeout)

    def _take_batch(self) -> list[_Request]:
        """The oldest request, and those that can run with it."""
        batch: list[_Request] = []
        rows = work = 0
        for request in self._queue:
            fits = rows + request.rows <= MAX_REQUEST_ROWS and work + request.work <= MAX_ROW_WORK
            if not batch or (fits and _alike(request, batch[0])):
                batch.append(request)
                rows, work = rows + request.rows, work + request.work
        self._queue = [request for request in self._queue if request not in batch]
        return batch

    async def _run_batch(self, batch: list[_Request]) -> int:
        if not batch:
            return 0  # Its clients have just gone.
        first = batch[0]
        inputs = {name: np.concatenate([r.inputs[name] for r in batch]) for name in first.inputs}
        timeout = max(request.deadline for request in batch) - time.monotonic()
        try:
            outputs = await asyncio.to_thread(
                first.engine.run, first.signature, inputs, timeout, self._thread
            )
        except Exception as error:  # It is this batch's answer. The next one still runs.
            late = isinstance(error, TimeoutError)
            for request in batch:
                if not request.answer.done():
                    failure = _too_late() if late else Refusal(str(error), StatusCode.INTERNAL)
                    request.answer.set_exception(failure)
            return 0
        stop = 0
        for request in batch:
            start, stop = stop, stop + len(request.inputs["text"])
            if not request.answer.done():
                request.answer.set_result({k: v[start:stop] for k, v in outputs.items()})
        return len(batch)


def _alike(one: _Request, other: _Request) -> bool:
    return one.engine is other.engine and one.signature == other.signature


def _too_late() -> Refusal:
    return Refusal("The deadline has passed.", StatusCode.DEADLINE_EXCEEDED)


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
        self, version: Version, signature: str, inputs: Columns, timeout: float
    ) -> Columns:
        """Cancelling it takes what is left of the request out of the queue."""
        deadline = time.monotonic() + timeout
        size = sum(len(v) for column in inputs.values() for v in column if isinstance(v, bytes))
        # The graph will see only slices, and that of format 1 has no bound of its own.
        errors = request_errors(inputs, version.decode)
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
                answers.append(await batcher.submit(version.engine, signature, part, deadline))
        finally:
            self._later_rows, self._held_bytes = self._later_rows - later, self._held_bytes - size
        outputs = concatenate(answers)
        return outputs | {"error": np.where(errors == b"", outputs["error"], errors)}


def _without(refused: NDArray[np.bool_], name: str, column: NDArray[Any]) -> NDArray[Any]:
    """A refused row becomes a blank one, with the narrowest beam."""
    if name == "text" or name in BEAM_INPUTS:
        return np.where(refused, np.array(b"" if name == "text" else 1, column.dtype), column)
    return column
