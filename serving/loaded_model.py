"""A SavedModel in this process, in a `Session`, which is how TF Serving runs it."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the SentencePiece ops)
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from serving.errors import ServingError
from serving.manifest import read_manifest
from serving.signature import DEFAULT_SIGNATURE, Columns, Signatures
from serving.tensors import to_columns
from serving.warmup import require_answer
from serving.work import (
    BEAM_INPUTS,
    MAX_BATCH_WORK,
    MAX_ROW_WORK,
    as_rows,
    row_work,
    split_by_work,
    work_errors,
)

THREADS = 2  # How many calls can run side by side.
_DAMAGE = OSError, ValueError, LookupError, RuntimeError, DecodeError, tf.errors.OpError


class LoadedModel(Signatures):
    def __init__(self, path: Path) -> None:
        # Reading it also refuses a format from a later release.
        self._decode = read_manifest(path).get("decode", {})
        self.signatures_used: set[str] = set()
        # A step's ops are too small to hand between threads. Large ones still use every core.
        threads = tf.compat.v1.ConfigProto(
            session_inter_op_thread_pool=[{"num_threads": 1}] * THREADS
        )
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=threads)
        try:
            with self._session.graph.as_default():
                loader = tf.compat.v1.saved_model.loader
                graph = loader.load(self._session, [tf.saved_model.SERVING], str(path))
        except _DAMAGE as error:
            cause = _first_line(error)
            raise ServingError(f"{path} does not load as a SavedModel: {cause}") from None
        # Copies, since a part of a message keeps the whole graph in memory.
        self.signatures = {
            name: SignatureDef.FromString(signature.SerializeToString())
            for name, signature in graph.signature_def.items()
        }
        if "translation" not in self.signatures.get(DEFAULT_SIGNATURE, SignatureDef()).outputs:
            raise ServingError(f"{path} is a SavedModel, but not one of a translator.")

    def run(
        self, signature: str, inputs: Columns, timeout: float = math.inf, thread: int = 0
    ) -> Columns:
        """After `timeout` seconds it stops, with TensorFlow's `DeadlineExceededError`."""
        if signature not in self.signatures:
            raise ServingError(f"This model has no signature {signature!r}.")
        self.signatures_used.add(signature)
        tensors = self.signatures[signature]
        milliseconds = 0 if timeout == math.inf else max(round(timeout * 1000), 1)
        outputs: Columns = self._session.run(
            {name: tensor.name for name, tensor in tensors.outputs.items()},
            {tensor.name: inputs[name] for name, tensor in tensors.inputs.items()},
            tf.compat.v1.RunOptions(timeout_in_ms=milliseconds, inter_op_thread_pool=thread),
        )
        return outputs

    def work_errors(self, inputs: Columns) -> NDArray[np.object_]:
        """What the graph would say of each row's work, without running it."""
        text = np.asarray(inputs["text"], object)
        if sum(map(row_work, as_rows(inputs))) <= MAX_ROW_WORK:  # As is usual. Ops would be slow.
            return np.full(len(text), b"", object)
        own_beam = self._decode.get("beam_size", 1)
        max_bytes = self._decode.get("max_input_bytes", MAX_ROW_WORK)
        ones = np.ones(len(text), np.int32)
        beam_sizes = next((inputs[name] for name in BEAM_INPUTS if name in inputs), ones)
        # The graph refuses a row over `max_input_bytes` for that, and counts no work for it.
        readable = [row if len(row) <= max_bytes else b"" for row in text]
        return np.asarray(work_errors(readable, beam_sizes, own_beam, max_bytes).numpy())

    def warm_up(self, requests: Iterable[PredictRequest]) -> None:
        for request in requests:
            try:
                outputs = self.run(request.model_spec.signature_name, to_columns(request.inputs))
            except _DAMAGE as error:
                raise ServingError(f"a warm-up request fails: {_first_line(error)}") from None
            require_answer(request, outputs)

    def close(self) -> None:
        """Also stops what is running."""
        self._session.close()

    def _predict(self, signature: str, inputs: Columns) -> list[Columns]:
        return [self.run(signature, part) for part in split_by_work(inputs, MAX_BATCH_WORK)]


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
