import pytest

from keras_transformer.errors import InputError
from keras_transformer.storage.workdir import Workdir


def test_one_run_at_a_time_holds_a_work_folder(tmp_path):
    (tmp_path / ".scratch/left").mkdir(parents=True)
    with Workdir(tmp_path).locked():
        assert not (tmp_path / ".scratch").exists()
        with pytest.raises(InputError, match="Another run is using"), Workdir(tmp_path).locked():
            pass
    with Workdir(tmp_path).locked():
        pass
