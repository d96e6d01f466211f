"""A SavedModel in this process, in a `Session`, which is how TF Serving runs it."""

import math
from pathlib import Path

import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the SentencePiece ops)
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from serving.engine import Engine
from serving.errors import ServingError, first_line
from serving.manifest import read_manifest
from serving.signature import DEFAULT_SIGNATURE, Columns

THREADS = 2  # How many calls can run side by side.
# A `Session` optimizes the graph anew for each signature. These passes take a third of the time of
# the default ones, and the result runs as fast. deploy/session.config has them for TF Serving.
SESSION_CONFIG = """
graph_options {
  rewrite_options {
    optimizers: ["pruning", "function", "arithmetic", "dependency"]
    meta_optimizer_iterations: ONE
  }
}
"""
_DAMAGE = OSError, ValueError, LookupError, RuntimeError, DecodeError, tf.errors.OpError


class SavedModelEngine(Engine):
    def __init__(self, path: Path) -> None:
        read_manifest(path)  # Refuses a format from a later release.
        # A step's ops are too small to hand between threads. Large ones still use every core.
        pools = [{"num_threads": 1}] * THREADS
        config = tf.compat.v1.ConfigProto(session_inter_op_thread_pool=pools)
        text_format.Merge(SESSION_CONFIG, config)
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            with self._session.graph.as_default():
                loader = tf.compat.v1.saved_model.loader
                graph = loader.load(self._session, [tf.saved_model.SERVING], str(path))
        except _DAMAGE as error:
            cause = first_line(error)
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
        tensors = self.signatures[signature]
        milliseconds = 0 if timeout == math.inf else max(round(timeout * 1000), 1)
        try:
            outputs: Columns = self._session.run(
                {name: tensor.name for name, tensor in tensors.outputs.items()},
                {tensor.name: inputs[name] for name, tensor in tensors.inputs.items()},
                tf.compat.v1.RunOptions(timeout_in_ms=milliseconds, inter_op_thread_pool=thread),
            )
        except tf.errors.DeadlineExceededError:
            raise TimeoutError(f"The batch took more than {timeout:g} s.") from None
        return outputs

    def close(self) -> None:
        self._session.close()
