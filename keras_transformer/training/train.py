"""The one training function. The pipeline's Trainer and the `train` command both call it."""

import functools
import itertools
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
from more_itertools import take

from keras_transformer.config.architecture import Architecture, TransformerConfig
from keras_transformer.config.settings import AugmentSettings, DecodeSettings, TrainSettings
from keras_transformer.config.tf_config import current_worker
from keras_transformer.data import records
from keras_transformer.data.batching import POOL_SIZE, Batch, with_equal_shares
from keras_transformer.data.dataset import as_dataset, training_stream
from keras_transformer.data.mixing import CorpusShare, Mixture
from keras_transformer.data.records import VALIDATION_TEXT
from keras_transformer.errors import InputError
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.export.trained import with_sentence_limit, write_trained
from keras_transformer.inference.keras_engine import KerasEngine
from keras_transformer.model import Transformer
from keras_transformer.registry.integrity import weights_id_of
from keras_transformer.runtime.hardware import unused_gpu_warning
from keras_transformer.storage.mirror import outline
from keras_transformer.storage.ownership import remove_own
from keras_transformer.storage.workdir import VOCABULARY_FILE, Workdir
from keras_transformer.tasks import DEFAULT_TASK, Task
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.training.base_model import FineTuningBase
from keras_transformer.training.checkpointer import Checkpointer, deferred_signals
from keras_transformer.training.checkpoints import (
    CHECKPOINT_FILES,
    Checkpoints,
    TrainingState,
    has_ended,
    is_finished,
)
from keras_transformer.training.devices import (
    choose_precision,
    describe_devices,
    mirrored_strategy,
)
from keras_transformer.training.identity import TrainingIdentity
from keras_transformer.training.multi_worker import (
    reporting_lost_workers,
    require_same_training,
    sync_from_chief,
)
from keras_transformer.training.optimizers import make_optimizer, without_loss_scaling
from keras_transformer.training.reporter import Reporter
from keras_transformer.training.tensorboard_runs import copy_curves, open_run
from keras_transformer.training.trainer import AccumulatingTrainer
from keras_transformer.training.user_callbacks import user_callbacks
from keras_transformer.training.validation import ValidationData, ValidationScores, Validator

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
    corpora: Sequence[CorpusShare] = ()

    def __str__(self) -> str:
        if not self.steps:
            return f"no steps: the base model as it is, {self.parameters:,} parameters"
        resumed = f" (from step {self.resumed_from:,})" if self.resumed_from else ""
        count = len(self.averaged_steps)
        kept = f"mean of {count} checkpoints" if count > 1 else f"step {self.averaged_steps[0]:,}"
        return (
            f"{self.steps:,} steps{resumed} in {self.precision}, "
            f"{self.parameters:,} parameters, kept {kept}"
        )


