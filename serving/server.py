"""The embedded server, for development and small deployments."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc

from serving.errors import ServingError
from serving.services import ModelServices
from serving.watcher import VersionWatcher

WORKERS = 4
DRAIN_SECONDS = 30


class Server:
    """Serves `path`, a version folder or one SavedModel, while its `with` block runs.

    There is no authentication, so it listens on loopback unless told otherwise. Port 0 takes a
    free one; `address` says which.
    """

    def __init__(
        self, path: Path, model_name: str = "translator", host: str = "127.0.0.1", port: int = 8500
    ) -> None:
        self.watcher = VersionWatcher(path)
        self._stopping = threading.Event()
        self._watching = threading.Thread(target=self.watcher.watch, args=(self._stopping,))
        # By default gRPC would share the port with another server, and each get half the calls.
        self._grpc = grpc.server(ThreadPoolExecutor(WORKERS), options=[("grpc.so_reuseport", 0)])
        services = ModelServices(model_name, self.watcher)
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(services, self._grpc)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, self._grpc)
        host = f"[{host}]" if ":" in host else host
        try:
            self.address = f"{host}:{self._grpc.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError:
            raise ServingError(
                f"Cannot listen on {host}:{port}. The port is taken, or the host is not this one."
            ) from None

    def __enter__(self) -> "Server":
        self._grpc.start()
        self._watching.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._grpc.stop(DRAIN_SECONDS).wait()
        self._watching.join()
