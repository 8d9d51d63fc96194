"""Returning freed memory to the system."""

import ctypes
import platform


def release_memory() -> None:
    """Give back what a finished stage has freed. The allocators would hold on to it, in pieces too small to reuse."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
