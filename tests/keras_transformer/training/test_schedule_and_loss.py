import keras
import numpy as np
import pytest

import keras_transformer as kt
from keras_transformer.training.loss import loss_sums, token_losses
from keras_transformer.training.schedule import Cooldown


@pytest.mark.parametrize("step", [1, 100, 4000, 4001, 100_000])
def test_the_schedule_is_equation_3(step):
    expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
    assert float(kt.WarmupSchedule(512)(step - 1)) == pytest.approx(expected, rel=1e-5)


def test_a_peak_rate_scales_the_schedule():
    schedule = kt.WarmupSchedule(128, warmup_steps=100, peak_rate=0.004)
    assert [float(schedule(n - 1)) for n in (50, 100, 400)] == pytest.approx([0.002, 0.004, 0.002])


def test_a_cooldown_takes_the_last_steps_down_to_nothing():
    schedule = kt.WarmupSchedule(128, warmup_steps=10)
    cooled = Cooldown(schedule, share=0.4, max_steps=100)
    shares = [float(cooled(step) / schedule(step)) for step in (0, 60, 80, 99, 100)]
    assert shares == pytest.approx([1, 1, 0.5, 0.025, 0])


@pytest.fixture
def logits(target):
    return np.random.default_rng(0).normal(0, 3, (*target.shape, 20)).astype("float32")


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_is_the_mean_over_real_tokens(target, logits, smoothing):
    real = target != 0
    reference = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=smoothing)
    expected = float(reference(np.eye(20)[target[real]], logits[real]))
    assert float(kt.LabelSmoothedCrossentropy(smoothing)(target, logits)) == pytest.approx(expected)


def test_perplexity_is_from_the_unsmoothed_loss(target, logits):
    expected = keras.losses.sparse_categorical_crossentropy(target, logits, from_logits=True)
    plain = token_losses(target, logits, 0.1, pad_id=0)[1]
    np.testing.assert_allclose(plain, np.where(target == 0, 0, expected), atol=1e-5)


def test_a_batch_of_padding_costs_nothing(target, logits):
    assert float(kt.LabelSmoothedCrossentropy()(0 * target, logits)) == 0


def test_a_sample_weight_scales_its_tokens(target, logits):
    loss, weights = kt.LabelSmoothedCrossentropy(), np.array([[2.0] * 6, [0.0] * 6], "float32")
    expected = 2 * 6 / 10 * float(loss(target[:1], logits[:1]))
    assert float(loss(target, logits, weights)) == pytest.approx(expected)


def test_consistency_adds_the_divergence_of_two_passes_both_ways(target, logits):
    labels, both = np.tile(target, (2, 1)), np.concatenate([logits, logits[::-1]])
    p, q = (np.asarray(keras.ops.softmax(half))[target != 0] for half in np.split(both, 2))
    without, added = (np.array(loss_sums(labels, both, 0.1, 0, weight)) for weight in (0.0, 1.5))
    assert added - without == pytest.approx([1.5 * np.sum((p - q) * np.log(p / q)), 0], rel=1e-4)
