"""Which devices train, and in what precision."""

import functools
from pathlib import Path

import tensorflow as tf

BFLOAT16_CPU_FLAGS = {"avx512_bf16", "amx_bf16"}
BFLOAT16_COMPUTE_CAPABILITY = (8, 0)
CPU_INFO = Path("/proc/cpuinfo")


# One for the process: a second would reuse the first's collective keys for other shapes.
@functools.cache
def mirrored_strategy() -> tf.distribute.MirroredStrategy:
    """A replica on each GPU or, without any, on each logical CPU device."""
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def choose_precision(setting: str) -> str:
    """Resolves `auto`. Emulated bfloat16 is slower than float32, so it takes the hardware."""
    if setting != "auto":
        return setting
    return "mixed_bfloat16" if _hardware_has_bfloat16() else "float32"


def _hardware_has_bfloat16() -> bool:
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return all(
            gpu.get("compute_capability", (0, 0)) >= BFLOAT16_COMPUTE_CAPABILITY for gpu in details
        )
    return CPU_INFO.exists() and not BFLOAT16_CPU_FLAGS.isdisjoint(CPU_INFO.read_text().split())
