"""Finds this project's other packages when a user's own file, such as `serving.py`, hides them."""

import contextlib
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType

_ROOT = Path(__file__).resolve().parents[1]
_set_aside: dict[str, ModuleType] = {}  # Ours, while their names are the user's.


def claim(*packages: str) -> None:
    """Makes these names mean our packages from now on. It is for a process that is all ours."""
    for package in filter(_is_hidden, packages):
        _take_out(package)
        _load(package)


@contextlib.contextmanager
def borrowed(package: str) -> Iterator[None]:
    """Inside, the name means our package. Before and after, it means what the user has."""
    if not _is_hidden(package):
        yield
        return
    theirs = _take_out(package)
    sys.modules.update(_set_aside)
    try:
        if package not in sys.modules:
            _load(package)
        yield
    finally:
        _set_aside.update(_take_out(package))
        sys.modules.update(theirs)


def _is_hidden(package: str) -> bool:
    found = sys.modules.get(package) or find_spec(package)
    origin = getattr(found, "__file__", None) or getattr(found, "origin", None)
    return not origin or Path(origin).resolve() != (_ROOT / package / "__init__.py").resolve()


def _take_out(package: str) -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == package]
    return {name: sys.modules.pop(name) for name in names}


def _load(package: str) -> None:
    spec = PathFinder.find_spec(package, [str(_ROOT)])
    assert spec is not None
    assert spec.loader is not None
    sys.modules[package] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[package])
