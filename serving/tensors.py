"""Each signature's tensors, and arrays as the `TensorProto`s of TF Serving's protocol."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef, TensorInfo
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from serving.signature import DEFAULT_SIGNATURE, Columns

VALUE_FIELDS = {
    tf.string.as_datatype_enum: "string_val",
    tf.float32.as_datatype_enum: "float_val",
    tf.int32.as_datatype_enum: "int_val",
    tf.int64.as_datatype_enum: "int64_val",
}
TENSOR_TYPES = {
    "text": tf.string,
    "translation": tf.string,
    "terms": tf.string,
    "beam_size": tf.int32,
    "n": tf.int32,
    "seed": tf.int64,
    "temperature": tf.float32,
    "score": tf.float32,
    "error": tf.string,
    "log_probability": tf.float32,
    "source_tokens": tf.string,
    "target_tokens": tf.string,
    "attention": tf.float32,
}
_ANSWER = "translation", "score", "error"
# The inputs and the outputs of each.
SIGNATURES = {
    DEFAULT_SIGNATURE: (("text",), _ANSWER),
    "greedy": (("text",), _ANSWER),
    "beam": (("text", "beam_size"), _ANSWER),
    "n_best": (("text", "n"), _ANSWER),
    "sample": (("text", "seed", "temperature"), _ANSWER),
    "glossary": (("text", "terms"), _ANSWER),
    "score": (("text", "translation"), ("score", "log_probability", "error")),
    "align": (("text",), ("translation", "source_tokens", "target_tokens", "attention", "error")),
}


def to_proto(values: Any, dtype: int) -> TensorProto:
    """In the typed fields, where clients of TF Serving look, and not in `tensor_content`."""
    array = np.asarray(values, object)  # NumPy's own strings would lose a closing NUL.
    shape = {"dim": [{"size": size} for size in array.shape]}
    fields = {VALUE_FIELDS[dtype]: array.ravel().tolist()}
    return TensorProto(dtype=dtype, tensor_shape=shape, **fields)


def predict_request(model_name: str, signature: str, inputs: Columns) -> PredictRequest:
    return PredictRequest(
        model_spec={"name": model_name, "signature_name": signature},
        inputs={
            name: to_proto(values, TENSOR_TYPES[name].as_datatype_enum)
            for name, values in inputs.items()
        },
    )


def to_columns(tensors: Any) -> Columns:
    """The `inputs` of a request, or the `outputs` of a response."""
    return {name: tf.make_ndarray(tensor) for name, tensor in tensors.items()}


def describe_signatures(names: Iterable[str]) -> dict[str, SignatureDef]:
    """For an engine that has no SavedModel to read them from."""

    def tensors(keys: Iterable[str]) -> dict[str, TensorInfo]:
        return {key: TensorInfo(dtype=TENSOR_TYPES[key].as_datatype_enum) for key in keys}

    return {
        name: SignatureDef(
            inputs=tensors(SIGNATURES[name][0]), outputs=tensors(SIGNATURES[name][1])
        )
        for name in names
    }
