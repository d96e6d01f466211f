"""Predict requests and responses as TF Serving writes them in JSON."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from keras_transformer.inference.signature_tensors import to_columns, to_proto
from serving.embedded.scheduler import RequestError

BY_ROW, BY_COLUMN = "instances", "inputs"


def parse_body(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise RequestError(f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(fields, dict) or (BY_ROW in fields) == (BY_COLUMN in fields):
        raise RequestError(f"The body must be an object with either {BY_ROW!r} or {BY_COLUMN!r}.")
    name = fields.setdefault("signature_name", "")
    if not (isinstance(name, str) and name.isprintable()):
        raise RequestError("signature_name must be a name.")
    return fields


def read_inputs(fields: dict[str, Any], signature: SignatureDef) -> dict[str, TensorProto]:
    names = sorted(signature.inputs)
    if BY_ROW in fields:
        if not (fields[BY_ROW] and isinstance(fields[BY_ROW], list)):
            raise RequestError(f"{BY_ROW!r} must be a list that is not empty.")
        rows = [_named(row, names) for row in fields[BY_ROW]]
        columns = {name: [row[name] for row in rows] for name in names}
    else:
        columns = _named(fields[BY_COLUMN], names)
    return {name: _tensor(name, columns[name], signature.inputs[name].dtype) for name in names}


def write_outputs(fields: dict[str, Any], outputs: Mapping[str, TensorProto]) -> str:
    columns = {name: values.tolist() for name, values in to_columns(outputs).items()}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    answer = {"predictions": rows} if BY_ROW in fields else {"outputs": columns}
    return json.dumps(answer, ensure_ascii=False, default=bytes.decode)


def _named(value: Any, names: list[str]) -> dict[str, Any]:
    """Maps input names to values. A signature's only input may be given without its name."""
    named = value if isinstance(value, dict) and not _is_base64(value) else {names[0]: value}
    if sorted(named) != names:
        raise RequestError(f"The inputs must be named {names}.")
    return named


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["b64"]


def _tensor(name: str, values: Any, dtype: int) -> TensorProto:
    kind = tf.as_dtype(dtype)
    try:
        if not isinstance(values, list):
            raise TypeError
        return to_proto([_value(value, kind) for value in values], dtype)
    except (TypeError, ValueError, OverflowError):
        raise RequestError(f"The input {name!r} must be a list of {kind.name}.") from None


def _value(value: Any, kind: tf.DType) -> bytes | float:
    if kind == tf.string and _is_base64(value):
        return base64.b64decode(value["b64"], validate=True)
    if kind == tf.string:
        return str.encode(value, errors="surrogatepass")
    if type(value) is int or (type(value) is float and kind.is_floating):
        return float(value) if kind.is_floating else value
    raise TypeError
