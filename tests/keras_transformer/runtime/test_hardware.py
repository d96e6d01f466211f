import os
import subprocess

import pytest
import tensorflow as tf

from keras_transformer.runtime import hardware


@pytest.mark.parametrize(
    ("has_driver", "visible", "found", "warns"),
    [
        (True, None, [], True),
        (True, None, ["GPU:0"], False),
        (True, "-1", [], False),
        (False, None, [], False),
    ],
)
def test_a_gpu_that_goes_unused_is_warned_of(
    monkeypatch, tmp_path, has_driver, visible, found, warns
):
    monkeypatch.setattr(hardware, "NVIDIA_DRIVER", tmp_path if has_driver else tmp_path / "none")
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: found)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert ("[cuda]" in hardware.unused_gpu_warning()) == warns


@pytest.mark.parametrize(
    ("quota", "cores"), [("max 100000", 8), ("150000 100000", 2), ("900000 100000", 8), (None, 8)]
)
def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path, quota, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr(hardware, "CPU_QUOTA", tmp_path / "cpu.max")
    if quota:
        hardware.CPU_QUOTA.write_text(f"{quota}\n")
    assert hardware.usable_cores() == cores


def test_a_child_process_sees_no_gpu_and_the_users_choice_comes_back(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with hardware.hide_gpus_from_children():
        assert subprocess.check_output(["printenv", "CUDA_VISIBLE_DEVICES"]) == b"\n"
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "1"
