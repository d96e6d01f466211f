"""The services over TF Serving's REST API, and the metrics page."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from keras_transformer.errors import InputError
from serving.embedded import rest_json
from serving.embedded.scheduler import RequestError
from serving.embedded.services import (
    MAX_REQUEST_BYTES,
    SIGNATURES_FIELD,
    UPLOAD_SECONDS,
    ModelServices,
)

METRICS_PATH = "/monitoring/prometheus/metrics"
TIMEOUT_SECONDS = 30.0  # TF Serving's default.
# How long an idle connection stays open. Load balancers keep one for up to a minute.
IDLE_SECONDS = 75.0
HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.INTERNAL: 500,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_MODEL = "/v1/models/{name:[^/:]+}"
_MODEL_ROUTES = (
    _MODEL,
    _MODEL + "/versions/{version:[0-9]{1,18}}",
    _MODEL + "/labels/{label:[^/:]+}",
)
# The argument for printing default values, which protobuf 5 renamed.
_PRINT_DEFAULTS = {
    name: True
    for name in inspect.signature(MessageToDict).parameters
    if name in ("including_default_value_fields", "always_print_fields_with_no_presence")
}

logger = logging.getLogger(__name__)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Malformed HTTP gets a 400, and is the caller's fault, so its traceback is not logged."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)


class RestApi:
    def __init__(self, services: ModelServices, drain_seconds: float) -> None:
        logger.addFilter(_is_worth_logging)
        self._services = services
        app = web.Application(client_max_size=MAX_REQUEST_BYTES, middlewares=[_errors_as_json])
        for spec in _MODEL_ROUTES:
            app.router.add_get(spec, self._status)
            app.router.add_get(f"{spec}/metadata", self._metadata)
            app.router.add_post(f"{spec}:predict", self._predict)
        app.router.add_get(METRICS_PATH, self._metrics)
        app.router.add_route("*", "/v1/{other:.*}", self._malformed)
        self._runner = web.AppRunner(
            app,
            logger=logger,
            access_log=None,
            handler_cancellation=True,
            keepalive_timeout=IDLE_SECONDS,
            shutdown_timeout=drain_seconds,
        )

    async def start(self, host: str, port: int) -> str:
        """Returns the address."""
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, host, port).start()
        except OSError:
            raise InputError(
                f"Cannot listen for REST on {host}:{port}. The port is taken: "
                "choose another --rest-port, or 0 for none."
            ) from None
        return f"{f'[{host}]' if ':' in host else host}:{self._runner.addresses[0][1]}"

    async def drain(self) -> None:
        await self._runner.cleanup()

    async def _predict(self, request: web.Request) -> web.Response:
        body = await _read_body(request)
        with self._services.track_request(request.match_info["name"], "predict", "REST"):
            fields = rest_json.parse_body(body)
            spec = _model_spec(request, fields["signature_name"])
            inputs = rest_json.read_inputs(fields, self._services.find_signature(spec)[2])
            message = PredictRequest(model_spec=spec, inputs=inputs)
            response = await self._services.predict(message, TIMEOUT_SECONDS)
        return web.json_response(text=rest_json.write_outputs(fields, response.outputs))

    async def _status(self, request: web.Request) -> web.Response:
        message = GetModelStatusRequest(model_spec=_model_spec(request))
        return web.json_response(_to_dict(self._services.status(message)))

    async def _metadata(self, request: web.Request) -> web.Response:
        response = self._services.metadata(
            GetModelMetadataRequest(
                model_spec=_model_spec(request), metadata_field=[SIGNATURES_FIELD]
            )
        )
        signatures = SignatureDefMap.FromString(response.metadata[SIGNATURES_FIELD].value)
        metadata = {SIGNATURES_FIELD: _to_dict(signatures)}
        return web.json_response(
            {"model_spec": _to_dict(response.model_spec), "metadata": metadata}
        )

    async def _metrics(self, request: web.Request) -> web.Response:
        return web.Response(body=self._services.metrics.page(), content_type="text/plain")

    async def _malformed(self, request: web.Request) -> web.Response:
        raise RequestError(f"Malformed request: {request.method} {request.raw_path}")


@web.middleware
async def _errors_as_json(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    try:
        return await handler(request)
    except RequestError as failure:
        return web.json_response({"error": str(failure)}, status=HTTP_STATUS[failure.code])
    except web.HTTPError as error:
        response = web.json_response({"error": error.text}, status=error.status)
        if not request.content.at_eof():  # The rest of a body must not be read as a request.
            response.force_close()
        return response


async def _read_body(request: web.Request) -> bytes:
    try:
        return await asyncio.wait_for(request.read(), UPLOAD_SECONDS)
    except asyncio.TimeoutError:
        raise web.HTTPRequestTimeout(text="The body did not arrive in time.") from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise web.HTTPBadRequest(text="The body is not encoded as its headers say.") from None


def _model_spec(request: web.Request, signature: str = "") -> ModelSpec:
    path = request.match_info
    version = {"value": int(path["version"])} if "version" in path else None
    return ModelSpec(
        name=path["name"],
        version=version,
        version_label=path.get("label"),
        signature_name=signature,
    )


def _to_dict(message: Any) -> dict[str, Any]:
    return dict(MessageToDict(message, preserving_proto_field_name=True, **_PRINT_DEFAULTS))
