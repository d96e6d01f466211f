"""On every GPU of this machine or, without any, on two logical CPU devices."""

import keras
import numpy as np
import pytest
import sacrebleu
import tensorflow as tf

import keras_transformer as kt
from keras_transformer.config.settings import TrainSettings
from keras_transformer.data.dataset import as_dataset
from keras_transformer.data.shards import store_corpus
from keras_transformer.export.validation import validate_for_serving
from keras_transformer.stages.export import ExportPlan, export_model
from keras_transformer.stages.job import load_config
from keras_transformer.stages.tokenize import tokenize_corpus
from keras_transformer.stages.train import TrainingPlan, train_model
from keras_transformer.stages.vocabulary import VocabularyPlan, make_vocabulary
from keras_transformer.storage.workdir import Workdir
from keras_transformer.training.checkpoints import Checkpoints
from keras_transformer.training.devices import mirrored_strategy
from keras_transformer.training.trainer import AccumulatingTrainer

pytestmark = pytest.mark.slow
# Of the update's length. In float32, a GPU multiplies matrices with TF32's ten bits.
TOLERANCES = {"float32": 0.01, "mixed_float16": 0.03, "mixed_bfloat16": 0.15}


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


@pytest.mark.parametrize("xla", ["off", "on"])
@pytest.mark.parametrize("precision", TOLERANCES)
def test_the_replicas_make_the_update_of_one_cpu(make_model, uneven_batch, precision, xla):
    with tf.device("CPU:0"):
        plain = make_model(layers=1)
        with tf.GradientTape() as tape:
            loss = kt.LabelSmoothedCrossentropy()(uneven_batch[1], plain(uneven_batch[0]))
        gradient = flat(tape.gradient(loss, plain.trainable_weights))

    with mirrored_strategy().scope():
        model = make_model(precision, layers=1)
        trainer = AccumulatingTrainer(model, TrainSettings(device_tokens=12, xla=xla))
        optimizer = keras.optimizers.SGD(1.0)
        if precision == "mixed_float16":
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=256.0)
        optimizer.build(model.trainable_weights)
        trainer.compile(optimizer)
    model.set_weights(plain.get_weights())
    trainer.fit(as_dataset(lambda: iter([uneven_batch])), steps_per_epoch=1, verbose=0)
    update = flat(plain.get_weights()) - flat(model.get_weights())
    assert np.linalg.norm(update - gradient) < TOLERANCES[precision] * np.linalg.norm(gradient)


def test_a_training_resumes_and_its_export_has_its_bleu(corpus, tmp_path, monkeypatch):
    """With the precision and the XLA setting that `auto` chooses here."""
    config = load_config("demo", changes=["train.max_steps=200", "train.checkpoint_steps=100"])
    text, tokens, trained, export = (tmp_path / name for name in ("text", "ids", "keras", "export"))
    store_corpus(corpus, text)
    make_vocabulary(text, VocabularyPlan.of(config), None, tokens)
    tokenize_corpus(text, config.train.max_length, tokens)
    job = tokens, TrainingPlan.of(config), None, Workdir(tmp_path / "work"), True, trained
    save = Checkpoints.save

    def save_then_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Checkpoints, "save", save_then_stop)
        train_model(*job)
    result = train_model(*job)
    assert (result.resumed_from, result.steps) == (100, 200)
    assert result.score > 30

    export_model(trained, ExportPlan.of(config), None, export)
    validate_for_serving(export)
    sources, references = zip(*corpus.validation, strict=True)
    served = kt.Translator.from_export(export).engine.translate(sources, beam_size=1)
    bleu = sacrebleu.corpus_bleu([row.scored_text for row in served], [references]).score
    assert bleu == pytest.approx(result.score, abs=0.5)
