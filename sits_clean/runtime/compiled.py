"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numba.extending

# Kernels call an intrinsic without its first parameter, which a type checker cannot know.
intrinsic: Any = numba.extending.intrinsic


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial kernel that releases the GIL, so that the caller owns the threads."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    # A read-only install without a writable home has nowhere to cache, and compiles on each start.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled
