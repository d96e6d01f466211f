"""Trainer: TFX's own component, around the library's training function."""

import json
from pathlib import Path

from tfx.components import Trainer
from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.proto.trainer_pb2 import EvalArgs, TrainArgs
from tfx.types import BaseChannel

from keras_transformer.config.settings import Config
from keras_transformer.stages.train import TrainingPlan, train_model
from keras_transformer.storage.files import absolute
from keras_transformer.storage.mirror import local_path, location_of
from keras_transformer.storage.workdir import Workdir
from keras_transformer.training.train import TrainingResult

# A `run_fn` cannot set an artifact's properties, so its result is a file in the ModelRun.
_RESULT_FILE = "result.json"


def make_trainer(
    tokens: BaseChannel,
    config: Config,
    workdir: str | Path,
    base_model: BaseChannel | None = None,
    cache_key: str = "",
    resume: bool = True,
) -> Trainer:
    """`workdir`, which may be an address, gets the checkpoints and TensorBoard's logs."""
    return Trainer(
        examples=tokens,
        base_model=base_model,
        run_fn=f"{__name__}.run_fn",  # `module_file` would build and install a wheel on every run.
        train_args=TrainArgs(splits=["train"]),
        eval_args=EvalArgs(splits=["validation"]),
        custom_config={
            "plan": TrainingPlan.of(config).model_dump_json(),
            "workdir": absolute(location_of(workdir)),
            "cache_key": cache_key,
            "resume": resume,
        },
    )


def run_fn(args: FnArgs) -> None:
    tokens = Path(args.train_files[0]).parent.parent  # From <artifact>/Split-train/*.
    plan = TrainingPlan.model_validate_json(args.custom_config["plan"])
    base, workdir = (
        args.base_model and Path(args.base_model),
        local_path(args.custom_config["workdir"]),
    )
    resume, output = args.custom_config["resume"], Path(args.serving_model_dir)
    result = train_model(tokens, plan, base or None, Workdir(workdir), resume, output)
    assert result is not None  # Only the chief runs the pipeline.
    Path(args.model_run_dir, _RESULT_FILE).write_text(json.dumps(result._asdict()))


def read_result(model_run: Path) -> TrainingResult:
    return TrainingResult(**json.loads((model_run / _RESULT_FILE).read_bytes()))
