import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_transformer.config.settings import TrainSettings
from keras_transformer.storage.checksums import fingerprint
from keras_transformer.training.checkpoints import Checkpoints, TrainingState, is_finished


def adam(model):
    optimizer = keras.optimizers.Adam()
    optimizer.build(model.trainable_weights)
    return optimizer


def save_history(model, folder, scores, **changes):
    """At step n every weight is n."""
    settings = TrainSettings(checkpoint_steps=1, average_checkpoints=2, **changes)
    checkpoints, state, optimizer = Checkpoints(folder, settings), TrainingState(), adam(model)
    for step, bleu in enumerate(scores, start=1):
        model.set_weights([np.full(weight.shape, step) for weight in model.weights])
        state.record(step, bleu, perplexity=1)
        checkpoints.save(model, optimizer, state)
    return checkpoints


def test_the_last_checkpoints_and_the_best_are_kept(model, tmp_path):
    assert save_history(model, tmp_path, [10, 30, 20, 25, 28]).steps() == [2, 4, 5]


def test_those_before_the_cooldown_are_kept_for_a_longer_run(model, tmp_path):
    checkpoints = save_history(model, tmp_path, range(10), max_steps=10, cooldown=0.5)
    assert (checkpoints.steps(), checkpoints.steps_to_average()) == ([4, 5, 9, 10], [9, 10])


def test_arrays_are_found_by_name_in_any_order(model, make_model, tmp_path):
    checkpoints, optimizer = Checkpoints(tmp_path, TrainSettings()), adam(model)
    optimizer.apply(model.get_weights(), model.trainable_weights)
    checkpoints.save(model, optimizer, TrainingState(step=1, best_step=1))
    (path,) = tmp_path.iterdir()
    np.savez(path, **dict(reversed(list(np.load(path).items()))))

    other = make_model()
    checkpoints.restore(other, other_optimizer := adam(other))
    saved, read = model.weights + optimizer.variables, other.weights + other_optimizer.variables
    for one, same in zip(saved, read, strict=True):
        assert_allclose(one.numpy(), same.numpy())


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
        checkpoints.save(model, adam(model), TrainingState(step=2))
    assert checkpoints.restore(model, adam(model)).step == 1


@pytest.mark.parametrize(
    ("scores", "patience", "finished"),
    [([5, 4, 5], 2, True), ([5, 4, 6, 5], 2, False), ([5, 4, 3, 2], 0, False)],
)
def test_patience_counts_checkpoints_since_the_best(scores, patience, finished):
    state = TrainingState()
    for step, bleu in enumerate(scores, start=1):
        state.record(step, bleu, perplexity=1)
    assert is_finished(state, TrainSettings(patience=patience)) == finished


@pytest.mark.parametrize(
    ("earlier", "later", "step"),
    [
        ({"max_steps": 8}, {"max_steps": 20}, 8),
        ({"max_steps": 7}, {"max_steps": 20}, 6),  # The longer one would not validate at 7.
        ({"max_steps": 8, "cooldown": 0.5}, {"max_steps": 20, "cooldown": 0.5}, 4),
        ({"max_steps": 8, "cooldown": 1.0}, {"max_steps": 20, "cooldown": 1.0}, 0),
        ({"max_steps": 8}, {"max_steps": 10, "cooldown": 0.5}, 0),  # That of step 4 is gone.
        ({"max_steps": 8}, {"max_steps": 20, "seed": 2}, 0),
        ({"max_steps": 8}, {"max_steps": 20, "warmup_steps": 1}, 0),
    ],
)
def test_a_training_branches_only_from_what_it_would_compute_itself(
    model, tmp_path, earlier, later, step
):
    def name_of(settings):
        return fingerprint(settings.model_dump())

    def checkpoints(changes):
        settings = TrainSettings(checkpoint_steps=2, average_checkpoints=2, **changes)
        return Checkpoints(tmp_path / "all" / name_of(settings), settings)

    state, optimizer, last = TrainingState(), adam(model), earlier["max_steps"]
    for saved in [*range(2, last, 2), last]:
        state.record(saved, score=saved, perplexity=1)
        checkpoints(earlier).save(model, optimizer, state)
    (tmp_path / "all/foreign").mkdir()
    (tmp_path / "all/foreign/step-00000002.npz").write_text("damaged")

    checkpoints(later).branch(name_of, tmp_path / "scratch")
    assert checkpoints(later).restore(model, optimizer).step == step
