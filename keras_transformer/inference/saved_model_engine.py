"""A SavedModel in this process, in a `Session`, which is how TF Serving runs it."""

import math
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the SentencePiece ops)
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError, first_line
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.signature import DEFAULT_SIGNATURE, Columns
from keras_transformer.inference.work_limits import MAX_BATCH_WORK, as_rows, concatenate, row_work
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.runtime.hardware import usable_cores
from keras_transformer.tasks import task_named

THREADS = 2  # How many calls can run side by side.
MIN_PART_ROWS = 8  # A smaller part of a batch is not worth a core of its own.
NARROW_MODEL = 128  # Up to this d_model, and in int8, ops are too small for cores to share well.
# A `Session` optimizes the graph anew for each signature. These passes take a third of the time of
# the default ones, and the result runs as fast. deploy/session.config has them for TF Serving.
SESSION_CONFIG = """
graph_options {
  rewrite_options {
    optimizers: ["pruning", "function", "arithmetic", "dependency"]
    meta_optimizer_iterations: ONE
    disable_tfg_optimizer: true
  }
}
"""
_WITHOUT_ONEDNN = (
    "it is in int8, which needs TensorFlow's oneDNN on x86-64. Start with TF_ENABLE_ONEDNN_OPTS=1, "
    "or get the model in float32 from `keras-transformer export --format savedmodel`."
)
_DAMAGE = OSError, ValueError, LookupError, RuntimeError, DecodeError, tf.errors.OpError


class SavedModelEngine(Engine):
    def __init__(self, path: Path) -> None:
        manifest = read_manifest(path)  # Refuses a format from a later release.
        self._answer_as(task_named(manifest.task), manifest.decode or DecodeSettings())
        self._cores = usable_cores()
        # A step's ops are too small to hand between threads, so each part of a call has one.
        pools = [{"num_threads": 1}] * THREADS * self._cores
        config = tf.compat.v1.ConfigProto(session_inter_op_thread_pool=pools)
        if manifest.quantization or (manifest.model and manifest.model.d_model <= NARROW_MODEL):
            config.intra_op_parallelism_threads = 1
            # Otherwise the first session's number would hold for every model of the process.
            os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "true"
        text_format.Merge(SESSION_CONFIG, config)
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            with self._session.graph.as_default():
                loader = tf.compat.v1.saved_model.loader
                graph = loader.load(self._session, [tf.saved_model.SERVING], str(path))
        except _DAMAGE as error:
            lacks_onednn = re.search("Int8NeedsOneDnn|QuantizedMatMul", str(error))
            cause = _WITHOUT_ONEDNN if lacks_onednn else first_line(error)
            raise InputError(f"{path} does not load as a SavedModel: {cause}") from None
        # Copied, since a reference into the message would keep the whole graph in memory.
        self.signatures = {
            name: SignatureDef.FromString(signature.SerializeToString())
            for name, signature in graph.signature_def.items()
        }
        if "translation" not in self.signatures.get(DEFAULT_SIGNATURE, SignatureDef()).outputs:
            raise InputError(f"{path} is a SavedModel, but not one of a translator.")

    def run(
        self, signature: str, inputs: Columns, timeout: float = math.inf, thread: int = 0
    ) -> Columns:
        """Runs a batch in parts, a core for each. That beats sharing each op among the cores."""
        rows = len(inputs["text"])
        count = min(self._cores, rows // MIN_PART_ROWS)
        # The graph must see the whole of a batch that is too much work.
        if count < 2 or sum(map(row_work, as_rows(inputs))) > MAX_BATCH_WORK:
            return self._run(signature, inputs, timeout, thread)

        def run_part(number: int) -> Columns:
            own = slice(number * rows // count, (number + 1) * rows // count)
            part = {name: column[own] for name, column in inputs.items()}
            return self._run(signature, part, timeout, number * THREADS + thread)

        with ThreadPoolExecutor(count) as cores:
            return concatenate(list(cores.map(run_part, range(count))))

    def _run(self, signature: str, inputs: Columns, timeout: float, thread: int) -> Columns:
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
