import csv
import os
import signal
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_transformer as kt
from keras_transformer.config.settings import AugmentSettings
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import find_corpus
from keras_transformer.data.shards import store_corpus
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.export.trained import export_trained
from keras_transformer.inference.pair_translator import PairTranslator
from keras_transformer.stages.job import load_config
from keras_transformer.stages.tokenize import tokenize_corpus
from keras_transformer.stages.vocabulary import VocabularyPlan, make_vocabulary
from keras_transformer.storage.workdir import Workdir
from keras_transformer.tasks import DEFAULT_TASK
from keras_transformer.training import train as training
from keras_transformer.training.checkpoints import Checkpoints
from keras_transformer.training.identity import ARITHMETIC_VERSION
from keras_transformer.training.reporter import Reporter
from keras_transformer.training.tensorboard_runs import read_scalars
from keras_transformer.training.validation import ValidationScores, Validator

CONFIG = load_config(
    "demo",
    changes=[
        *("model.layers=1", "model.d_model=16", "model.dropout=0.2", "vocabulary.size=400"),
        *("train.max_steps=25", "train.checkpoint_steps=10", "train.batch_tokens=500"),
        "train.cooldown=0",
        *("train.device_tokens=128", "train.warmup_steps=5", "train.precision=float32"),
    ],
)

ROWS = [ScoredRow("A dog.", "Ein Hund.", "Hund")]


@pytest.fixture(scope="module")
def tokens(corpus, tmp_path_factory):
    """200 training pairs, so that a few steps span several epochs."""
    folder = tmp_path_factory.mktemp("tokens")
    few = CONFIG.data.model_copy(update={"dir": corpus.files.location, "train": "test", "test": ""})
    store_corpus(Corpus(find_corpus(few, folder), CONFIG.clean), folder / "text")
    make_vocabulary(folder / "text", VocabularyPlan.of(CONFIG), None, folder / "ids")
    tokenize_corpus(folder / "text", CONFIG.train.max_length, folder / "ids")
    return folder / "ids"


def train(tokens, folder, base_model=None, **changes):
    settings = CONFIG.train.model_copy(update=changes)
    return training.train(
        tokens, CONFIG.model, settings, Workdir(folder), folder / "model", base_model=base_model
    )


@pytest.fixture(scope="module", autouse=True)
def echoing_validator():
    """Tracing the served graph would double each test. tests/gpu compares it with an export."""

    def echo(self, pairs):
        return [ScoredRow(source, reference, source) for source, reference in pairs]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PairTranslator, "__call__", echo)
        yield


def script_bleu(monkeypatch, *scores):
    remaining = iter(scores)
    monkeypatch.setattr(
        Validator, "__call__", lambda _: ValidationScores(1, 1, next(remaining), {}, ROWS)
    )


def stored_weights(folder, step):
    (path,) = folder.glob(f"checkpoints/*/step-{step:08d}.npz")
    return np.load(path)["weights/embedding.table"]


def final_weights(folder):
    return keras.saving.load_model(folder / "model/model.keras").get_weights()[0]


@pytest.fixture
def one_replica(monkeypatch):
    """Half the tracing, for tests that are not about replicas."""
    monkeypatch.setattr(
        training, "mirrored_strategy", lambda: tf.distribute.MirroredStrategy(["CPU:0"])
    )


