"""Section 5.3: the optimizer that a config describes."""

import keras

from keras_transformer.config.settings import TrainSettings
from keras_transformer.model import Transformer
from keras_transformer.training.adam import FusedAdam
from keras_transformer.training.muon import Muon
from keras_transformer.training.schedule import Cooldown, WarmupSchedule


def make_optimizer(model: Transformer, settings: TrainSettings) -> keras.Optimizer:
    """Call it in the scope that the model was made in."""
    schedule = WarmupSchedule(model.config.d_model, settings.warmup_steps, settings.learning_rate)
    if settings.cooldown:
        schedule = Cooldown(schedule, settings.cooldown, settings.max_steps)
    adam = {
        "learning_rate": schedule,
        "beta_1": settings.adam_beta_1,
        "beta_2": settings.adam_beta_2,
        "epsilon": settings.adam_epsilon,
        "weight_decay": settings.weight_decay or None,
    }
    matrices = [weight for weight in model.weights if weight.name == "kernel"]
    optimizer = Muon(matrices, **adam) if settings.optimizer == "muon" else FusedAdam(**adam)
    optimizer.exclude_from_weight_decay([w for w in model.weights if w.name != "kernel"])
    if model.compute_dtype == "float16":  # Its small gradients would round to zero.
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(model.trainable_weights)
    return optimizer
