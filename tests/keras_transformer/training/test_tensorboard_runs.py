import pytest

import keras_transformer as kt
from keras_transformer.config.settings import TrainSettings
from keras_transformer.training.tensorboard_runs import open_run


@pytest.fixture
def name(tmp_path):
    def name(training, resumed=False, heads=8, **train):
        model = kt.TransformerConfig(vocabulary_size=300, heads=heads)
        return open_run(tmp_path, training, model, TrainSettings(**train), resumed=resumed).name

    return name


def test_a_name_says_how_a_training_differs_from_the_first(name, tmp_path):
    (tmp_path / "my-own-logs").mkdir()
    assert name("a") == "001-first"
    assert name("b", heads=1, seed=2) == "002-heads=1,seed=2"
    assert name("c", init_from="../a/model") == "003-fine-tuned"
    assert name("d") == "004-same-settings"
    many = dict.fromkeys(("max_steps", "batch_tokens", "warmup_steps", "patience", "seed"), 7)
    assert name("e", **many).endswith(",patience=7,and-1-more")


def test_only_a_resumed_training_shares_a_folder(name):
    names = [name("a"), name("b", seed=2), name("a", resumed=True), name("a")]
    assert names == ["001-first", "002-seed=2", "001-first", "003-same-settings"]
    assert name("a", resumed=True) == names[-1]


@pytest.mark.parametrize(
    ("content", "cause"), [("{", "is damaged"), ('{"format_version": 2}', "format version 2")]
)
def test_an_unreadable_record_is_refused(name, tmp_path, content, cause):
    (tmp_path / name("a") / "run.json").write_text(content)
    with pytest.raises(kt.InputError, match=cause):
        name("b")
