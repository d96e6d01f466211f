"""Starts the server's parts, and stops them in order."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from keras_transformer.inference.engine import Engine
from keras_transformer.inference.signature import MAX_QUEUED_ROWS, MODEL_NAME
from keras_transformer.registry.versions import canary_folder
from keras_transformer.storage.workdir import CANARY_SUFFIX
from serving.embedded.grpc_api import GrpcApi
from serving.embedded.rest_api import RestApi
from serving.embedded.scheduler import Scheduler
from serving.embedded.services import ModelServices, ServedModel
from serving.embedded.watcher import VersionWatcher, is_one_model

DRAIN_SECONDS = 30


class Server:
    """Serves `path`, a version folder or one exported model, while its `with` block runs.

    For a version folder, it also serves the canary whenever there is one. There is no
    authentication, so it listens on loopback by default. Port 0 picks a free port, which `address`
    and `rest_address` then show.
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
        self.models = {model_name: ServedModel(self.watcher, Scheduler(max_queued_rows))}
        if not is_one_model(path):
            canary = VersionWatcher(canary_folder(path), load_engine, is_canary=True)
            self.models[model_name + CANARY_SUFFIX] = ServedModel(
                canary, Scheduler(max_queued_rows)
            )
        self._services = ModelServices(self.models)
        self._host, self._port, self._rest_port = host, port, rest_port
        self._apis: list[GrpcApi | RestApi] = []
        self._stopping = threading.Event()
        self._loop = asyncio.new_event_loop()
        self._loop_thread = threading.Thread(target=self._loop.run_forever)
        # One thread per model, so that loading a canary does not delay a rollback.
        self._watcher_threads = [
            threading.Thread(target=model.watcher.watch, args=(self._stopping,))
            for model in self.models.values()
        ]
        self.address = self.rest_address = ""

    def __enter__(self) -> "Server":
        self._loop_thread.start()
        try:
            self._wait_for(self._start())
        except BaseException:
            self.__exit__()
            raise
        for thread in self._watcher_threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._wait_for(self._drain())
        self._loop.call_soon_threadsafe(self._loop.stop)
        for thread in (self._loop_thread, *self._watcher_threads):
            if thread.is_alive():
                thread.join()
        self._loop.close()

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self) -> None:
        self._scheduler_tasks = [
            asyncio.create_task(m.scheduler.run()) for m in self.models.values()
        ]
        self.address = await self._listen(GrpcApi(self._services, DRAIN_SECONDS), self._port)
        if self._rest_port is not None:
            rest = RestApi(self._services, DRAIN_SECONDS)
            self.rest_address = await self._listen(rest, self._rest_port)

    async def _listen(self, api: GrpcApi | RestApi, port: int) -> str:
        address = await api.start(self._host, port)
        self._apis.append(api)
        return address

    async def _drain(self) -> None:
        """Stops accepting requests, and finishes those in progress."""
        await asyncio.gather(*(api.drain() for api in self._apis))
        for task in self._scheduler_tasks:
            task.cancel()
        await asyncio.wait(self._scheduler_tasks)
        for model in self.models.values():
            if version := model.watcher.current:
                await asyncio.to_thread(version.engine.close)
