"""From token ids to a trained model."""

from pathlib import Path

from pydantic import BaseModel

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import AugmentSettings, Config, DecodeSettings, TrainSettings
from keras_transformer.data.mixing import limit_back_translated
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.stages.export import ExportPlan
from keras_transformer.storage.workdir import Workdir
from keras_transformer.tasks import TASKS
from keras_transformer.training.train import TrainingResult, train

_NOT_FOR_VALIDATION = {"beam_size", "length_penalty", "glossary"}


class TrainingPlan(BaseModel):
    """The part of a config that training depends on. The Trainer takes it as JSON."""

    task: str
    model: Architecture
    train: TrainSettings
    augment: AugmentSettings
    metric_choice: MetricChoice
    corpus_weights: dict[str, float]
    back_translates: bool
    decode: DecodeSettings  # For validation, which is greedy and has no glossary.

    @classmethod
    def of(cls, config: Config) -> "TrainingPlan":
        return cls(
            task=config.task,
            model=config.model,
            train=config.train,
            augment=config.augment,
            metric_choice=MetricChoice.of(config.gate, config.data),
            corpus_weights=config.corpus_weights,
            back_translates="back_translation" in config.synthetic,
            decode=DecodeSettings(
                **ExportPlan.of(config).decode.model_dump(exclude=_NOT_FOR_VALIDATION)
            ),
        )


def train_model(
    tokens: Path,
    plan: TrainingPlan,
    base: Path | None,
    workdir: Workdir,
    resume: bool,
    output: Path,
) -> TrainingResult | None:
    """Of several machines, only the chief has a result."""
    weights = plan.corpus_weights
    return train(
        tokens,
        plan.model,
        plan.train,
        workdir,
        output,
        resume,
        TASKS[plan.task],
        plan.metric_choice,
        base,
        limit_back_translated(tokens, weights) if plan.back_translates else weights,
        plan.augment,
        plan.decode,
    )