@pytest.fixture(scope="module")
def finished(tokens, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return folder, train(tokens, folder)


@pytest.fixture(scope="module")
def base_model(finished):
    export_trained(finished[0] / "model", CONFIG.decode, finished[0] / "base", DEFAULT_TASK)
    return finished[0] / "base"


def test_training_ends_at_max_steps_between_checkpoints(finished):
    _, result = finished
    assert (result.steps, result.resumed_from) == (25, 0)


def test_tensorboard_gets_every_scalar(finished):
    def scalars(run):
        (folder,) = finished[0].glob(f"tensorboard/*/{run}")
        events = EventAccumulator(str(folder)).Reload()
        return {
            tag: {e.step: float(tf.make_ndarray(e.tensor_proto)) for e in events.Tensors(tag)}
            for tag in events.PluginTagToContent("scalars")
        }

    train_scalars, validation = scalars("train"), scalars("validation")
    assert set(train_scalars) == {
        "loss",
        "perplexity",
        "gradient_norm",
        "learning_rate",
        "tokens_per_second",
    }
    assert train_scalars["learning_rate"][20] == pytest.approx(0.006 * (5 / 20) ** 0.5)
    assert {"loss", "bleu", "chrf", "length_ratio", "faults/looping"} < set(validation)
    assert list(validation["bleu"]) == [10, 20, 25]
    assert validation["perplexity"][25] < validation["perplexity"][10]


def test_a_resumed_run_equals_an_unbroken_one(tokens, finished, tmp_path, monkeypatch):
    save = Checkpoints.save

    def save_then_die(self, model, optimizer, state):
        save(self, model, optimizer, state)
        if state.step == 20:
            raise KeyboardInterrupt

    script_bleu(monkeypatch, 1, 2, 3, 4)
    monkeypatch.setattr(Checkpoints, "save", save_then_die)
    with pytest.raises(KeyboardInterrupt):
        train(tokens, tmp_path)
    result = train(tokens, tmp_path)

    assert (result.resumed_from, result.averaged_steps) == (20, [20, 25])
    assert_allclose(stored_weights(tmp_path, 25), stored_weights(finished[0], 25), atol=1e-6)
    mean = (stored_weights(tmp_path, 20) + stored_weights(tmp_path, 25)) / 2
    assert_allclose(final_weights(tmp_path), mean, atol=1e-6)


def test_a_signal_saves_the_step_and_changes_no_result(tokens, finished, tmp_path, monkeypatch):
    def terminate_after_step_12(self, batch, logs):
        if self.step == 12:
            os.kill(os.getpid(), signal.SIGTERM)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Reporter, "on_train_batch_begin", terminate_after_step_12)
        train(tokens, tmp_path)
    result = train(tokens, tmp_path)
    assert result == finished[1]._replace(resumed_from=13, seconds=result.seconds)
    assert_allclose(final_weights(tmp_path), final_weights(finished[0]), atol=1e-6)
    assert not list(tmp_path.glob("checkpoints/*/interrupted.npz"))


@pytest.mark.usefixtures("one_replica")
def test_fine_tuning_starts_from_the_base_models_weights(tokens, finished, base_model, tmp_path):
    train(tokens, tmp_path, base_model, max_steps=1, learning_rate=1e-4)
    moved = np.abs(final_weights(tmp_path) - final_weights(finished[0])).max()
    assert 0 < moved < 1e-4
    (board,) = tmp_path.glob("tensorboard/*/validation")
    assert read_scalars(board)["perplexity"][0] == pytest.approx(finished[1].perplexity)

    base, tuned = final_weights(finished[0]), final_weights(tmp_path)
    result = train(tokens, tmp_path, base_model, max_steps=1, learning_rate=1e-4, base_share=0.25)
    assert result.resumed_from == 1
    assert_allclose(final_weights(tmp_path) - base, 0.75 * (tuned - base), atol=2e-7)

    assert train(tokens, tmp_path, base_model, max_steps=0).score == finished[1].score
    assert (final_weights(tmp_path) == base).all()


@pytest.mark.usefixtures("one_replica")
def test_frozen_embeddings_stay_while_the_layers_learn(tokens, finished, base_model, tmp_path):
    train(tokens, tmp_path, base_model, max_steps=2, freeze_embeddings=True)
    before, after = (
        keras.saving.load_model(folder / "model/model.keras").named_weights()
        for folder in (finished[0], tmp_path)
    )
    same = [name for name in before if np.array_equal(before[name], after[name])]
    assert same == ["embedding.table"]


@pytest.mark.usefixtures("one_replica")
def test_without_the_cache_a_finished_training_starts_again(tokens, tmp_path):
    settings = CONFIG.train.model_copy(update={"max_steps": 1})
    job = tokens, CONFIG.model, settings, Workdir(tmp_path), tmp_path / "model"
    assert [training.train(*job, resume).resumed_from for resume in (True, False)] == [0, 0]


@pytest.mark.usefixtures("one_replica")
def test_early_stopping_keeps_the_best_checkpoint(tokens, tmp_path, monkeypatch):
    script_bleu(monkeypatch, 5, 9, 8, 7, 8.5)
    result = train(tokens, tmp_path, checkpoint_steps=2, patience=2)
    assert (result.steps, result.averaged_steps, result.score) == (8, [4], 9)
    assert_allclose(final_weights(tmp_path), stored_weights(tmp_path, 4))


