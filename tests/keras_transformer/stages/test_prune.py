import json
import os

import numpy as np

from keras_transformer.stages.prune import prune_workdir
from keras_transformer.storage.workdir import Workdir


def test_only_the_checkpoints_of_older_trainings_that_ended_go(tmp_path):
    workdir = Workdir(tmp_path)
    # Each training's last step of 100, and its other files. Earlier releases left no `ended`.
    trainings = {
        "a": (100, ["ended"]),
        "b": (40, ["ended"]),
        "c": (40, []),
        "d": (100, []),
        "e": (100, ["ended", "notes.txt", "step-best.npz"]),
    }
    for age, (name, (step, others)) in enumerate(trainings.items()):
        (folder := workdir.checkpoints / (name * 12)).mkdir(parents=True)
        header = {"format_version": 2, "step": step, "schedule": {"max_steps": 100}}
        np.savez(folder / f"step-{step:08d}.npz", state=json.dumps(header))
        for other in others:
            (folder / other).touch()
        os.utime(folder, (100 - age, 100 - age))
    prune_workdir(workdir, keep_runs=1)
    left = {path.name[0]: sorted(os.listdir(path)) for path in workdir.checkpoints.iterdir()}
    assert left == {
        "a": ["ended", "step-00000100.npz"],
        "c": ["step-00000040.npz"],
        "e": ["notes.txt", "step-best.npz"],
    }
