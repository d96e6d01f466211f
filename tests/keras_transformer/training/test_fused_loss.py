from unittest.mock import Mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_transformer as kt
from keras_transformer.layers.embedding import FactoredLogits
from keras_transformer.training import fused_loss
from keras_transformer.training.loss import loss_sums


def loss_and_gradient(model, batch, fused):
    with tf.GradientTape() as tape:
        logits = model.factored_logits(batch[0]) if fused else model(batch[0])
        loss = kt.LabelSmoothedCrossentropy(0.2)(batch[1], logits)
    gradients = tape.gradient(loss, model.trainable_weights)
    return float(loss), np.concatenate([np.ravel(gradient) for gradient in gradients])


@pytest.mark.parametrize(("chunk", "bias"), [(3, False), (7, False), (512, False), (7, True)])
def test_the_fused_loss_has_the_plain_value_and_gradient(
    make_model, uneven_batch, chunk, bias, monkeypatch
):
    model = make_model(output_bias=bias)
    monkeypatch.setattr(fused_loss, "CHUNK_TOKENS", chunk)
    (loss, gradient), expected = (loss_and_gradient(model, uneven_batch, f) for f in (True, False))
    assert loss == pytest.approx(expected[0], rel=1e-5)
    assert_allclose(gradient, expected[1], atol=1e-5)


def test_the_fused_loss_never_computes_all_logits(model, uneven_batch, monkeypatch):
    inputs, labels = uneven_batch
    monkeypatch.delattr(FactoredLogits, "multiply")
    assert kt.LabelSmoothedCrossentropy()(labels, model.factored_logits(inputs)) > 0


@pytest.mark.parametrize(
    ("loss", "is_fused"),
    [
        (kt.LabelSmoothedCrossentropy(), True),
        (keras.losses.SparseCategoricalCrossentropy(from_logits=True), False),
    ],
)
def test_fit_fuses_only_a_loss_that_says_it_can(model, uneven_batch, loss, is_fused, monkeypatch):
    spy = Mock(wraps=fused_loss.projected_loss_sums)
    monkeypatch.setattr(fused_loss, "projected_loss_sums", spy)
    model.compile("sgd", loss, metrics=["accuracy"])
    history = model.fit(*uneven_batch, verbose=0).history
    assert (spy.called, history["loss"][0] > 0) == (is_fused, True)


@pytest.mark.parametrize("chunk", [3, 512])
@pytest.mark.parametrize(("dtype", "error"), [("float32", 1e-5), ("bfloat16", 0.02)])
def test_fused_consistency_has_the_plain_value_and_gradient(
    uneven_batch, chunk, dtype, error, monkeypatch
):
    monkeypatch.setattr(fused_loss, "CHUNK_TOKENS", chunk)
    labels, rng = np.tile(uneven_batch[1], (2, 1)), np.random.default_rng(0)
    x, table = (tf.constant(rng.normal(size=s), "float32") for s in [(*labels.shape, 4), (20, 4)])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, table])
        fused = fused_loss.projected_loss_sums(
            labels, FactoredLogits(tf.cast(x, dtype), table), 0.1, 0, 1.5
        )
        plain = loss_sums(labels, x @ tf.transpose(table), 0.1, 0, 1.5)
    actual, expected = ([*sums, *tape.gradient(sums[0], [x, table])] for sums in (fused, plain))
    for ours, reference in zip(actual, expected, strict=True):
        assert np.linalg.norm(ours - reference) < error * np.linalg.norm(reference)
