"""A small file system in memory, which fills up at one point after another of the same run."""

import functools
import subprocess

import numpy as np
import pytest

from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage.workdir import Workdir
from keras_transformer.training.checkpoints import IDENTITY_FILE
from processes import Command, content, fill
from publishing import publish

POINTS = [
    ("keras_transformer.registry.registry:Registry.tidy", 1),
    ("keras_transformer.data.records:_text_example", 1000),
    ("keras_transformer.training.checkpoints:Checkpoints.save", 2),
    ("tensorflow:saved_model.save", 1),
    ("keras_transformer.registry.registry:Registry.release", 1),
    ("keras_transformer.registry.registry:describe_files", 1),
]


@pytest.fixture
def disk(tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", "size=64m", "small", tmp_path]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("Mounting a small file system takes root.")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_ends_in_one_line_and_loses_nothing(disk, small, saved_model, plain_release):
    workdir, filler = Workdir(disk / "workdir"), disk / "filler"
    served = content(publish(saved_model, workdir.versions, 1))
    command = "run", *small, "--workdir", workdir.root

    for function, call in POINTS:
        fault = function, call, functools.partial(fill, filler)
        status, output = Command(*command, faults=[fault]).wait()
        filler.unlink()
        assert status == 1, output
        assert output.splitlines()[-1].startswith("Error: The disk is full"), output
        assert "Traceback" not in output
        assert [content(version) for version in workdir.versions.iterdir()] == [served]
        if "Checkpoints" in function:
            (checkpoint,) = (p for p in workdir.checkpoints.glob("*/*") if p.name != IDENTITY_FILE)
            assert np.load(checkpoint).zip.testzip() is None

    Command(*command).succeed()
    released = read_manifest(workdir.versions / "2").stored()
    assert released["model_id"] == read_manifest(plain_release).model_id
