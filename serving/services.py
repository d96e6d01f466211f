"""TF Serving's gRPC services, with its status codes."""

from collections.abc import Mapping
from typing import Any

import grpc
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis import (
    get_model_status_pb2,
    model_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from serving.signature import DEFAULT_SIGNATURE
from serving.watcher import Version, VersionWatcher

INVALID = grpc.StatusCode.INVALID_ARGUMENT


class ModelServices(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    """Predict and GetModelStatus. The other methods answer UNIMPLEMENTED."""

    def __init__(self, model_name: str, watcher: VersionWatcher) -> None:
        self._model_name = model_name
        self._watcher = watcher

    def Predict(
        self, request: predict_pb2.PredictRequest, context: grpc.ServicerContext
    ) -> predict_pb2.PredictResponse:
        version = self._version(request.model_spec, context)
        name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        if name not in version.model.signatures:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, f"There is no signature {name!r}.")
        signature = version.model.signatures[name]
        if unknown := set(request.output_filter) - set(signature.structured_outputs):
            context.abort(INVALID, f"There is no output {min(unknown)!r}.")
        outputs = signature(**_inputs(request, signature.structured_input_signature[1], context))

        response = predict_pb2.PredictResponse()
        response.model_spec.name = self._model_name
        response.model_spec.version.value = version.number
        response.model_spec.signature_name = name
        for output in request.output_filter or outputs:
            response.outputs[output].CopyFrom(_to_proto(outputs[output]))
        return response

    def GetModelStatus(
        self, request: get_model_status_pb2.GetModelStatusRequest, context: grpc.ServicerContext
    ) -> get_model_status_pb2.GetModelStatusResponse:
        number = self._version(request.model_spec, context).number
        return get_model_status_pb2.GetModelStatusResponse(
            model_version_status=[{"version": number, "state": "AVAILABLE", "status": {}}]
        )

    def _version(self, spec: model_pb2.ModelSpec, context: grpc.ServicerContext) -> Version:
        version = self._watcher.current
        if not spec.name:
            context.abort(INVALID, "model_spec.name is missing.")
        if spec.name != self._model_name:
            context.abort(grpc.StatusCode.NOT_FOUND, f"There is no model {spec.name!r}.")
        if spec.HasField("version_label"):
            context.abort(INVALID, f"There is no version label {spec.version_label!r}.")
        if spec.HasField("version") and spec.version.value != version.number:
            context.abort(grpc.StatusCode.NOT_FOUND, f"Version {spec.version.value} is not loaded.")
        return version


def _inputs(
    request: predict_pb2.PredictRequest,
    specs: Mapping[str, tf.TensorSpec],
    context: grpc.ServicerContext,
) -> dict[str, tf.Tensor]:
    if set(request.inputs) != set(specs):
        context.abort(INVALID, f"The inputs must be {sorted(specs)}, not {sorted(request.inputs)}.")
    sizes = set()
    for name, spec in specs.items():
        proto = request.inputs[name]
        if proto.dtype != spec.dtype.as_datatype_enum or len(proto.tensor_shape.dim) != 1:
            context.abort(INVALID, f"The input {name!r} must be a vector of {spec.dtype.name}.")
        sizes.add(proto.tensor_shape.dim[0].size)
    # A few bytes can declare any shape, so the shape is checked before a tensor is made.
    if sizes != {len(request.inputs["text"].string_val)}:
        context.abort(INVALID, "Every input must have one row for each string in 'text'.")
    try:
        return {
            name: tf.io.parse_tensor(request.inputs[name].SerializeToString(), spec.dtype)
            for name, spec in specs.items()
        }
    except tf.errors.InvalidArgumentError:
        context.abort(INVALID, "An input's content does not match its shape.")
        raise


def _to_proto(tensor: tf.Tensor) -> TensorProto:
    """In the typed fields, where clients of TF Serving look, and not in `tensor_content`."""
    field = {tf.string: "string_val", tf.float32: "float_val"}[tensor.dtype]
    values: dict[str, Any] = {field: tensor.numpy().ravel().tolist()}
    return TensorProto(
        dtype=tensor.dtype.as_datatype_enum, tensor_shape=tensor.shape.as_proto(), **values
    )
