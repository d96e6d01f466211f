"""Each signature's tensors, and arrays as the `TensorProto`s of TF Serving's protocol."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef, TensorInfo
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from keras_transformer.inference.messages import DATA_TYPES, tensor_fields, write_request
from keras_transformer.inference.signature import DEFAULT_SIGNATURE, Columns

TENSOR_TYPES = {name: tf.as_dtype(number) for name, number in DATA_TYPES.items()}
_TRANSLATION_OUTPUTS = "translation", "score", "error", "warnings"
# Each signature's input names and output names.
SIGNATURES = {
    DEFAULT_SIGNATURE: (("text",), _TRANSLATION_OUTPUTS),
    "greedy": (("text",), _TRANSLATION_OUTPUTS),
    "beam": (("text", "beam_size"), _TRANSLATION_OUTPUTS),
    "n_best": (("text", "n"), _TRANSLATION_OUTPUTS),
    "sample": (("text", "seed", "temperature"), _TRANSLATION_OUTPUTS),
    "glossary": (("text", "terms"), _TRANSLATION_OUTPUTS),
    "memory": (("text", "terms", "match_source", "match_translation"), _TRANSLATION_OUTPUTS),
    "score": (("text", "translation"), ("score", "log_probability", "error")),
    "align": (
        ("text",),
        ("translation", "source_tokens", "target_tokens", "attention", "error", "warnings"),
    ),
}


def to_proto(values: Any, dtype: int) -> TensorProto:
    return TensorProto(**tensor_fields(values, dtype))


def predict_request(model_name: str, signature: str, inputs: Columns) -> PredictRequest:
    return PredictRequest.FromString(write_request(model_name, signature, inputs))


def to_columns(tensors: Any) -> Columns:
    """Converts the `inputs` of a request, or the `outputs` of a response, to NumPy."""
    return {name: tf.make_ndarray(tensor) for name, tensor in tensors.items()}


def describe_signatures(names: Iterable[str]) -> dict[str, SignatureDef]:
    """Builds `SignatureDef`s, for an engine that has no SavedModel to read them from."""

    def tensors(signature: str, keys: Iterable[str]) -> dict[str, TensorInfo]:
        return {
            key: TensorInfo(dtype=DATA_TYPES[key], tensor_shape=_shape(signature, key))
            for key in keys
        }

    return {
        name: SignatureDef(
            inputs=tensors(name, SIGNATURES[name][0]), outputs=tensors(name, SIGNATURES[name][1])
        )
        for name in names
    }


def _shape(signature: str, tensor: str) -> dict[str, Any]:
    ranks = {"source_tokens": 2, "target_tokens": 2, "attention": 3}
    if signature == "n_best":
        ranks = {"translation": 2, "score": 2}
    return {"dim": [{"size": -1}] * ranks.get(tensor, 1)}
