"""What a command sets up in its process, before it imports TensorFlow."""

import atexit
import gc
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_PACKAGES = "serving", "components", "pipeline"
_ROOT = Path(__file__).resolve().parents[2]


class _OwnPackagesFirst:
    """A user's own `pipeline.py` on PYTHONPATH would otherwise hide our package of that name."""

    @staticmethod
    def find_spec(name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(_ROOT)]) if name in _PACKAGES else None


def unload_own_packages() -> None:
    """For another project's pipeline, which may have packages named as ours are."""
    sys.meta_path.remove(_OwnPackagesFirst)
    for name in [name for name in sys.modules if name.partition(".")[0] in _PACKAGES]:
        del sys.modules[name]
    os.environ.pop("PYTHONSAFEPATH", None)


def prepare_process() -> None:
    # TensorFlow leaves oneDNN off on CPUs from before 2019, though it is faster there too.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # Otherwise a process takes nearly all of a GPU's memory, and `serve` would starve `run`.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # Beam starts its workers with `python -m`, which would import a user's `components` folder.
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    # Imports and tracing make millions of lasting objects, for the collector to visit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Freeing traced graphs one by one can take half a minute.
    if _OwnPackagesFirst not in sys.meta_path:
        sys.meta_path.insert(0, _OwnPackagesFirst)
