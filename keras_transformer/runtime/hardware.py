"""What this machine's processor and GPUs can do, and keeping other processes off a GPU."""

import contextlib
import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

CPU_INFO = Path("/proc/cpuinfo")
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")

NVIDIA_DRIVER = Path("/proc/driver/nvidia/version")
_VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"


def has_bfloat16() -> bool:
    return _has_cpu_flag("avx512_bf16", "amx_bf16")


def has_exact_int8() -> bool:
    """Without VNNI, int8 products are summed in 16 bits, which can overflow."""
    return _has_cpu_flag("avx512_vnni", "avx_vnni")


def usable_cores() -> int:
    """The cores that this process may run on, capped by its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with contextlib.suppress(OSError, ValueError):  # Without a limit, the quota is "max".
        quota, period = map(int, CPU_QUOTA.read_text().split())
        return min(cores or 1, math.ceil(quota / period))
    return cores or 1


def _has_cpu_flag(*flags: str) -> bool:
    return CPU_INFO.exists() and not set(flags).isdisjoint(CPU_INFO.read_text().split())


def unused_gpu_warning() -> str:
    """A warning if TensorFlow fails to use a GPU that the user has not hidden, or else ""."""
    has_driver = NVIDIA_DRIVER.exists() or shutil.which("nvidia-smi")  # WSL has only the second.
    if not has_driver or os.environ.get(_VISIBLE_DEVICES) in ("", "-1"):
        return ""
    if tf.config.list_physical_devices("GPU"):
        return ""
    return (
        "This machine has an NVIDIA driver, but TensorFlow finds no GPU and trains on the CPU. "
        "Install CUDA's libraries: uv pip install '.[cuda]' in a clone, or `make cuda`."
    )


@contextlib.contextmanager
def hide_gpus_from_children() -> Iterator[None]:
    """A TensorFlow process takes nearly all of a GPU's memory, so a second one would fail."""
    # Makes CUDA read the variable now. It reads it only once.
    tf.config.list_physical_devices("GPU")
    before = os.environ.get(_VISIBLE_DEVICES)
    os.environ[_VISIBLE_DEVICES] = ""
    try:
        yield
    finally:
        if before is None:
            del os.environ[_VISIBLE_DEVICES]
        else:
            os.environ[_VISIBLE_DEVICES] = before
