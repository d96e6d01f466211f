"""Adam as one TensorFlow kernel for each weight."""

import keras
import tensorflow as tf


class FusedAdam(keras.optimizers.Adam):
    """The update of Keras's Adam, which takes twenty ops and ten passes over each weight."""

    def _backend_update_step(
        self, grads: list[tf.Tensor], variables: list[keras.Variable], learning_rate: tf.Tensor
    ) -> None:
        """Corrects for the moments' bias once, in the rate, and not again for each weight."""
        step = tf.cast(self.iterations + 1, tf.float32)
        corrected = learning_rate * tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        super()._backend_update_step(grads, variables, corrected)

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        index = self._get_variable_index(variable)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=0.0,
            beta2_power=0.0,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )
