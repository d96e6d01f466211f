"""Which ops TF Serving 2.16 can run: TensorFlow's own, and those of tensorflow-text 2.12."""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

# Of tensorflow-text's, those for subwords, normalising and splitting.
TEXT_OPS = {
    "CaseFoldUTF8",
    "NormalizeUTF8",
    "RegexSplitWithOffsets",
    "SentenceFragments",
    "SentenceFragmentsV2",
    "SentencepieceDetokenizeOp",
    "SentencepieceIdToStringOp",
    "SentencepieceOp",
    "SentencepieceStringToIdOp",
    "SentencepieceTokenizeOp",
    "SentencepieceTokenizeWithOffsetsOp",
    "SentencepieceVocabSizeOp",
}


def unlinked_ops(model: Path) -> list[str]:
    """What the model needs and the server lacks. There is no Python there, and XLA is off."""
    found = set()
    for graph in SavedModel.FromString((model / "saved_model.pb").read_bytes()).meta_graphs:
        functions = graph.graph_def.library.function
        nodes = [*graph.graph_def.node, *(node for each in functions for node in each.node_def)]
        ops = {node.op for node in nodes} - {each.signature.name for each in functions}
        found |= {op for op in ops - TEXT_OPS if not _is_core(op)}
        if any(
            "_XlaMustCompile" in x.attr and x.attr["_XlaMustCompile"].b
            for x in (*nodes, *functions)
        ):
            found.add("jit_compile")
    return sorted(found)


def _is_core(op: str) -> bool:
    return hasattr(tf.raw_ops, op) and "PyFunc" not in op and not op.startswith("Xla")
