"""TF Serving's Predict, GetModelMetadata and GetModelStatus, for both gRPC and REST."""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
    SignatureDefMap,
)
from tensorflow_serving.apis.get_model_status_pb2 import (
    GetModelStatusRequest,
    GetModelStatusResponse,
)
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from keras_transformer.inference.messages import VALUE_FIELDS, to_array
from keras_transformer.inference.signature import DEFAULT_SIGNATURE, MAX_REQUEST_ROWS, Columns
from keras_transformer.inference.signature_tensors import SIGNATURES, to_proto
from serving.embedded.metrics import Metrics
from serving.embedded.scheduler import RequestError, Scheduler
from serving.embedded.watcher import Version, VersionWatcher

MAX_REQUEST_BYTES = 4 * 2**20
UPLOAD_SECONDS = 30.0  # The time allowed for uploading one request.
SIGNATURES_FIELD = "signature_def"


class ServedModel(NamedTuple):
    """Each model has its own queues and threads, so that none waits for another's batches."""

    watcher: VersionWatcher
    scheduler: Scheduler

    def version_number(self) -> int:
        version = self.watcher.current
        return version.number if version else 0

    def queued_rows(self) -> int:
        return self.scheduler.queued_rows


class ModelServices:
    def __init__(self, models: Mapping[str, ServedModel]) -> None:
        self._models = models
        self.metrics = Metrics()
        for prefix, model in zip(
            ("translator", "translator_canary"), models.values(), strict=False
        ):
            self.metrics.add_model(prefix, model.version_number, model.queued_rows)

    def track_request(
        self, model_name: str, api: str, entrypoint: str
    ) -> contextlib.AbstractContextManager[None]:
        """Records metrics. Unknown names count under the first model, to bound the time series."""
        name = model_name if model_name in self._models else next(iter(self._models))
        return self.metrics.track_predict(name, api, entrypoint)

    async def predict(self, request: PredictRequest, timeout: float) -> PredictResponse:
        version, name, signature = self.find_signature(request.model_spec)
        wanted = list(request.output_filter or signature.outputs)
        if len(set(wanted) & set(signature.outputs)) < len(wanted):
            raise RequestError(f"output_filter may name each of {sorted(signature.outputs)} once.")
        inputs = _read_inputs(request, signature)
        version.signatures_used.add(name)
        scheduler = self._find_model(request.model_spec).scheduler
        outputs = await scheduler.submit(version, name, inputs, timeout)
        self.metrics.count_rows(request.model_spec.name, version.number, outputs)
        return PredictResponse(
            model_spec=_response_spec(request.model_spec, version, name),
            outputs={key: to_proto(outputs[key], signature.outputs[key].dtype) for key in wanted},
        )

    def metadata(self, request: GetModelMetadataRequest) -> GetModelMetadataResponse:
        if set(request.metadata_field) != {SIGNATURES_FIELD}:
            raise RequestError(f"metadata_field must be {SIGNATURES_FIELD!r}.")
        version = self._find_version(request.model_spec)
        response = GetModelMetadataResponse(model_spec=_response_spec(request.model_spec, version))
        signatures = SignatureDefMap(signature_def=version.engine.signatures)
        response.metadata[SIGNATURES_FIELD].Pack(signatures)
        return response

    def status(self, request: GetModelStatusRequest) -> GetModelStatusResponse:
        """If the request names no version, this also lists a newer one that failed to load."""
        spec, statuses = request.model_spec, []
        watcher = self._find_model(spec).watcher
        if (broken := watcher.broken) and not spec.HasField("version"):
            failure = {"error_code": "UNKNOWN", "error_message": broken.cause}
            statuses.append({"version": broken.number, "state": "END", "status": failure})
        if watcher.current or not statuses:
            number = self._find_version(spec).number
            statuses.append({"version": number, "state": "AVAILABLE", "status": {}})
        return GetModelStatusResponse(model_version_status=statuses)

    def find_signature(self, spec: ModelSpec) -> tuple[Version, str, SignatureDef]:
        version, name = self._find_version(spec), spec.signature_name or DEFAULT_SIGNATURE
        engine = version.engine
        if name in engine.signatures and engine.signatures[name].inputs:
            return version, name, engine.signatures[name]
        unknown = f"There is no signature {name!r}."
        why = engine.missing_signature_message(name) if name in SIGNATURES else unknown
        raise RequestError(why, StatusCode.FAILED_PRECONDITION)

    def _find_model(self, spec: ModelSpec) -> ServedModel:
        if not spec.name:
            raise RequestError("model_spec.name is missing.")
        if spec.name not in self._models:
            raise RequestError(f"There is no model {spec.name!r}.", StatusCode.NOT_FOUND)
        return self._models[spec.name]

    def _find_version(self, spec: ModelSpec) -> Version:
        version = self._find_model(spec).watcher.current
        if version is None:
            raise RequestError(f"No version of {spec.name!r} is loaded.", StatusCode.NOT_FOUND)
        if spec.HasField("version_label"):
            raise RequestError(f"There is no version label {spec.version_label!r}.")
        if spec.HasField("version") and spec.version.value != version.number:
            raise RequestError(f"Version {spec.version.value} is not loaded.", StatusCode.NOT_FOUND)
        return version


def _response_spec(requested: ModelSpec, version: Version, signature: str = "") -> ModelSpec:
    return ModelSpec(
        name=requested.name, version={"value": version.number}, signature_name=signature
    )


def _read_inputs(request: PredictRequest, signature: SignatureDef) -> Columns:
    if set(request.inputs) != set(signature.inputs):
        raise RequestError(
            f"The inputs must be {sorted(signature.inputs)}, not {sorted(request.inputs)}."
        )
    columns = {
        name: _read_vector(name, request.inputs[name], tensor.dtype)
        for name, tensor in signature.inputs.items()
    }
    if len(set(map(len, columns.values()))) > 1:
        raise RequestError("Every input must have one row for each string in 'text'.")
    return columns


def _read_vector(name: str, tensor: TensorProto, dtype: int) -> Any:
    if tensor.dtype != dtype or len(tensor.tensor_shape.dim) != 1:
        raise RequestError(f"The input {name!r} must be a vector of {tf.as_dtype(dtype).name}.")
    # A few bytes can declare any shape, so the shape is checked before a tensor is made.
    rows = tensor.tensor_shape.dim[0].size
    if rows > MAX_REQUEST_ROWS:
        raise RequestError(
            f"The request has {rows:,} rows, and a batch at most {MAX_REQUEST_ROWS}."
        )
    if tensor.tensor_content and dtype != tf.string.as_datatype_enum:
        is_complete = len(tensor.tensor_content) == rows * tf.as_dtype(dtype).size
    else:
        is_complete = (
            not tensor.tensor_content and len(getattr(tensor, VALUE_FIELDS[dtype])) == rows
        )
    if not is_complete:
        raise RequestError(f"The content of the input {name!r} does not match its shape.")
    return to_array(tensor)
