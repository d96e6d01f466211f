"""Joins concurrent requests into batches, and runs one batch at a time."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from grpc import StatusCode

from serving.embedded.refusal import Refusal
from serving.loaded_model import LoadedModel
from serving.signature import MAX_REQUEST_ROWS, Columns
from serving.work import MAX_ROW_WORK, as_rows, row_work

# Clients that were just answered are about to ask again, and a larger batch is much cheaper.
# So the next batch waits for them, for up to this share of the last one's time.
REJOIN_SHARE, MAX_REJOIN_SECONDS = 0.5, 0.1


@dataclass(eq=False)
class _Request:
    model: LoadedModel
    signature: str
    inputs: Columns
    rows: int
    work: int
    deadline: float
    answer: asyncio.Future[Columns]


class Batcher:
    """A batch is whatever has queued up meanwhile, so a lone client never waits for company."""

    def __init__(self, thread: int) -> None:
        """`thread` is which of the model's threads runs the batches."""
        self._thread = thread
        self._queue: list[_Request] = []
        self._arrived = asyncio.Event()

    @property
    def queued_rows(self) -> int:
        return sum(request.rows for request in self._queue)

    async def submit(
        self, model: LoadedModel, signature: str, inputs: Columns, deadline: float
    ) -> Columns:
        """Cancelling it takes the request out of the queue."""
        # A request of no rows still takes a place, or the queue would have no bound.
        rows, work = max(len(inputs["text"]), 1), sum(map(row_work, as_rows(inputs)))
        answer = asyncio.Future[Columns]()
        request = _Request(model, signature, inputs, rows, work, deadline, answer)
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
                first.model.run, first.signature, inputs, timeout, self._thread
            )
        except Exception as error:  # It is this batch's answer. The next one still runs.
            late = isinstance(error, tf.errors.DeadlineExceededError)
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
    return one.model is other.model and one.signature == other.signature


def _too_late() -> Refusal:
    return Refusal("The deadline has passed.", StatusCode.DEADLINE_EXCEEDED)