@pytest.mark.usefixtures("one_replica")
def test_a_diverging_run_stops_and_writes_no_model(tokens, tmp_path):
    with pytest.raises(kt.InputError, match="no longer a number"):
        train(tokens, tmp_path, learning_rate=1e30)
    assert not (tmp_path / "model").exists()


def test_a_longer_run_goes_on_from_the_last_shared_checkpoint(tokens, finished, tmp_path):
    """A run of 20 steps whose last 8 cool down shares only step 10 with the finished one."""
    train(tokens, tmp_path, max_steps=20, cooldown=0.4)
    result = train(tokens, tmp_path)
    assert result == finished[1]._replace(resumed_from=10, seconds=result.seconds, name=result.name)
    assert_allclose(final_weights(tmp_path), final_weights(finished[0]), atol=1e-6)
    ours, unbroken = (
        read_scalars(folder / "tensorboard" / run.name / "validation")["loss"]
        for folder, run in ((tmp_path, result), finished)
    )
    assert ours == pytest.approx(unbroken)


@pytest.mark.parametrize(
    ("choice", "is_shared"),
    [
        (MetricChoice("bleu", "13a", "de"), True),
        (MetricChoice(language="zh"), False),
        (MetricChoice(tokenizer="char"), False),
        (MetricChoice("chrf"), False),
    ],
)
def test_checkpoints_are_shared_only_under_the_same_metric(
    tokens, finished, monkeypatch, choice, is_shared
):
    def stop(name):
        raise LookupError(name)

    monkeypatch.setattr(training, "require_same_training", stop)
    with pytest.raises(LookupError) as stopped:
        training.train(tokens, CONFIG.model, CONFIG.train, None, None, metric_choice=choice)
    assert (finished[0] / "checkpoints" / str(stopped.value)).exists() == is_shared


@pytest.mark.parametrize(
    ("changes", "perplexities"),
    [
        ({"cooldown": 0.5}, {1: 281.05}),
        (
            {"optimizer": "muon", "weight_decay": 0.2, "consistency": 1.0, "clip_norm": 1.0},
            {1: 320.80},
        ),
    ],
)
def test_the_arithmetic_is_that_of_its_version(
    tokens, tmp_path, one_replica, changes, perplexities
):
    """If this fails, raise ARITHMETIC_VERSION, and add the new perplexity under it."""
    shares = AugmentSettings(upper_case=0.1, title_case=0.1, typos=0.1, single_words=0.1, terms=0.1)
    settings = CONFIG.train.model_copy(update=changes | {"max_steps": 10})
    arguments = tokens, CONFIG.model, settings, Workdir(tmp_path), tmp_path / "model"
    perplexity = training.train(*arguments, augment=shares).perplexity
    assert perplexity == pytest.approx(perplexities[ARITHMETIC_VERSION], rel=1e-3)


def test_a_training_that_cannot_go_on_from_an_interrupted_one_says_why(
    tokens, tmp_path, one_replica, monkeypatch, caplog
):
    def stop(*arguments):
        raise KeyboardInterrupt

    def start(**changes):
        with pytest.raises(KeyboardInterrupt):
            train(tokens, tmp_path, **changes)

    monkeypatch.setattr(training, "compile_trainer", stop)
    start()
    (folder,) = (tmp_path / "checkpoints").iterdir()
    np.savez(folder / "interrupted.npz", state="{}")
    start(seed=2, warmup_steps=6)
    assert f"differs in: train.warmup_steps, train.seed. It stays in {folder}." in caplog.text


CALLBACKS = """
import keras

def callbacks():
    folder = __file__.removesuffix("own_callbacks.py")
    return [
        keras.callbacks.CSVLogger(folder + "log.csv"),
        keras.callbacks.ModelCheckpoint(folder + "own-{epoch}.keras"),
        keras.callbacks.EarlyStopping("val_bleu", mode="max", patience=1),
    ]
"""


def test_kerass_callbacks_log_save_and_stop_a_training(tokens, tmp_path, one_replica, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_callbacks.py").write_text(CALLBACKS)
    changes = {"checkpoint_steps": 2, "callbacks": f"{tmp_path}/own_callbacks:callbacks"}
    assert [train(tokens, tmp_path, **changes).steps for _ in range(2)] == [4, 4]
    assert [row["epoch"] for row in csv.DictReader((tmp_path / "log.csv").open())] == ["0", "1"]
    saved = keras.saving.load_model(tmp_path / "own-2.keras")
    assert_allclose(saved.get_weights()[0], stored_weights(tmp_path, 4))
