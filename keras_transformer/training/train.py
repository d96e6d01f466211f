"""The one training function. The pipeline's Trainer and the `train` command both call it."""

import functools
import itertools
import logging
import math
from pathlib import Path
from typing import NamedTuple

import keras

from keras_transformer.config.architecture import Architecture, TransformerConfig
from keras_transformer.config.settings import TrainSettings
from keras_transformer.config.tf_config import current_worker
from keras_transformer.data import records
from keras_transformer.data.batching import POOL_SIZE
from keras_transformer.data.dataset import as_dataset, stream_from_parts
from keras_transformer.errors import InputError
from keras_transformer.evaluation.metric import Metric, MetricChoice
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.export.trained import write_trained
from keras_transformer.fingerprint import files_fingerprint, fingerprint, training_code_fingerprint
from keras_transformer.hardware import unused_gpu_warning
from keras_transformer.inference.loading import weights_fingerprint
from keras_transformer.model import Transformer
from keras_transformer.tasks import DEFAULT_TASK, Task
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.training.checkpointer import Checkpointer, deferred_signals
from keras_transformer.training.checkpoints import Checkpoints, TrainingState, is_finished
from keras_transformer.training.devices import (
    choose_precision,
    choose_xla,
    describe_devices,
    mirrored_strategy,
)
from keras_transformer.training.machines import (
    follow_chief,
    noticing_lost_machines,
    require_same_training,
)
from keras_transformer.training.optimizers import make_optimizer
from keras_transformer.training.reporter import Reporter
from keras_transformer.training.tensorboard_runs import copy_curves, open_run
from keras_transformer.training.trainer import AccumulatingTrainer
from keras_transformer.training.validation import Validator
from keras_transformer.workdir import VOCABULARY_FILE, Workdir

logger = logging.getLogger(__name__)

# Validation runs at every checkpoint, from memory. The gate scores the whole split.
MAX_VALIDATION_PAIRS = 5000


class TrainingResult(NamedTuple):
    steps: int
    resumed_from: int
    averaged_steps: list[int]
    score: float  # Greedy, on the validation split.
    perplexity: float
    parameters: int
    precision: str
    seconds: float
    name: str  # Of its folder in TensorBoard.

    def __str__(self) -> str:
        resumed = f" (from step {self.resumed_from:,})" if self.resumed_from else ""
        count = len(self.averaged_steps)
        kept = f"mean of {count} checkpoints" if count > 1 else f"step {self.averaged_steps[0]:,}"
        return (
            f"{self.steps:,} steps{resumed} in {self.precision}, "
            f"{self.parameters:,} parameters, kept {kept}"
        )


@noticing_lost_machines()
def train(
    tokens: Path,
    architecture: Architecture,
    settings: TrainSettings,
    workdir: Workdir,
    output: Path,
    resume: bool = True,
    task: Task = DEFAULT_TASK,
    metric_choice: MetricChoice = MetricChoice(),  # noqa: B008 (it is immutable)
    base_model: Path | None = None,
) -> TrainingResult | None:
    """Fits a model to a folder of token ids, and writes it with its vocabulary to `output`.

    With `resume`, it goes on from the last checkpoint that this training has, or shares with one of
    another length. `base_model` is the SavedModel to start from. Of several machines, all but the
    chief write nothing and return None.
    """
    tokenizer = Tokenizer.load(tokens / VOCABULARY_FILE)
    config = TransformerConfig(
        vocabulary_size=tokenizer.vocabulary_size,
        special_ids=tokenizer.special_ids,
        **dict(architecture),
    )
    train_parts, validation_parts = (
        _parts_with_pairs(tokens, split, settings) for split in ("train", "validation")
    )
    data = files_fingerprint([tokens / VOCABULARY_FILE, *train_parts, *validation_parts])
    precision = choose_precision(settings.precision)
    base = weights_fingerprint(base_model) if base_model else None
    pairs = list(itertools.islice(records.read_id_pairs(validation_parts), MAX_VALIDATION_PAIRS))
    references = (tokenizer.target.decode(target.tolist()) for _, target in pairs)
    metric = task.metrics(metric_choice, references)[0]
    name_of = functools.partial(_training_name, data, base, task, config, metric)
    run = name_of(settings)
    require_same_training(run)
    checkpoints = Checkpoints(workdir.checkpoints / run, settings)
    shorter_run = None
    if checkpoints.folder.exists() and not resume:
        workdir.discard(checkpoints.folder)
    elif resume and not checkpoints.folder.exists():
        shorter_run = checkpoints.branch(name_of, workdir.scratch)

    keras.utils.set_random_seed(settings.seed)
    with mirrored_strategy().scope():
        trainer = compile_trainer(Transformer(config, dtype=precision), settings)
    earlier = read_saved_model(base_model) if base_model else None
    if earlier:
        trainer.transformer.set_weights(earlier.model.get_weights())
    state = checkpoints.restore(trainer.transformer, trainer.optimizer)
    follow_chief([*trainer.transformer.trainable_weights, *trainer.optimizer.variables], state)
    resumed_from = state.step

    def fit(validator: Validator | None, *reporters: Reporter) -> None:
        logger.info("%s in %s", describe_devices(), precision, extra={"shown": True})
        if warning := unused_gpu_warning():
            logger.warning(warning, extra={"shown": True})
        with deferred_signals() as interrupted:
            checkpointer = Checkpointer(settings, state, validator, checkpoints, interrupted)
            _fit(trainer, train_parts, tokenizer, state, [checkpointer, *reporters])

    if not current_worker().is_chief:
        if not is_finished(state, settings):
            fit(None)
        return None

    # What is scored and saved is a copy in float32, on one device.
    model = Transformer(config, dtype="float32")
    validator = Validator(model, tokenizer, pairs, settings, task, metric)
    board = open_run(workdir.tensorboard, run, config, settings, resumed=resumed_from > 0)
    if shorter_run:
        copy_curves(workdir.tensorboard, shorter_run, board, until=resumed_from)
    if not is_finished(state, settings):
        fit(validator, Reporter(board, state.step, settings.max_steps, validator))
    kept = _load_final_weights(validator, checkpoints, state)

    pool = itertools.islice(records.read_id_pairs(train_parts), POOL_SIZE)
    inherited = earlier.decode.max_sentence_tokens if earlier else None
    write_trained(model, tokenizer, max(inherited or 0, *(len(s) for s, _ in pool)), output)
    figures = model.count_params(), precision, state.seconds
    return TrainingResult(state.step, resumed_from, *kept, *figures, board.name)


