"""Gives freed memory back to the system, for the workers of the next stage."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # In malloc.h.
_MIB = 1 << 20


@contextlib.contextmanager
def returning_freed_memory() -> Iterator[None]:
    """glibc keeps up to 64 MB for each of SentencePiece's 16 threads, and more for the first."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_TRIM_THRESHOLD, _MIB)
    libc.malloc_trim(0)
    try:
        yield
    finally:
        libc.malloc_trim(0)
        # Once one is set, glibc no longer raises the thresholds itself. These are its highest.
        libc.mallopt(_M_TRIM_THRESHOLD, 64 * _MIB)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * _MIB)
