"""The one place where the loss meets `tf.distribute`. Other backends see the whole batch."""

import keras

from keras_transformer.tensors import Tensor


def sum_over_replicas(value: Tensor) -> Tensor:
    if keras.backend.backend() != "tensorflow":
        return value
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    if context is None or context.num_replicas_in_sync == 1:
        return value
    return context.all_reduce(tf.distribute.ReduceOp.SUM, value)