def compile_trainer(model: Transformer, settings: TrainSettings) -> AccumulatingTrainer:
    """Call it in the scope that the model was made in."""
    trainer = AccumulatingTrainer(model, settings)
    trainer.compile(make_optimizer(model, settings))
    return trainer


def _training_name(
    data: str,
    base_weights: str | None,
    task: Task,
    config: TransformerConfig,
    metric: Metric,
    settings: TrainSettings,
) -> str:
    """A hash of all that a training's checkpoints depend on. It names their folder."""
    train = {key: value for key, value in settings.identity().items() if key != "init_from"}
    # Loss scaling adds to the optimizer's state, and XLA changes the batches.
    hardware = choose_precision(settings.precision) == "mixed_float16", choose_xla(settings.xla)
    parts = [data, base_weights, (task.name, config.identity(), train), hardware]
    parts.append(training_code_fingerprint())
    # Another metric keeps other checkpoints, and may stop elsewhere.
    if metric.identity != task.metrics(MetricChoice())[0].identity:
        parts.append(metric.identity)
    return fingerprint(*parts)[:12]


def _parts_with_pairs(tokens: Path, split: str, settings: TrainSettings) -> list[Path]:
    parts = records.parts(tokens, split)
    if next(records.read_id_pairs(parts), None) is None:
        raise InputError(
            f"Every pair of the {split} split is longer than "
            f"train.max_length = {settings.max_length} tokens."
        )
    return parts


def _fit(
    trainer: AccumulatingTrainer,
    parts: list[Path],
    tokenizer: Tokenizer,
    state: TrainingState,
    callbacks: list[keras.callbacks.Callback],
) -> None:
    settings = trainer.settings
    stream = stream_from_parts(parts, tokenizer, settings, state.epoch_starts, trainer.uses_xla)
    state.epoch_starts = stream.epoch_starts

    def fit(steps: int, epochs: int) -> None:
        dataset = as_dataset(functools.partial(stream.from_step, state.step))
        trainer.fit(
            dataset,
            steps_per_epoch=steps,
            epochs=epochs,
            callbacks=callbacks,
            shuffle=False,
            verbose=0,
        )

    # After an interruption, checkpoints still fall where they would have.
    if until_checkpoint := -state.step % settings.checkpoint_steps:
        fit(until_checkpoint, 1)
        if trainer.stop_training:
            return
    remaining = settings.max_steps - state.step
    fit(settings.checkpoint_steps, math.ceil(remaining / settings.checkpoint_steps))


def _load_final_weights(
    validator: Validator, checkpoints: Checkpoints, state: TrainingState
) -> tuple[list[int], float, float]:
    """The mean of the last checkpoints, unless the best single one scores higher.

    Returns its steps, score and perplexity.
    """
    if len(last := checkpoints.steps_to_average()) > 1:
        checkpoints.load_average(validator.model, last)
        scores = validator()
        logger.info("mean of steps %s: %s; best single score: %.2f", last, scores, state.best_score)
        if scores.score >= state.best_score:
            return last, scores.score, scores.perplexity
    checkpoints.load_average(validator.model, [state.best_step])
    return [state.best_step], state.best_score, state.best_perplexity
