"""TF Serving's Predict messages, without importing TensorFlow as `tensorflow_serving` does.

They have only the fields that a client needs, under TF Serving's field numbers, so they are
identical on the wire. They use a separate descriptor pool, so they do not clash with TensorFlow's.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from keras_transformer.inference.signature import Columns

PREDICT_METHOD = "/tensorflow.serving.PredictionService/Predict"

FLOAT32, INT32, STRING, INT64 = 1, 3, 7, 9  # The numbers of TensorFlow's `DataType`.
VALUE_FIELDS = {STRING: "string_val", FLOAT32: "float_val", INT32: "int_val", INT64: "int64_val"}
_ARRAY_TYPES = {STRING: "object", FLOAT32: "float32", INT32: "int32", INT64: "int64"}
DATA_TYPES = {
    "text": STRING,
    "translation": STRING,
    "terms": STRING,
    "match_source": STRING,
    "match_translation": STRING,
    "beam_size": INT32,
    "n": INT32,
    "seed": INT64,
    "temperature": FLOAT32,
    "score": FLOAT32,
    "error": STRING,
    "warnings": STRING,
    "log_probability": FLOAT32,
    "source_tokens": STRING,
    "target_tokens": STRING,
    "attention": FLOAT32,
}

# Each field's number and type. On the wire, a map is a list of keys with their values.
_MESSAGES = {
    "Dimension": {"size": (1, "int64")},
    "Shape": {"dim": (2, "repeated Dimension")},
    "Tensor": {
        "dtype": (1, "int32"),
        "tensor_shape": (2, "Shape"),
        "tensor_content": (4, "bytes"),
        "float_val": (5, "repeated float"),
        "int_val": (7, "repeated int32"),
        "string_val": (8, "repeated bytes"),
        "int64_val": (10, "repeated int64"),
    },
    "NamedTensor": {"key": (1, "string"), "value": (2, "Tensor")},
    "Number": {"value": (1, "int64")},
    "ModelSpec": {"name": (1, "string"), "version": (2, "Number"), "signature_name": (3, "string")},
    "Request": {"model_spec": (1, "ModelSpec"), "inputs": (2, "repeated NamedTensor")},
    "Response": {"outputs": (1, "repeated NamedTensor"), "model_spec": (2, "ModelSpec")},
}


def write_request(model_name: str, signature: str, inputs: Columns) -> bytes:
    tensors = [
        {"key": name, "value": tensor_fields(values, DATA_TYPES[name])}
        for name, values in inputs.items()
    ]
    spec = {"name": model_name, "signature_name": signature}
    return bytes(_Request(model_spec=spec, inputs=tensors).SerializeToString())


def read_response(response: bytes) -> tuple[Columns, int]:
    """The outputs, and the model version that produced them."""
    message = _Response.FromString(response)
    outputs = {each.key: to_array(each.value) for each in message.outputs}
    return outputs, message.model_spec.version.value


def tensor_fields(values: Any, dtype: int) -> Mapping[str, Any]:
    """Values go in the typed fields, where TF Serving's clients look, not in `tensor_content`."""
    array = np.asarray(values, object)  # NumPy's string dtype would drop a trailing NUL.
    shape = {"dim": [{"size": size} for size in array.shape]}
    return {"dtype": dtype, "tensor_shape": shape, VALUE_FIELDS[dtype]: array.ravel().tolist()}


def to_array(tensor: Any) -> Any:
    """Converts our tensor message or a `TensorProto`. It must list every value."""
    kind, shape = _ARRAY_TYPES[tensor.dtype], [each.size for each in tensor.tensor_shape.dim]
    if tensor.tensor_content:
        return np.frombuffer(tensor.tensor_content, kind).reshape(shape)
    return np.array(list(getattr(tensor, VALUE_FIELDS[tensor.dtype])), kind).reshape(shape)


def _message_classes(*names: str) -> list[Any]:
    file = descriptor_pb2.FileDescriptorProto(name="predict.proto", syntax="proto3")
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, (number, declared) in fields.items():
            repeated, _, kind = declared.rpartition(" ")
            label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
            if kind in _MESSAGES:
                of_type = {"type": "TYPE_MESSAGE", "type_name": f".{kind}"}
            else:
                of_type = {"type": f"TYPE_{kind.upper()}"}
            described.field.add(name=name, number=number, label=label, **of_type)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    if hasattr(message_factory, "GetMessageClass"):
        class_of = message_factory.GetMessageClass
    else:  # Before protobuf 4.22.
        class_of = message_factory.MessageFactory(pool).GetPrototype
    return [class_of(pool.FindMessageTypeByName(name)) for name in names]


_Request, _Response = _message_classes("Request", "Response")
