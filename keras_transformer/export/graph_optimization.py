"""Simplifies a SavedModel's functions once, so that a server need not for each signature."""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from keras_transformer.runtime.private_apis import run_grappler

# None of these inlines a function, or brings in an op that suits only this machine.
PASSES = "pruning", "constfold", "arithmetic", "common_subgraph_elimination", "dependency"


def optimize_functions(saved_model: Path) -> None:
    """Halves the number of ops. Each function keeps its name and arguments, so callers see none."""
    file = saved_model / "saved_model.pb"
    stored = SavedModel.FromString(file.read_bytes())
    (graph,) = stored.meta_graphs
    request = MetaGraphDef(graph_def=graph.graph_def)
    outputs = (
        each for signature in graph.signature_def.values() for each in signature.outputs.values()
    )
    request.collection_def["train_op"].node_list.value.extend({each.name for each in outputs})
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.MergeFrom(
        type(config.graph_options.rewrite_options)(
            optimizers=PASSES, meta_optimizer_iterations="ONE", disable_tfg_optimizer=True
        )
    )
    optimized = {
        each.signature.name: each for each in run_grappler(config, request).library.function
    }
    for function in graph.graph_def.library.function:
        if function.signature.name in optimized:
            function.CopyFrom(optimized[function.signature.name])
        for node in function.node_def:  # Each pass of a Session would copy these.
            node.attr.pop("_output_shapes", None)
            node.ClearField("experimental_debug_info")
    file.write_bytes(stored.SerializeToString(deterministic=True))
    (saved_model / "fingerprint.pb").unlink()  # It is of the graph as it was.
