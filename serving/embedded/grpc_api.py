"""The services over gRPC, with health checks and reflection."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from keras_transformer.errors import InputError
from serving.embedded.scheduler import RequestError
from serving.embedded.services import MAX_REQUEST_BYTES, UPLOAD_SECONDS, ModelServices

# The deadline of a call that sets none, which could otherwise block the only worker forever.
MAX_SECONDS = 600.0

PACKAGE = "tensorflow.serving"
METHODS = {"PredictionService": ["Predict", "GetModelMetadata"], "ModelService": ["GetModelStatus"]}
SERVICE_NAMES = [f"{PACKAGE}.{service}" for service in METHODS]


class _Servicer:
    def __init__(self, services: ModelServices) -> None:
        self._services = services

    async def Predict(self, request: Any, context: grpc.aio.ServicerContext) -> Any:
        remaining = context.time_remaining()
        timeout = MAX_SECONDS if remaining is None else min(remaining, MAX_SECONDS)
        async with _errors_as_status(context):
            with self._services.track_request(request.model_spec.name, "Predict", "GRPC"):
                return await self._services.predict(request, timeout)

    async def GetModelMetadata(self, request: Any, context: grpc.aio.ServicerContext) -> Any:
        async with _errors_as_status(context):
            return self._services.metadata(request)

    async def GetModelStatus(self, request: Any, context: grpc.aio.ServicerContext) -> Any:
        async with _errors_as_status(context):
            return self._services.status(request)

    async def _unimplemented(self, request: Any, context: grpc.aio.ServicerContext) -> None:
        await context.abort(grpc.StatusCode.UNIMPLEMENTED, "This server has no such call.")

    Classify = Regress = MultiInference = HandleReloadConfigRequest = _unimplemented


@contextlib.asynccontextmanager
async def _errors_as_status(context: grpc.aio.ServicerContext) -> AsyncIterator[None]:
    try:
        yield
    except RequestError as failure:
        await context.abort(failure.code, str(failure))


class _UploadDeadline(grpc.aio.ServerInterceptor):
    """Limits the time to upload a request. gRPC itself would wait forever.

    On the wire, a single message is also a stream of one, which a handler can read with a timeout.
    """

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], details: Any
    ) -> Any:
        handler = await continuation(details)
        if handler is None or handler.unary_unary is None:
            return handler

        async def answer(_: object, context: grpc.aio.ServicerContext) -> Any:
            try:
                request = await asyncio.wait_for(context.read(), UPLOAD_SECONDS)
            except asyncio.TimeoutError:
                await context.abort(grpc.StatusCode.DEADLINE_EXCEEDED, "The request is late.")
            if request is grpc.aio.EOF:
                await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "The call has no request.")
            return await handler.unary_unary(request, context)

        return grpc.stream_unary_rpc_method_handler(
            answer, handler.request_deserializer, handler.response_serializer
        )


class GrpcApi:
    def __init__(self, services: ModelServices, drain_seconds: float) -> None:
        self._drain_seconds = drain_seconds
        self._server = grpc.aio.server(
            interceptors=[_UploadDeadline()],
            options=[
                # By default gRPC would share the port with another server, and get half the calls.
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
            ],
        )
        servicer, self._health = _Servicer(services), health.aio.HealthServicer()
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servicer, self._server)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(servicer, self._server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        register_services()
        listed = (*SERVICE_NAMES, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(listed, self._server)

    async def start(self, host: str, port: int) -> str:
        """Returns the address."""
        host = f"[{host}]" if ":" in host else host
        try:
            address = f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError:
            raise InputError(
                f"Cannot listen for gRPC on {host}:{port}. "
                "The port is taken, or the host is not this one."
            ) from None
        for name in ("", *SERVICE_NAMES):
            await self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        await self._server.start()
        return address

    async def drain(self) -> None:
        await self._health.enter_graceful_shutdown()
        await self._server.stop(self._drain_seconds)


@functools.cache
def register_services() -> None:
    """Adds the services to protobuf's default pool, for gRPC reflection."""
    messages = (predict_pb2, get_model_metadata_pb2, get_model_status_pb2)
    file = descriptor_pb2.FileDescriptorProto(
        name="serving/embedded/services.proto",
        package=PACKAGE,
        syntax="proto3",
        dependency=[module.DESCRIPTOR.name for module in messages],
    )
    for service, methods in METHODS.items():
        described = file.service.add(name=service)
        for name in methods:
            prefix = f".{PACKAGE}.{name}"
            described.method.add(
                name=name, input_type=f"{prefix}Request", output_type=f"{prefix}Response"
            )
    descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
