"""However a batch is divided, the update is that of the whole. SGD shows any error in scale."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_transformer as kt
from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import TrainSettings
from keras_transformer.data.dataset import as_dataset
from keras_transformer.model import VOCABULARY_WEIGHTS
from keras_transformer.registry.manifest import write_manifest
from keras_transformer.training import devices
from keras_transformer.training import trainer as trainer_module
from keras_transformer.training.loss import loss_sums
from keras_transformer.training.optimizers import make_optimizer
from keras_transformer.training.train import compile_trainer
from keras_transformer.training.trainer import AccumulatingTrainer


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


def whole_batch(model, batch):
    """The loss and its gradient on one device, in one piece."""
    with tf.GradientTape() as tape:
        loss = kt.LabelSmoothedCrossentropy()(batch[1], model(batch[0]))
    return float(loss), flat(tape.gradient(loss, model.trainable_weights))


def one_step(trainer, batch):
    before = flat(trainer.get_weights())
    history = trainer.fit(as_dataset(lambda: iter([batch])), steps_per_epoch=1, verbose=0)
    return history.history, before - flat(trainer.get_weights())


@pytest.fixture
def two_replicas():
    mirrored = devices.mirrored_strategy()
    assert mirrored.num_replicas_in_sync == 2
    return mirrored


def test_plain_fit_on_two_uneven_replicas_makes_the_update_of_one(
    make_model, uneven_batch, two_replicas
):
    batch = tf.nest.map_structure(lambda rows: rows[:3], uneven_batch)  # 2 tokens and 6.
    _, gradient = whole_batch(make_model(layers=1), batch)
    with two_replicas.scope():
        model = make_model(layers=1)
        model.compile(keras.optimizers.SGD(1.0), kt.LabelSmoothedCrossentropy())
    assert_allclose(one_step(model, batch)[1], gradient, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        TrainSettings(batch_tokens=24),
        TrainSettings(batch_tokens=24, device_tokens=6, clip_norm=0.1),
        TrainSettings(batch_tokens=24, device_tokens=6, xla="on"),
    ],
    ids=["whole", "accumulated and clipped", "accumulated under XLA"],
)
def test_the_trainer_on_two_uneven_replicas_makes_the_update_of_one(
    make_model, uneven_batch, two_replicas, settings
):
    with two_replicas.scope():
        model = make_model(layers=1)
        trainer = AccumulatingTrainer(model, settings)
        trainer.compile(keras.optimizers.SGD(1.0))
    start = model.get_weights()
    leaves_a_replica_idle = tf.nest.map_structure(lambda rows: rows[3:], uneven_batch)

    for batch in (uneven_batch, leaves_a_replica_idle):
        loss, gradient = whole_batch(make_model(layers=1), batch)
        norm = np.linalg.norm(gradient)
        if settings.clip_norm:
            assert norm > settings.clip_norm
            gradient *= settings.clip_norm / norm
        model.set_weights(start)
        reported, update = one_step(trainer, batch)
        assert reported["loss"] == pytest.approx([loss], rel=1e-5)
        assert reported["gradient_norm"] == pytest.approx([norm], rel=1e-4)
        assert_allclose(update, gradient, atol=1e-5)


@pytest.mark.parametrize("xla", ["off", "on"])
def test_consistency_compares_two_draws_of_dropout(make_model, uneven_batch, xla):
    settings = TrainSettings(device_tokens=24, consistency=1.0, label_smoothing=0.0, xla=xla)
    trainer = AccumulatingTrainer(make_model(layers=1, dropout=0.3), settings)
    trainer.compile(keras.optimizers.SGD(1.0))
    reported, _ = one_step(trainer, uneven_batch)
    assert reported["loss"][0] > reported["cross_entropy"][0] + 0.01


def test_two_passes_that_agree_make_the_update_of_one(make_model, uneven_batch):
    settings = TrainSettings(batch_tokens=24, device_tokens=24, consistency=2.0)
    model = make_model(layers=1, dropout=1e-9)  # Too little to drop anything.
    loss, gradient = whole_batch(model, uneven_batch)
    trainer = AccumulatingTrainer(model, settings)
    trainer.compile(keras.optimizers.SGD(1.0))
    reported, update = one_step(trainer, uneven_batch)
    assert reported["loss"] == pytest.approx([loss], rel=1e-5)
    assert_allclose(update, gradient, atol=1e-5)


@pytest.mark.parametrize(
    ("d_model", "dropout", "device_tokens", "rows"),
    [
        (16, 0.1, 48, [8]),
        (16, 0.0, 24, [4]),
        (16, 0.1, 24, [2, 2, 2, 2]),
        (256, 0.1, 24, [4, 4]),
    ],
    ids=["both passes fit", "no dropout, one pass", "narrow, two at once", "wide, one at once"],
)
def test_both_passes_and_all_running_slices_count_towards_device_tokens(
    make_model, uneven_batch, monkeypatch, d_model, dropout, device_tokens, rows
):
    seen = []

    def noting_rows(labels, *arguments):
        seen.append(len(labels))
        return loss_sums(labels, *arguments)

    monkeypatch.setattr(trainer_module, "loss_sums", noting_rows)
    settings = TrainSettings(batch_tokens=24, device_tokens=device_tokens, consistency=1.0)
    model = make_model(layers=1, d_model=d_model, dropout=dropout)
    trainer = AccumulatingTrainer(model, settings)
    trainer.compile(keras.optimizers.SGD(1.0))
    trainer.train_step(tf.nest.map_structure(tf.constant, uneven_batch))
    assert seen == rows


def test_slices_side_by_side_draw_the_dropout_of_slices_in_turn(
    make_model, uneven_batch, monkeypatch
):
    batch = tf.nest.map_structure(lambda rows: np.tile(rows, (16, 1)), uneven_batch)

    def update(at_once):
        monkeypatch.setattr(trainer_module, "slices_at_once", lambda *_: at_once)
        settings = TrainSettings(device_tokens=24 * at_once, consistency=1.0)
        trainer = AccumulatingTrainer(make_model(layers=1, dropout=0.3), settings)
        trainer.compile(keras.optimizers.SGD(1.0))
        return one_step(trainer, batch)[1]

    assert_allclose(update(2), update(1), atol=1e-5)


def test_mixed_precision_makes_nearly_the_float32_update(make_model, uneven_batch):
    _, gradient = whole_batch(make_model(layers=1), uneven_batch)
    trainer = AccumulatingTrainer(make_model("mixed_bfloat16", layers=1), TrainSettings())
    trainer.compile(keras.optimizers.SGD(1.0))
    _, update = one_step(trainer, uneven_batch)
    assert 1e-4 < np.linalg.norm(update - gradient) / np.linalg.norm(gradient) < 0.15


@pytest.mark.parametrize(
    ("flags", "setting", "precision"),
    [
        ("avx2 avx512f", "auto", "float32"),
        ("avx512f avx512_bf16", "auto", "mixed_bfloat16"),
        ("amx_bf16", "auto", "mixed_bfloat16"),
        ("avx512_bf16", "float32", "float32"),
    ],
)
def test_bfloat16_turns_on_where_the_cpu_has_it(flags, setting, precision, tmp_path, monkeypatch):
    (tmp_path / "cpuinfo").write_text(f"flags\t\t: fpu {flags}\n")
    monkeypatch.setattr("keras_transformer.runtime.hardware.CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    assert devices.choose_precision(setting) == precision


def test_float16_scales_the_loss_and_skips_an_update_that_overflows(
    make_model, uneven_batch, two_replicas
):
    settings = TrainSettings(batch_tokens=24, clip_norm=0.1)
    _, gradient = whole_batch(make_model(layers=1), uneven_batch)
    with two_replicas.scope():
        model = make_model("mixed_float16", layers=1)
        assert isinstance(make_optimizer(model, settings), keras.optimizers.LossScaleOptimizer)
        optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(1.0), 2.0**30)
        optimizer.build(model.trainable_weights)
        trainer = AccumulatingTrainer(model, settings)
        trainer.compile(optimizer)
    assert not one_step(trainer, uneven_batch)[1].any()
    assert optimizer.dynamic_scale.numpy() == 2.0**29

    optimizer.dynamic_scale.assign(256.0)
    expected = 0.1 * gradient / np.linalg.norm(gradient)
    assert np.linalg.norm(one_step(trainer, uneven_batch)[1] - expected) < 0.005


@pytest.mark.parametrize(
    ("capabilities", "precision"),
    [([(9, 0)], "mixed_bfloat16"), ([(8, 0), (7, 5)], "mixed_float16"), ([(6, 1)], "float32")],
)
def test_gpus_get_xla_and_the_precision_of_the_oldest(
    capabilities, precision, monkeypatch, tmp_path
):
    assert not devices.choose_xla("auto")
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: capabilities)
    monkeypatch.setattr(
        tf.config.experimental, "get_device_details", lambda gpu: {"compute_capability": gpu}
    )
    assert devices.choose_precision("auto") == precision
    write_manifest(tmp_path, model={"vocabulary_size": 20, "norm_type": "rms"})
    assert devices.choose_precision("auto", tmp_path) == precision
    write_manifest(tmp_path, pretrained={"name": "t5-small", "family": "t5"})
    assert devices.choose_precision("auto", tmp_path) == precision.replace(
        "mixed_float16", "float32"
    )
    assert [devices.choose_xla(setting) for setting in ("auto", "off")] == [True, False]
    assert devices.slices_at_once(d_model=16, xla=False) == 1


def test_float16_trains_with_muon_and_adam_on_two_replicas(make_model, uneven_batch, two_replicas):
    settings = TrainSettings(batch_tokens=24, optimizer="muon", warmup_steps=1, learning_rate=0.02)
    with two_replicas.scope():
        trainer = compile_trainer(make_model("mixed_float16", layers=1), settings)
    batches = as_dataset(lambda: itertools.repeat(uneven_batch))
    losses = trainer.fit(batches, steps_per_epoch=1, epochs=15, verbose=0).history["loss"]
    assert losses[-1] < 0.7 * losses[0]
    assert float(trainer.optimizer.learning_rate) < 0.01


@pytest.mark.parametrize(
    ("d_model", "batch_tokens", "cores", "threads"),
    [(128, 3000, 2, "1"), (512, 3000, 2, None), (128, 600, 2, None), (128, 3000, 8, None)],
)
def test_only_halved_batches_on_two_cores_get_one_thread_an_op(
    monkeypatch, d_model, batch_tokens, cores, threads
):
    monkeypatch.setattr(devices.os, "environ", environment := {})
    monkeypatch.setattr(devices, "usable_cores", lambda: cores)
    settings = TrainSettings(batch_tokens=batch_tokens)
    devices.give_each_slice_a_core(Architecture(d_model=d_model), settings)
    assert environment.get("TF_NUM_INTRAOP_THREADS") == threads


def test_a_narrow_model_halves_a_large_batch_that_would_fit(make_model, uneven_batch, monkeypatch):
    seen = []

    def noting_rows(labels, *arguments):
        seen.append(len(labels))
        return loss_sums(labels, *arguments)

    monkeypatch.setattr(trainer_module, "loss_sums", noting_rows)
    trainer = AccumulatingTrainer(make_model(layers=1), TrainSettings(batch_tokens=3000))
    trainer.compile(keras.optimizers.SGD(1.0))
    trainer.train_step(tf.nest.map_structure(tf.constant, uneven_batch))
    assert seen == [2, 2]


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({}, {}),
        ({"tied_output": False, "output_bias": True}, {"device_tokens": 12}),
        ({}, {"xla": "on"}),
    ],
)
def test_frozen_rows_stay_and_the_others_move_as_they_would(
    make_model, uneven_batch, changes, settings
):
    def weights_after_a_step(frozen):
        model = make_model(layers=1, **changes)
        trainer = compile_trainer(
            model, TrainSettings(warmup_steps=1, adam_epsilon=1e-3, **settings)
        )
        trainer.freeze_pieces(frozen)
        trainer.optimizer.scale_row_rates(model.embedding.table, 12, 3.0)
        one_step(trainer, uneven_batch)
        return {name: weight.numpy() for name, weight in model.named_weights().items()}

    before, free = make_model(layers=1, **changes).named_weights(), weights_after_a_step(0)
    for name, found in weights_after_a_step(12).items():
        rows = 12 if name in VOCABULARY_WEIGHTS else 0
        assert np.array_equal(found[:rows], before[name].numpy()[:rows])
        assert_allclose(found[rows:], free[name][rows:], atol=1e-4)
