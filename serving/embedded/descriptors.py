"""Describes the two services, for reflection.

tensorflow-serving-api's own modules for that are too old to import under protobuf 4.
"""

import functools

from google.protobuf import descriptor_pb2, descriptor_pool
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, predict_pb2

PACKAGE = "tensorflow.serving"
METHODS = {"PredictionService": ["Predict", "GetModelMetadata"], "ModelService": ["GetModelStatus"]}
SERVICE_NAMES = [f"{PACKAGE}.{service}" for service in METHODS]


@functools.cache
def register_services() -> None:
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
