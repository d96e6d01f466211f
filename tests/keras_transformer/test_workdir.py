import os

import pytest

from keras_transformer.errors import InputError
from keras_transformer.workdir import Workdir


def test_one_run_at_a_time_holds_a_work_folder(tmp_path):
    (tmp_path / ".scratch/left").mkdir(parents=True)
    with Workdir(tmp_path).locked():
        assert not (tmp_path / ".scratch").exists()
        with pytest.raises(InputError, match="Another run is using"), Workdir(tmp_path).locked():
            pass
    with Workdir(tmp_path).locked():
        pass


def test_the_checkpoints_of_the_latest_trainings_stay(tmp_path):
    for age, name in enumerate(["b" * 12, "c" * 12, "a" * 12, "mine"]):
        (tmp_path / "checkpoints" / name).mkdir(parents=True)
        os.utime(tmp_path / "checkpoints" / name, (100 - age, 100 - age))
    Workdir(tmp_path).prune_checkpoints(2)
    assert sorted(os.listdir(tmp_path / "checkpoints")) == ["b" * 12, "c" * 12, "mine"]


@pytest.mark.parametrize("name", ["checkpoints", "sweeps"])
def test_a_folder_whose_contents_a_run_would_replace_is_not_adopted(tmp_path, name):
    (tmp_path / name).mkdir()
    with pytest.raises(InputError, match=f"would delete from its {name}"):
        Workdir(tmp_path).create()
