"""Trainer: TFX's own component, around the library's training function."""

from pathlib import Path

from tfx.components import Trainer
from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.proto.trainer_pb2 import EvalArgs, TrainArgs
from tfx.types import BaseChannel

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import Config, TrainSettings
from keras_transformer.training.train import train
from keras_transformer.workdir import Workdir

# A `run_fn` cannot set an artifact's properties, so its summary is a file in the ModelRun.
SUMMARY_FILE = "summary.txt"


def make_trainer(
    tokens: BaseChannel, config: Config, workdir: Workdir, cache_key: str, resume: bool
) -> Trainer:
    return Trainer(
        examples=tokens,
        run_fn=f"{__name__}.run_fn",  # `module_file` would build and install a wheel on every run.
        train_args=TrainArgs(splits=["train"]),
        eval_args=EvalArgs(splits=["validation"]),
        custom_config={
            "model": config.model.model_dump(),
            "train": config.train.model_dump(),
            "workdir": str(workdir.root),
            "cache_key": cache_key,
            "resume": resume,
        },
    )


def run_fn(args: FnArgs) -> None:
    tokens = Path(args.train_files[0]).parent.parent  # From <artifact>/Split-train/*.
    result = train(
        tokens,
        Architecture(**args.custom_config["model"]),
        TrainSettings(**args.custom_config["train"]),
        Workdir(Path(args.custom_config["workdir"])),
        Path(args.serving_model_dir),
        args.custom_config["resume"],
    )
    Path(args.model_run_dir, SUMMARY_FILE).write_text(str(result))
