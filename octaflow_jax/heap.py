"""Suits glibc's allocator to work on large arrays. Other C libraries are left as they are."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # From malloc.h.


def keep_working_memory() -> None:
    """Reuses blocks of up to 64 MB, twice the usual limit and enough for the bundled models.

    Fresh pages would take a sixth of a prediction's time, and an eighth of a measurement's.
    Keeping larger blocks would fragment the heap.
    """
    if _GLIBC:
        _GLIBC.mallopt(_MMAP_THRESHOLD, 64 << 20)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 128 << 20)


def release() -> None:
    """Returns freed memory to the system. Compiling a large network leaves gigabytes of it."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
