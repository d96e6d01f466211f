"""Keeps the libraries' logs off the terminal.

Much of it is written by C++ straight to the file descriptors, so those are what is redirected.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO


@contextlib.contextmanager
def output_to(path: Path) -> Iterator[TextIO]:
    """Appends all standard output and error to `path`. Yields the real standard output."""
    with path.open("ab") as log, open(os.dup(1), "w", encoding="utf-8") as terminal:
        real_error = os.dup(2)
        _redirect(log.fileno(), log.fileno())
        try:
            yield terminal
        finally:
            # What a full disk did not take is still buffered, and must not reach the terminal.
            with open(os.devnull, "wb") as nowhere:
                _redirect(nowhere.fileno(), nowhere.fileno())
            _redirect(terminal.fileno(), real_error)
            os.close(real_error)


def silenced() -> contextlib.AbstractContextManager[TextIO]:
    """For importing TensorFlow and loading a model, where failures arrive as exceptions."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    return output_to(Path(os.devnull))


def _redirect(output: int, error: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):  # A full disk must not keep the terminal from us.
            stream.flush()
    os.dup2(output, 1)
    os.dup2(error, 2)