@reporting_lost_workers()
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
    corpus_weights: Mapping[str, float] | None = None,
    augment: AugmentSettings = AugmentSettings(),  # noqa: B008 (it is immutable)
    decode: DecodeSettings | None = None,
) -> TrainingResult | None:
    """Fits a model to a folder of token ids, and writes it with its vocabulary to `output`.

    With `resume`, it goes on from the last checkpoint that this training has, or shares with one of
    another length. `base_model` is the SavedModel to start from, and `decode` is for validation.
    Of several machines, all but the chief write nothing and return None.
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
    # Each increment replays another sample of what was learned before.
    start = weights_id_of(base_model) if base_model and settings.incremental else None
    mixture = Mixture(train_parts, corpus_weights or {}, int(start[:8], 16) if start else 0)
    _require_every_corpus(train_parts, mixture, settings)
    precision = choose_precision(settings.precision, base_model)
    validation = ValidationData(
        take(MAX_VALIDATION_PAIRS, records.read_id_pairs(validation_parts)),
        take(MAX_VALIDATION_PAIRS, records.read_pairs(records.parts(tokens, VALIDATION_TEXT))),
    )
    metrics = task.metrics(metric_choice, (reference for _, reference in validation.pairs))
    identity = TrainingIdentity(
        tokens, config, task, metrics[0], base_model, corpus_weights or {}, augment
    )
    callbacks = user_callbacks(settings.callbacks)
    require_same_training(identity.names(settings)[0])
    checkpoints, shorter_run = _open_checkpoints(identity, settings, workdir, resume)

    keras.utils.set_random_seed(settings.seed)
    with mirrored_strategy().scope():
        trainer = compile_trainer(Transformer(config, dtype=precision), settings)
    base = FineTuningBase(base_model, tokenizer) if base_model else None
    if base:
        trainer.transformer.set_weights(base.weights)
        trainer.freeze_pieces(base.original_vocabulary_size if settings.freeze_embeddings else 0)
        base.speed_up_new_pieces(trainer.transformer, without_loss_scaling(trainer.optimizer))
    state = checkpoints.restore(trainer.transformer, trainer.optimizer)
    sync_from_chief([*trainer.transformer.trainable_weights, *trainer.optimizer.variables], state)
    resumed_from = state.step

    def fit(validator: Validator | None = None, board: Path | None = None) -> None:
        logger.info("%s in %s", describe_devices(), precision, extra={"shown": True})
        if warning := unused_gpu_warning():
            logger.warning(warning, extra={"shown": True})
        with deferred_signals() as interrupted:
            checkpointer = Checkpointer(settings, state, validator, checkpoints, interrupted)
            reporters = [Reporter(board, checkpointer, validator)] if board and validator else []
            if base and validator and not state.step:
                validator.model.set_weights(base.weights)
                reporters[0].report_validation(validator())
            all_callbacks = [checkpointer, *reporters, *callbacks]
            _fit(trainer, mixture, augment, tokenizer, state, all_callbacks)

    if not current_worker().is_chief:
        if not is_finished(state, settings):
            fit()
        return None

    seen = itertools.islice(
        records.read_id_pairs(train_parts), POOL_SIZE if settings.max_steps else 0
    )
    longest = max([base.max_sentence_tokens if base else 0, *(len(source) for source, _ in seen)])
    greedy = (decode or task.decode_settings()).model_copy(update={"beam_size": 1})
    # What is scored and saved is a copy in float32, on one device.
    model = Transformer(config, dtype="float32")
    engine = KerasEngine(model, tokenizer, with_sentence_limit(greedy, longest), task)
    validator = Validator(engine, validation, settings, metrics, metric_choice.language)
    outline(workdir.tensorboard)
    board = open_run(
        workdir.tensorboard, checkpoints.folder.name, config, settings, resumed=resumed_from > 0
    )
    if shorter_run:
        copy_curves(workdir.tensorboard, shorter_run, board, until=resumed_from)
    was_stopped = bool(callbacks) and resumed_from > 0 and has_ended(checkpoints.folder)
    if not (was_stopped or is_finished(state, settings)):
        fit(validator, board)
    kept = _load_final_weights(
        validator, checkpoints, state, base, settings.base_share, resumed_from
    )

    write_trained(model, tokenizer, longest, output)
    checkpoints.mark_ended()
    figures = model.count_params(), precision, state.seconds
    return TrainingResult(state.step, resumed_from, *kept, *figures, board.name, mixture.shares())


def compile_trainer(model: Transformer, settings: TrainSettings) -> AccumulatingTrainer:
    """Call it in the scope that the model was made in."""
    trainer = AccumulatingTrainer(model, settings)
    trainer.compile(make_optimizer(model, settings))
    return trainer


def _open_checkpoints(
    identity: TrainingIdentity, settings: TrainSettings, workdir: Workdir, resume: bool
) -> tuple[Checkpoints, str | None]:
    """Also gives the name of a training of another length, if this one goes on from it."""
    outline(workdir.checkpoints)
    checkpoints = Checkpoints(identity.folder(workdir.checkpoints, settings), settings)
    shorter_run = None
    if not resume:
        remove_own(checkpoints.folder, CHECKPOINT_FILES)
    elif not any(checkpoints.folder.glob("*.npz")):
        shorter_run = checkpoints.branch(identity.names, workdir.scratch)
        if not shorter_run and (why := identity.why_afresh(workdir.checkpoints, settings)):
            logger.warning(why, extra={"shown": True})
    if settings.max_steps and current_worker().is_chief:
        checkpoints.describe(identity.parts(settings))
    return checkpoints, shorter_run


def _parts_with_pairs(tokens: Path, split: str, settings: TrainSettings) -> list[Path]:
    parts = records.parts(tokens, split)
    if next(records.read_id_pairs(parts), None) is None:
        raise InputError(
            f"Every pair of the {split} split is longer than "
            f"train.max_length = {settings.max_length} tokens."
        )
    return parts


def _require_every_corpus(parts: Sequence[Path], mixture: Mixture, settings: TrainSettings) -> None:
    stored = {records.corpus_of(part) or "train" for part in parts}
    for name in sorted(stored - {share.name for share in mixture.shares()}):
        raise InputError(
            f"Every pair of the corpus {name} is longer than "
            f"train.max_length = {settings.max_length} tokens."
        )


def _fit(
    trainer: AccumulatingTrainer,
    mixture: Mixture,
    augment: AugmentSettings,
    tokenizer: Tokenizer,
    state: TrainingState,
    callbacks: list[keras.callbacks.Callback],
) -> None:
    settings = trainer.settings
    stream = training_stream(
        mixture, tokenizer, settings, state.epoch_starts, trainer.uses_xla, augment
    )
    state.epoch_starts = stream.epoch_starts

    replicas = trainer.distribute_strategy.num_replicas_in_sync if trainer.uses_xla else 1

    def batches(step: int) -> Iterator[Batch]:
        return (with_equal_shares(b, replicas, trainer.pad_id) for b in stream.from_step(step))

    def fit(steps: int, epochs: int) -> None:
        dataset = as_dataset(functools.partial(batches, state.step))
        done = state.step // settings.checkpoint_steps
        trainer.fit(
            dataset,
            steps_per_epoch=steps,
            initial_epoch=done,
            epochs=done + epochs,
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
    validator: Validator,
    checkpoints: Checkpoints,
    state: TrainingState,
    base: FineTuningBase | None,
    base_share: float,
    resumed_from: int,
) -> tuple[list[int], float, float]:
    """Gives them to the validator's model. Returns their steps, score and perplexity."""
    if base and not state.step:
        steps = [0]
        validator.model.set_weights(base.weights)
    else:
        kept = _load_best_checkpoints(validator, checkpoints, state, resumed_from)
        steps = kept[0]
        if not (base and base_share):
            return kept
        base.average_into(validator.model, base_share)
    scores = validator()
    return steps, scores.score, scores.perplexity


def _load_best_checkpoints(
    validator: Validator, checkpoints: Checkpoints, state: TrainingState, resumed_from: int
) -> tuple[list[int], float, float]:
    """The mean of the last checkpoints, unless the best single one scores higher."""
    checkpoints.load_average(validator.model, [state.best_step])
    best = ValidationScores(math.nan, state.best_perplexity, state.best_score)
    if (
        state.best_step <= resumed_from
    ):  # An earlier run scored it, perhaps with another `[decode]`.
        best = validator()
    if len(last := checkpoints.steps_to_average()) > 1:
        checkpoints.load_average(validator.model, last)
        mean = validator()
        logger.info("mean of steps %s: %s; best single score: %.2f", last, mean, best.score)
        if mean.score >= best.score:
            return last, mean.score, mean.perplexity
        checkpoints.load_average(validator.model, [state.best_step])
    return [state.best_step], best.score, best.perplexity
