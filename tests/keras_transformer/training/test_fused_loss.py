import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_transformer as kt
from keras_transformer.training import fused_loss


def loss_and_gradient(model, batch, fused):
    with tf.GradientTape() as tape:
        logits = model(batch[0])
        loss = kt.LabelSmoothedCrossentropy(0.2)(batch[1], logits if fused else tf.identity(logits))
    gradients = tape.gradient(loss, model.trainable_weights)
    return float(loss), np.concatenate([np.ravel(gradient) for gradient in gradients])


@pytest.mark.parametrize("chunk", [3, 7, 512])
def test_the_fused_loss_has_the_plain_value_and_gradient(model, uneven_batch, chunk, monkeypatch):
    monkeypatch.setattr(fused_loss, "CHUNK_TOKENS", chunk)
    (loss, gradient), expected = (loss_and_gradient(model, uneven_batch, f) for f in (True, False))
    assert loss == pytest.approx(expected[0], rel=1e-5)
    assert_allclose(gradient, expected[1], atol=1e-5)


def test_the_fused_loss_never_reads_the_logits(model, uneven_batch):
    inputs, labels = uneven_batch
    with tf.GradientTape() as tape:
        logits = model(inputs)
        loss = kt.LabelSmoothedCrossentropy()(labels, logits)
    assert tape.gradient(loss, logits) is None
