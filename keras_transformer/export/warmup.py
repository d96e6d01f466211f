"""The requests that a server replays before a version takes traffic.

The first call of each signature optimizes its graph, which takes seconds.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_transformer.errors import InputError, first_line
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.signature import DEFAULT_SIGNATURE, MODEL_NAME, Columns
from keras_transformer.inference.signature_tensors import SIGNATURES, predict_request, to_columns

WARMUP = Path("assets.extra/tf_serving_warmup_requests")
_TRIAL_INPUTS: Columns = {
    "terms": [b"A\tB", b""],
    "beam_size": [2, 1],
    "n": [2, 1],
    "seed": [1, 2],
    "temperature": [1.0, 1.0],
}


def trial_requests(signatures: Iterable[str], text: bytes = b"A") -> list[PredictRequest]:
    """One for each of these that is ours. They are short enough for any model, in any language."""
    inputs = {**_TRIAL_INPUTS, "text": [text, b""], "translation": [text, b""]}
    inputs |= dict.fromkeys(("match_source", "match_translation"), inputs["text"])
    return [
        predict_request(MODEL_NAME, name, {key: inputs[key] for key in SIGNATURES[name][0]})
        for name in signatures
        if name in SIGNATURES
    ]


def warmup_requests(signatures: Iterable[str]) -> list[PredictRequest]:
    """Only the default signature gets a text: each that meets one keeps a copy of int8 weights."""
    others = (name for name in signatures if name != DEFAULT_SIGNATURE)
    return trial_requests([DEFAULT_SIGNATURE]) + trial_requests(others, b"")


def write_warmup(model: Path, requests: Iterable[PredictRequest]) -> None:
    (model / WARMUP).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(model / WARMUP)) as writer:
        for request in requests:
            writer.write(PredictionLog(predict_log={"request": request}).SerializeToString())


def read_warmup(model: Path) -> list[PredictRequest]:
    """Empty for a SavedModel that has none."""
    if not (model / WARMUP).exists():
        return []
    try:
        records = tf.data.TFRecordDataset(str(model / WARMUP)).as_numpy_iterator()
        return [PredictionLog.FromString(record).predict_log.request for record in records]
    except (tf.errors.OpError, DecodeError):
        raise InputError(f"{model / WARMUP} is damaged.") from None


def warm_up(engine: Engine, requests: Iterable[PredictRequest]) -> None:
    for request in requests:
        if (name := request.model_spec.signature_name) not in engine.signatures:
            raise InputError(f"This model has no signature {name!r}.")
        try:
            outputs = engine.run(name, to_columns(request.inputs))
        except (ValueError, LookupError, RuntimeError, tf.errors.OpError) as error:
            raise InputError(f"a warm-up request fails: {first_line(error)}") from None
        require_answer(request, outputs)


def require_answer(request: PredictRequest, outputs: Columns) -> None:
    """Refuses outputs that lack a row, hold an error, or have a score that is not a number."""
    name, rows = request.model_spec.signature_name, len(request.inputs["text"].string_val)
    for output, values in outputs.items():
        if values.shape[:1] != (rows,):
            problem = f"{output} of shape {values.shape} for {rows} rows"
        elif output == "error" and any(values):
            problem = f"the error {max(values).decode()!r}"
        elif values.dtype.kind == "f" and not np.isfinite(values).all():
            problem = f"{output} that is not finite"
        else:
            continue
        raise InputError(f"the signature {name} answers its warm-up request with {problem}")
