"""Ctrl-C and SIGTERM during training wait for the end of the step, so that it can be saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator

_SIGNALS = signal.SIGINT, signal.SIGTERM


@contextlib.contextmanager
def deferred_signals() -> Iterator[threading.Event]:
    """Yields an event that the first signal sets. A second one acts as usual."""
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # Only that one gets signals.
        yield asked
        return

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def defer(*_: object) -> None:
        asked.set()
        restore()

    usual = {number: signal.signal(number, defer) for number in _SIGNALS}
    try:
        yield asked
    finally:
        restore()
    if asked.is_set():
        raise KeyboardInterrupt
