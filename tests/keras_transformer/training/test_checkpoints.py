import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_transformer.config.settings import TrainSettings
from keras_transformer.training.checkpoints import Checkpoints, TrainingState
from keras_transformer.training.supervisor import is_finished


def save_history(model, folder, scores):
    """At step n every weight is n."""
    checkpoints, state = Checkpoints(folder, keep=2), TrainingState()
    for step, bleu in enumerate(scores, start=1):
        model.set_weights([np.full(weight.shape, step) for weight in model.weights])
        state.record(step, bleu, perplexity=1)
        checkpoints.save(model, keras.optimizers.SGD(), state)
    return checkpoints


def test_the_last_checkpoints_and_the_best_are_kept(model, tmp_path):
    assert save_history(model, tmp_path, [10, 30, 20, 25, 28]).steps() == [2, 4, 5]


def test_averaging_takes_the_mean_of_each_weight(model, tmp_path):
    save_history(model, tmp_path, [10, 20, 30]).load_average(model, [2, 3])
    for weight in model.get_weights():
        assert_allclose(weight, 2.5)


def test_a_failed_write_leaves_the_last_checkpoint(model, tmp_path, monkeypatch):
    checkpoints = save_history(model, tmp_path, [10])

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        checkpoints.save(model, keras.optimizers.SGD(), TrainingState(step=2))
    assert checkpoints.restore(model, keras.optimizers.SGD()).step == 1


@pytest.mark.parametrize(
    ("scores", "patience", "finished"),
    [([5, 4, 5], 2, True), ([5, 4, 6, 5], 2, False), ([5, 4, 3, 2], 0, False)],
)
def test_patience_counts_checkpoints_since_the_best(scores, patience, finished):
    state = TrainingState()
    for step, bleu in enumerate(scores, start=1):
        state.record(step, bleu, perplexity=1)
    assert is_finished(state, TrainSettings(patience=patience)) == finished
