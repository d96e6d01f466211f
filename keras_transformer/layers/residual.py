"""Sections 3.1 and 5.4: the residual connection around a sub-layer, with dropout and the norm."""

from collections.abc import Callable
from typing import Any, get_args

import keras
from keras import ops

from keras_transformer.config.architecture import Norm, NormType
from keras_transformer.errors import require_choice
from keras_transformer.runtime.tensors import Shape, Tensor

_INT16_VALUES = 2**16

EPSILON = 1e-5
RMS_EPSILON = 1e-6  # T5's.


@keras.saving.register_keras_serializable("keras_transformer")
class Dropout(keras.layers.Layer):
    """Dropout from 16 random bits per unit, not 32: on a CPU, drawing bits is most of its cost."""

    supports_masking = True

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        if rate:
            self.seeds = keras.random.SeedGenerator()

    def build(self, x_shape: Shape) -> None:
        """No weights. `summary` calls `compute_output_shape` with the argument names of this."""

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        if not (training and self.rate):
            return x
        *leading, width = ops.shape(x)
        words = keras.random.randint(
            (*leading, (width + 1) // 2), -(2**31), 2**31 - 1, seed=self.seeds
        )
        draws = ops.view(words, "int16")[..., :width]
        dropped = int(self.rate * _INT16_VALUES)
        kept = ops.cast(draws >= dropped - _INT16_VALUES // 2, x.dtype)
        return x * (kept * (_INT16_VALUES / (_INT16_VALUES - dropped)))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate}


def _mean(x: Tensor) -> Tensor:
    return ops.mean(x, axis=-1, keepdims=True)


def _inverse_rms(x: Tensor, epsilon: float) -> Tensor:
    """Without `rsqrt` or `1 / x`, whose last bit depends on the batch. int8 would amplify that."""
    width = x.shape[-1]
    return ops.sqrt(width / (ops.sum(x * x, axis=-1, keepdims=True) + width * epsilon))


def _standardize(x: Tensor) -> tuple[Tensor, Tensor]:
    """(x - mean) / deviation, and 1 / deviation."""
    centred = x - _mean(x)
    scale = _inverse_rms(centred, EPSILON)
    return centred * scale, scale


@ops.custom_gradient
def _standardize_with_gradient(x: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
    """The closed-form gradient makes half as many passes over x as autodiff's."""
    y, scale = _standardize(x)

    def gradient(upstream: Tensor) -> Tensor:
        return scale * (upstream - _mean(upstream) - y * _mean(upstream * y))

    return y, gradient


@keras.saving.register_keras_serializable("keras_transformer")
class LayerNorm(keras.layers.Layer):
    """gamma · (x - mean) / deviation + beta, over the last axis. The statistics are float32."""

    supports_masking = True

    def build(self, x_shape: Shape) -> None:
        self.gamma = self.add_weight((x_shape[-1],), "ones", name="gamma")
        self.beta = self.add_weight((x_shape[-1],), "zeros", name="beta")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        x32 = ops.cast(x, "float32")
        y = _standardize_with_gradient(x32) if training else _standardize(x32)[0]
        return ops.cast(y, x.dtype) * self.gamma + self.beta

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape


@keras.saving.register_keras_serializable("keras_transformer")
class RMSNorm(keras.layers.Layer):
    """gamma · x / (the root mean square of x), over the last axis (Zhang and Sennrich, 2019)."""

    supports_masking = True

    def build(self, x_shape: Shape) -> None:
        self.gamma = self.add_weight((x_shape[-1],), "ones", name="gamma")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        x32 = ops.cast(x, "float32")
        return ops.cast(x32 * _inverse_rms(x32, RMS_EPSILON), x.dtype) * self.gamma

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape


NORMS: dict[str, Any] = {"layer": LayerNorm, "rms": RMSNorm}


@keras.saving.register_keras_serializable("keras_transformer")
class Residual(keras.layers.Layer):
    """Runs a sub-layer inside a residual connection.

    Args:
        dropout: The rate on the sub-layer's output.
        norm: `"post"` is the paper's LayerNorm(x + Dropout(Sublayer(x))), and `"pre"` is
            x + Dropout(Sublayer(LayerNorm(x))).
        norm_type: `"layer"` or `"rms"`.
    """

    supports_masking = True

    def __init__(
        self,
        dropout: float = 0.1,
        norm: Norm = "post",
        norm_type: NormType = "layer",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_choice("norm", norm, get_args(Norm))
        require_choice("norm_type", norm_type, NORMS)
        self.norm_position, self.norm_type = norm, norm_type
        self.dropout = Dropout(dropout, dtype=self.dtype_policy)
        self.norm = NORMS[norm_type](dtype=self.dtype_policy)

    def build(self, x_shape: Shape) -> None:
        self.norm.build(x_shape)

    def call(
        self, x: Tensor, sublayer: Callable[[Tensor], Tensor], training: bool = False
    ) -> Tensor:
        """`sublayer` must be passed by keyword, as Keras takes only tensors by position."""
        x = x + self.dropout(sublayer(self.sublayer_input(x, training)), training=training)
        return self.norm(x, training=training) if self.norm_position == "post" else x

    def sublayer_input(self, x: Tensor, training: bool = False) -> Tensor:
        return self.norm(x, training=training) if self.norm_position == "pre" else x

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        norm = {"norm": self.norm_position, "norm_type": self.norm_type}
        return {**super().get_config(), "dropout": self.dropout.rate, **norm}


@keras.saving.register_keras_serializable("keras_transformer")
class AddAndNorm(Residual):
    """LayerNorm(x + Dropout(Sublayer(x))), for a sub-layer that has already run.

    Args:
        dropout: The rate on the sub-layer's output.
    """

    def __init__(self, dropout: float = 0.1, **kwargs: Any) -> None:
        super().__init__(dropout, "post", **kwargs)

    def call(self, x: Tensor, sublayer_output: Tensor, training: bool = False) -> Tensor:
        """Adds the two, and normalizes.

        Args:
            x: What the sub-layer read, [batch, length, d_model].
            sublayer_output: What it gave, in the same shape.
            training: Whether dropout acts.
        """
        return super().call(x, lambda _: sublayer_output, training)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return {key: config[key] for key in config if key not in ("norm", "norm_type")}
