"""Starts the server's parts, and stops them in order."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from serving.embedded.grpc_api import GrpcApi
from serving.embedded.rest_api import RestApi
from serving.embedded.scheduler import Scheduler
from serving.embedded.services import ModelServices
from serving.embedded.watcher import VersionWatcher
from serving.engine import Engine
from serving.signature import MAX_QUEUED_ROWS, MODEL_NAME

DRAIN_SECONDS = 30


class Server:
    """Serves `path`, a version folder or one SavedModel, while its `with` block runs.

    There is no authentication, so it listens on loopback unless told otherwise. Port 0 takes a
    free one; `address` and `rest_address` say which.
    """

    def __init__(
        self,
        path: Path,
        load_engine: Callable[[Path], Engine],
        model_name: str = MODEL_NAME,
        host: str = "127.0.0.1",
        port: int = 8500,
        rest_port: int | None = None,
        max_queued_rows: int = MAX_QUEUED_ROWS,
    ) -> None:
        self.watcher = VersionWatcher(path, load_engine)
        self._scheduler = Scheduler(max_queued_rows)
        self._services = ModelServices(model_name, self.watcher, self._scheduler)
        self._host, self._port, self._rest_port = host, port, rest_port
        self._apis: list[GrpcApi | RestApi] = []
        self._stopping = threading.Event()
        self._loop = asyncio.new_event_loop()
        self._answering = threading.Thread(target=self._loop.run_forever)
        self._watching = threading.Thread(target=self.watcher.watch, args=(self._stopping,))
        self.address = self.rest_address = ""

    def __enter__(self) -> "Server":
        self._answering.start()
        try:
            self._wait_for(self._start())
        except BaseException:
            self.__exit__()
            raise
        self._watching.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._wait_for(self._drain())
        self._loop.call_soon_threadsafe(self._loop.stop)
        for thread in (self._answering, self._watching):
            if thread.is_alive():
                thread.join()
        self._loop.close()

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self) -> None:
        self._batching = asyncio.create_task(self._scheduler.run())
        self.address = await self._listen(GrpcApi(self._services, DRAIN_SECONDS), self._port)
        if self._rest_port is not None:
            rest = RestApi(self._services, DRAIN_SECONDS)
            self.rest_address = await self._listen(rest, self._rest_port)

    async def _listen(self, api: GrpcApi | RestApi, port: int) -> str:
        address = await api.start(self._host, port)
        self._apis.append(api)
        return address

    async def _drain(self) -> None:
        """Takes no more requests, and answers those that it has."""
        await asyncio.gather(*(api.drain() for api in self._apis))
        self._batching.cancel()
        await asyncio.wait([self._batching])
        await asyncio.to_thread(self.watcher.current.engine.close)
