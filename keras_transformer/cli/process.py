"""What a command sets up in its process, before it imports TensorFlow."""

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


def prepare_process() -> None:
    # TensorFlow leaves oneDNN off on CPUs from before 2019, though it is faster there too.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # Beam starts its workers with `python -m`, which would import a user's `components` folder.
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    if _OwnPackagesFirst not in sys.meta_path:
        sys.meta_path.insert(0, _OwnPackagesFirst)
