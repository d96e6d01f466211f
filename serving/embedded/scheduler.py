"""Admits requests, joins them into batches, and keeps large ones from delaying small ones."""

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

# Clients that were just answered usually send again, and larger batches are much cheaper per row.
# So the next batch waits for them, for up to this share of the last batch's time.
BATCH_WAIT_SHARE, MAX_BATCH_WAIT_SECONDS = 0.5, 0.1

MAX_QUEUED_BYTES = 32 * 2**20
SMALL_WORK = 2000  # About thirty sentences.


class RequestError(Exception):
    """A failed request, with the status code to answer it with."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        # The message may quote the request, and gRPC sends it in a header of limited size.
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
    """Batches whatever queued up during the last batch, so a lone client never waits."""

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
        """Waits for the request's outputs. Cancelling removes the request from the queue."""
        # An empty request counts as one row, or the queue would be unbounded.
        rows, work = max(len(inputs["text"]), 1), sum(map(row_work, as_rows(inputs)))
        answer = asyncio.Future[Columns]()
        request = _Request(engine, signature, inputs, rows, work, deadline, answer)
        self._queue.append(request)
        self._arrived.set()
        try:
            return await asyncio.wait_for(answer, deadline - time.monotonic())
        except asyncio.TimeoutError:
            raise _deadline_error() from None
        finally:
            if request in self._queue:
                self._queue.remove(request)

    async def run(self) -> None:
        while True:
            await self._until_queued(1, None)
            began = time.monotonic()
            answered = await self._run_batch(self._take_batch())
            max_wait = min((time.monotonic() - began) * BATCH_WAIT_SHARE, MAX_BATCH_WAIT_SECONDS)
            if self.queued_rows < MAX_REQUEST_ROWS:
                await self._until_queued(len(self._queue) + answered, max_wait)

    async def _until_queued(self, requests: int, timeout: float | None) -> None:
        async def wait() -> None:
            while len(self._queue) < requests:
                self._arrived.clear()
                await self._arrived.wait()

        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(wait(), timeout)

    def _take_batch(self) -> list[_Request]:
        """Removes the oldest request from the queue, with those that fit in the same batch."""
        batch: list[_Request] = []
        rows = work = 0
        for request in self._queue:
            fits = rows + request.rows <= MAX_REQUEST_ROWS and work + request.work <= MAX_ROW_WORK
            if not batch or (fits and _can_share_batch(request, batch[0])):
                batch.append(request)
                rows, work = rows + request.rows, work + request.work
        self._queue = [request for request in self._queue if request not in batch]
        return batch

    async def _run_batch(self, batch: list[_Request]) -> int:
        if not batch:
            return 0  # Every queued request was cancelled.
        first = batch[0]
        inputs = {name: np.concatenate([r.inputs[name] for r in batch]) for name in first.inputs}
        timeout = max(request.deadline for request in batch) - time.monotonic()
        try:
            outputs = await asyncio.to_thread(
                first.engine.run, first.signature, inputs, timeout, self._thread
            )
        except Exception as error:  # Fails this batch only. The next one still runs.
            late = isinstance(error, TimeoutError)
            for request in batch:
                if not request.answer.done():
                    failure = (
                        _deadline_error() if late else RequestError(str(error), StatusCode.INTERNAL)
                    )
                    request.answer.set_exception(failure)
            return 0
        stop = 0
        for request in batch:
            start, stop = stop, stop + len(request.inputs["text"])
            if not request.answer.done():
                request.answer.set_result({k: v[start:stop] for k, v in outputs.items()})
        return len(batch)


def _can_share_batch(one: _Request, other: _Request) -> bool:
    return one.engine is other.engine and one.signature == other.signature


def _deadline_error() -> RequestError:
    return RequestError("The deadline has passed.", StatusCode.DEADLINE_EXCEEDED)


class Scheduler:
    """Runs small and large requests through separate batchers, side by side.

    A large request is split into slices, and each slice joins the back of the queue. So large
    requests take turns, and a cancelled one wastes only the slice that is running.
    """

    def __init__(self, max_queued_rows: int) -> None:
        self._max_queued_rows = max_queued_rows
        self._small, self._large = Batcher(thread=0), Batcher(thread=1)
        self._unsubmitted_rows = 0  # Rows in slices that have not reached a batcher yet.
        self._held_bytes = 0

    @property
    def queued_rows(self) -> int:
        return self._small.queued_rows + self._large.queued_rows + self._unsubmitted_rows

    async def run(self) -> None:
        await asyncio.gather(self._small.run(), self._large.run())

    async def submit(
        self, version: Version, signature: str, inputs: Columns, timeout: float
    ) -> Columns:
        """Waits for the request's outputs. Cancelling drops the slices that have not run."""
        deadline = time.monotonic() + timeout
        size = sum(len(v) for column in inputs.values() for v in column if isinstance(v, bytes))
        # Checked here, since the graph sees only slices, and a format 1 graph has no work limit.
        errors = request_errors(inputs, version.decode)
        inputs = {
            name: _blank_rejected(errors != b"", name, column) for name, column in inputs.items()
        }
        is_small = sum(map(row_work, as_rows(inputs))) <= SMALL_WORK
        batcher = self._small if is_small else self._large
        # Large requests that fill the queue must not lock out the small ones.
        queued = batcher.queued_rows if is_small else self.queued_rows
        full = queued + len(errors) > self._max_queued_rows
        if queued and (full or (not is_small and self._held_bytes + size > MAX_QUEUED_BYTES)):
            raise RequestError("The batch queue is full.", StatusCode.UNAVAILABLE)

        answers, unsubmitted = [], len(errors)
        self._unsubmitted_rows, self._held_bytes = (
            self._unsubmitted_rows + unsubmitted,
            self._held_bytes + size,
        )
        try:
            for part in list(split_by_work(inputs, MAX_ROW_WORK)) or [inputs]:
                unsubmitted -= len(part["text"])
                self._unsubmitted_rows -= len(part["text"])
                answers.append(await batcher.submit(version.engine, signature, part, deadline))
        finally:
            self._unsubmitted_rows, self._held_bytes = (
                self._unsubmitted_rows - unsubmitted,
                self._held_bytes - size,
            )
        outputs = concatenate(answers)
        return outputs | {"error": np.where(errors == b"", outputs["error"], errors)}


def _blank_rejected(rejected: NDArray[np.bool_], name: str, column: NDArray[Any]) -> NDArray[Any]:
    """Replaces each rejected row with an empty text and a beam of 1."""
    if name == "text" or name in BEAM_INPUTS:
        return np.where(rejected, np.array(b"" if name == "text" else 1, column.dtype), column)
    return column
