"""Which devices train, in what precision, and whether under XLA."""

import functools
import os
from collections import Counter
from pathlib import Path

import tensorflow as tf

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import TrainSettings
from keras_transformer.config.tf_config import current_worker
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.runtime.hardware import has_bfloat16, usable_cores

# The lowest compute capability whose tensor cores support each precision.
GPU_PRECISIONS = {"mixed_bfloat16": (8, 0), "mixed_float16": (7, 0), "float32": (0, 0)}
# Up to this d_model, a layer's ops are too small for two cores to share well.
NARROW_MODEL = 128
# A smaller batch is not worth halving for that.
MIN_HALVED_TOKENS = 2048


# One per process: a second strategy would reuse the first's collective keys for other shapes.
@functools.cache
def mirrored_strategy() -> tf.distribute.Strategy:
    """A replica on each GPU or, without any, on each logical CPU device.

    With several machines in `TF_CONFIG`, this waits for all of them, and must run before any op.
    """
    if current_worker().machines > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def describe_devices() -> str:
    """As in "on 2 × NVIDIA H100", or "on the CPU"."""
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    names = Counter(gpu.get("device_name", "GPU") for gpu in details)
    return f"on {', '.join(f'{count} × {name}' for name, count in names.items()) or 'the CPU'}"


def choose_precision(setting: str, base_model: Path | None = None) -> str:
    """Resolves `auto` by the hardware, since emulated half precision is slower than float32."""
    if setting != "auto":
        return setting
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        oldest = min(gpu.get("compute_capability", (0, 0)) for gpu in details)
        best = next(name for name, needed in GPU_PRECISIONS.items() if oldest >= needed)
        # With T5's pretrained weights, activations overflow float16.
        origin = read_manifest(base_model).pretrained if base_model else None
        is_t5 = origin is not None and origin.family == "t5"
        return "float32" if is_t5 and best == "mixed_float16" else best
    return "mixed_bfloat16" if has_bfloat16() else "float32"


def choose_xla(setting: str) -> bool:
    """Resolves `auto`. On a CPU, compiling each shape takes longer than most runs would gain."""
    return setting == "on" or (setting == "auto" and bool(tf.config.get_visible_devices("GPU")))


# With `give_each_slice_a_core`, this trains `tiny` about a tenth faster on two cores.
def slices_at_once(d_model: int, xla: bool) -> int:
    """How many slices of a batch a device runs side by side. XLA's cannot overlap."""
    return 1 if d_model > NARROW_MODEL or xla or tf.config.get_visible_devices("GPU") else 2


def is_sliced(settings: TrainSettings, passes: int, at_once: int) -> bool:
    """Whether a batch runs in slices: to fit the device, or to run them side by side."""
    tokens = settings.batch_tokens * passes
    return tokens > settings.device_tokens or (at_once > 1 and tokens >= MIN_HALVED_TOKENS)


def give_each_slice_a_core(model: Architecture, settings: TrainSettings) -> None:
    """On two cores, two slices are fastest with one thread an op. Call it before any op runs."""
    is_halved = model.d_model <= NARROW_MODEL and is_sliced(settings, passes=1, at_once=2)
    if is_halved and settings.xla != "on" and usable_cores() == 2:
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
