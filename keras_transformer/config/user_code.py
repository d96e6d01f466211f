"""Functions of the user's own, which a config names as `MODULE:FUNCTION`.

Only a config's settings come here. What a manifest or a report repeats of them is never imported.
"""

import contextlib
import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from keras_transformer.errors import InputError, first_line


class FunctionName(NamedTuple):
    folder: str  # Empty for a module that is installed.
    module: str
    function: str

    @classmethod
    def parse(cls, name: str) -> "FunctionName":
        """From `MODULE:FUNCTION`, which `locate_function` may have put a folder before."""
        path, _, function = name.rpartition(":")
        folder, module = os.path.split(path)
        if not all(map(str.isidentifier, [*module.split("."), function])):
            raise ValueError(f'{name!r} is not MODULE:FUNCTION, as in "checks:customize"')
        return cls(folder, module, function)

    def __str__(self) -> str:
        return f"{self.module}:{self.function}"


def locate_function(name: str, beside: Path) -> str:
    """With its module's folder before it, if that is `beside` or the current one."""
    package = name.partition(":")[0].partition(".")[0]
    for folder in (beside, Path()):
        if (folder / f"{package}.py").is_file() or any((folder / package).glob("*.py")):
            return os.path.join(folder.absolute(), name)
    return name


def load_function(name: str, setting: str) -> Callable[..., Any]:
    named = FunctionName.parse(name)
    if named.folder and named.folder not in sys.path:
        sys.path.append(named.folder)  # Last, so that no file beside it hides a library.
    with blaming(name, setting):
        module = importlib.import_module(named.module)
    # In a cluster's container, the folder may be missing and the module installed.
    if os.path.isdir(named.folder) and not Path(module.__file__ or "/").is_relative_to(
        named.folder
    ):
        raise InputError(
            f"{setting}: an installed module is also called {named.module}. "
            f"Rename the one in {named.folder}."
        )
    function: object = getattr(module, named.function, None)
    if not callable(function):
        raise InputError(f"{setting}: {module.__file__} has no function {named.function}.")
    return function


@contextlib.contextmanager
def blaming(name: str, setting: str) -> Iterator[None]:
    """Turns an exception into one line, which names the last line of the user's that ran."""
    named = FunctionName.parse(name)
    try:
        yield
    except Exception as error:
        place = str(named)
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__") == named.module:
                place = f"{frame.f_code.co_filename}, line {line}"
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{setting}: {place}: {kind}{first_line(error)}") from error
