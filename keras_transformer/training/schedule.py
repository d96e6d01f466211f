"""Section 5.3: the learning rate."""

from typing import Any

import keras
from keras import ops

from keras_transformer.runtime.tensors import Tensor


@keras.saving.register_keras_serializable("keras_transformer")
class WarmupSchedule(keras.optimizers.schedules.LearningRateSchedule):
    """Equation 3: d_model^-0.5 · min(step^-0.5, step · warmup_steps^-1.5).

    Args:
        d_model: The model's width.
        warmup_steps: Steps until the rate peaks.
        peak_rate: The rate then. By default the paper's, (d_model · warmup_steps)^-0.5.
    """

    def __init__(
        self, d_model: int, warmup_steps: int = 4000, peak_rate: float | None = None
    ) -> None:
        self.d_model = d_model
        self.warmup_steps = warmup_steps
        self.peak_rate = peak_rate

    def __call__(self, step: int | Tensor) -> Tensor:
        peak_rate = self.peak_rate or (self.d_model * self.warmup_steps) ** -0.5
        # The optimizer's first step is 0, where the equation is undefined.
        warmed_up = (ops.cast(step, "float32") + 1) / self.warmup_steps
        return peak_rate * ops.minimum(ops.rsqrt(warmed_up), warmed_up)

    def get_config(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("d_model", "warmup_steps", "peak_rate")}


class Cooldown(keras.optimizers.schedules.LearningRateSchedule):
    """`schedule`, times a factor that falls linearly from 1 to 0 over a run's last `share`."""

    def __init__(self, schedule: WarmupSchedule, share: float, max_steps: int) -> None:
        self.schedule = schedule
        self.steps = share * max_steps
        self.max_steps = max_steps

    def __call__(self, step: int | Tensor) -> Tensor:
        left = self.max_steps - ops.cast(step, "float32")
        return self.schedule(step) * ops.minimum(left / self.steps, 1.0)
