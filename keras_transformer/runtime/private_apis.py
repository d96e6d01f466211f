"""Every use of a private API of Keras, TensorFlow or keras-nlp, each with the reason for it.

tests/keras_transformer/runtime/test_private_apis.py shows which of them an upgrade has broken.
TensorFlow is imported inside the functions, because the model also runs on JAX.
"""

import hashlib
from typing import Any

import keras

from keras_transformer.runtime.tensors import Tensor

INT8_PRODUCT_OP = "_MklQuantizedMatMulWithBiasAndDequantize"


class ModelWithSampleBatch(keras.Model):
    """A model that gives Keras a sample batch to build the loss and metrics from.

    Under `tf.distribute`, Keras would take the mean of the replicas' first batches. That turns ids
    into floats, and fails if the replicas got different numbers of rows.
    """

    def sample_batch(self) -> Any:
        """A batch to build from, or None if there is nothing left to build."""

    def _maybe_symbolic_build(self, iterator: object = None, data_batch: object = None) -> None:
        if (batch := self.sample_batch()) is not None:
            super()._maybe_symbolic_build(data_batch=batch)


class AdamWithStepRate(keras.optimizers.Adam):
    """Adam with a hook that runs once per step. Keras's `update_step` runs once per weight."""

    def step_rate(self, learning_rate: Tensor) -> Tensor:
        """The rate that `update_step` gets for all weights in this step."""
        return learning_rate

    def _backend_update_step(
        self, grads: list[Tensor], variables: list[keras.Variable], learning_rate: Tensor
    ) -> None:
        super()._backend_update_step(grads, variables, self.step_rate(learning_rate))


def adam_moments(adam: keras.Optimizer, weight: Any) -> tuple[keras.Variable, keras.Variable]:
    """The first and second moments of a weight, which Keras lists only by position."""
    index = adam._get_variable_index(weight)
    return adam._momentums[index], adam._velocities[index]


def weight_key(optimizer: keras.Optimizer, weight: Any) -> object:
    """A key that is equal for a weight and its per-replica copies, which `update_step` gets."""
    return optimizer._var_key(weight)


def stop_summing_gradients(optimizer: keras.Optimizer) -> None:
    """For a step that sums gradients over replicas itself. Keras would sum them a second time."""
    optimizer._all_reduce_sum_gradients = list


def is_tracing_for_xla() -> bool:
    """Whether XLA will compile the graph that is being traced. `fit` does not tell a loss."""
    import tensorflow as tf

    return tf.__internal__.get_enclosing_xla_context() is not None


def onednn_int8_product(rows: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """uint8 `rows` times an int8 `matrix`, plus `bias`, in float32. It works only in a graph.

    oneDNN's pass rewrites the public op to this one, but lets it keep its packed weights only if
    they are a `Const`, which a Session copies several times for each signature.
    """
    import tensorflow as tf

    value = tf.compat.v1.AttrValue
    types = {"T1": tf.quint8, "T2": tf.qint8, "Tbias": tf.float32, "Toutput": tf.float32}
    attributes = {name: value(type=each.as_datatype_enum) for name, each in types.items()} | {
        "input_quant_mode": value(s=b"SCALED"),
        "is_weight_const": value(b=True),
        "_kernel": value(s=b"QuantizedMklOp"),
    }
    factors = tf.bitcast(rows, tf.quint8), tf.bitcast(matrix, tf.qint8), tf.convert_to_tensor(bias)
    # Of the rows, the matrix and the result. With these, the op scales nothing.
    ranges = map(tf.constant, (0.0, 255.0, -127.0, 127.0, 0.0, 1.0))
    op = tf.compat.v1.get_default_graph().create_op(
        INT8_PRODUCT_OP, [*factors, *ranges], attrs=attributes, name="Int8Product"
    )
    op.outputs[0].set_shape([rows.shape[0], matrix.shape[1]])
    return op.outputs[0]


def run_grappler(config: Any, meta_graph: Any) -> Any:
    """The optimized `GraphDef`. In public, Grappler runs only inside a Session or a function."""
    from tensorflow.python.grappler import tf_optimizer

    return tf_optimizer.OptimizeGraph(config, meta_graph)


def sentencepiece_layer(proto: bytes) -> keras.layers.Layer:
    """keras-nlp's SentencePiece layer, with a model that outlives `keras.utils.set_random_seed`.

    Seeding clears TensorFlow's kernel cache, which destroys any resource that has no shared name.
    """
    import keras_nlp
    import tensorflow as tf
    from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer

    class NamedModel(tf.saved_model.experimental.TrackableResource):
        def _create_resource(self) -> Tensor:
            name = f"sentencepiece_{hashlib.sha256(proto).hexdigest()}"
            return gen_sentencepiece_tokenizer.sentencepiece_op(model=proto, shared_name=name)

    layer, model = keras_nlp.tokenizers.SentencePieceTokenizer(proto), NamedModel(device="CPU")
    _ = model.resource_handle  # Created now, and not inside the first graph that uses it.
    layer._sentence_piece._model_resource = model
    return layer


def tokenize_with_offsets(layer: keras.layers.Layer, text: Tensor) -> list[Tensor]:
    """A text's tokens, and the bytes at which they start and end, which keras-nlp's layer hides."""
    return [each.values for each in layer._sentence_piece.tokenize_with_offsets(text[None])]
