"""Trainer: TFX's own component, around the library's training function."""

import json
from pathlib import Path

from tfx.components import Trainer
from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.proto.trainer_pb2 import EvalArgs, TrainArgs
from tfx.types import BaseChannel

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import AugmentSettings, Config, TrainSettings
from keras_transformer.data.mixing import limit_back_translated
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.storage.workdir import Workdir
from keras_transformer.tasks import TASKS
from keras_transformer.training.train import TrainingResult, train

# A `run_fn` cannot set an artifact's properties, so its result is a file in the ModelRun.
_RESULT_FILE = "result.json"


def make_trainer(
    tokens: BaseChannel,
    base_model: BaseChannel | None,
    config: Config,
    workdir: Workdir,
    cache_key: str,
    resume: bool,
) -> Trainer:
    return Trainer(
        examples=tokens,
        base_model=base_model,
        run_fn=f"{__name__}.run_fn",  # `module_file` would build and install a wheel on every run.
        train_args=TrainArgs(splits=["train"]),
        eval_args=EvalArgs(splits=["validation"]),
        custom_config={
            "task": config.task,
            "model": config.model.model_dump(),
            "train": config.train.model_dump(),
            "augment": config.augment.model_dump(),
            "metric_choice": MetricChoice.of(config.gate, config.data),
            "corpus_weights": config.corpus_weights,
            "back_translates": "back_translation" in config.synthetic,
            "workdir": str(workdir.root),
            "cache_key": cache_key,
            "resume": resume,
        },
    )


def run_fn(args: FnArgs) -> None:
    tokens = Path(args.train_files[0]).parent.parent  # From <artifact>/Split-train/*.
    weights = args.custom_config["corpus_weights"]
    if args.custom_config.get("back_translates"):
        weights = limit_back_translated(tokens, weights)
    result = train(
        tokens,
        Architecture(**args.custom_config["model"]),
        TrainSettings(**args.custom_config["train"]),
        Workdir(Path(args.custom_config["workdir"])),
        Path(args.serving_model_dir),
        args.custom_config["resume"],
        TASKS[args.custom_config["task"]],
        MetricChoice(*args.custom_config["metric_choice"]),
        Path(args.base_model) if args.base_model else None,
        weights,
        AugmentSettings(**args.custom_config["augment"]),
    )
    assert result is not None  # Only the chief runs the pipeline.
    Path(args.model_run_dir, _RESULT_FILE).write_text(json.dumps(result._asdict()))


def read_result(model_run: Path) -> TrainingResult:
    return TrainingResult(**json.loads((model_run / _RESULT_FILE).read_bytes()))
