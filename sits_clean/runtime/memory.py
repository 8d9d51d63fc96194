"""Making freed memory available again."""

import ctypes
import os
import platform

from sits_clean.runtime.threads import thread_count

M_ARENA_MAX = -8  # from glibc's malloc.h


def pool_memory() -> None:
    """Let libraries and threads reuse what the others have freed. It holds for the whole process."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, max(1, thread_count(None) // 2))


def release_memory() -> None:
    """Give back what a finished stage has freed. The allocators would hold on to it, in pieces too small to reuse."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
