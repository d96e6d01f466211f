"""Arrays as the `TensorProto`s of TF Serving's protocol."""

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from serving.signature import Columns

VALUE_FIELDS = {
    tf.string.as_datatype_enum: "string_val",
    tf.float32.as_datatype_enum: "float_val",
    tf.int32.as_datatype_enum: "int_val",
    tf.int64.as_datatype_enum: "int64_val",
}
INPUT_TYPES = {
    "text": tf.string,
    "translation": tf.string,
    "beam_size": tf.int32,
    "n": tf.int32,
    "seed": tf.int64,
    "temperature": tf.float32,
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
            name: to_proto(values, INPUT_TYPES[name].as_datatype_enum)
            for name, values in inputs.items()
        },
    )


def to_columns(tensors: Any) -> Columns:
    """The `inputs` of a request, or the `outputs` of a response."""
    return {name: tf.make_ndarray(tensor) for name, tensor in tensors.items()}
