"""Let a task on a Dask worker reuse the memory that it frees.

Dask starts its workers with `MALLOC_TRIM_THRESHOLD_`, so that they look no larger than their data.
glibc then gets every array of over 128 kB anew from the system, which halves the speed of a match.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of `mallopt`
_USUAL_MMAP, _MOST_MMAP = 128 << 10, 32 << 20
_MOST_KEPT = 256 << 20


@contextmanager
def reused_memory() -> Iterator[None]:
    """Afterwards the worker has its own settings again, and the system gets the memory back."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    is_dasks = trim.isdigit() and "MALLOC_MMAP_THRESHOLD_" not in os.environ
    if not (is_dasks and platform.libc_ver()[0] == "glibc"):
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)
    libc.mallopt(_M_MMAP_THRESHOLD, _MOST_MMAP)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, int(trim))
        libc.mallopt(_M_MMAP_THRESHOLD, _USUAL_MMAP)
        libc.malloc_trim(0)
