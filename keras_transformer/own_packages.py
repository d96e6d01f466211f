"""Finds this project's other packages when a user's own file, such as `serving.py`, hides them."""

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]


def claim(*packages: str) -> None:
    """Makes these names mean our packages from now on. It is for a process that is all ours."""
    for package in filter(_is_hidden, packages):
        _take_out(package)
        _load(package)


def _is_hidden(package: str) -> bool:
    found = sys.modules.get(package) or find_spec(package)
    origin = getattr(found, "__file__", None) or getattr(found, "origin", None)
    return not origin or Path(origin).resolve() != (_ROOT / package / "__init__.py").resolve()


def _take_out(package: str) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]


def _load(package: str) -> None:
    spec = PathFinder.find_spec(package, [str(_ROOT)])
    assert spec is not None
    assert spec.loader is not None
    sys.modules[package] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[package])
