"""Open datasets, kept from one block to the next.

Opening a GeoTIFF costs as much as decoding a tile of it. But GDAL holds on to every block that an open
dataset has decoded, up to a twentieth of the machine's memory. The stages lower that limit while they run. Elsewhere
it is the user's own setting, and a handle is closed once it has decoded its share of a budget.
"""

import os
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rasterio
from rasterio.env import get_gdal_config
from rasterio.errors import NotGeoreferencedWarning

from sits_clean.imagery.grid import Window
from sits_clean.runtime.threads import WARNINGS_LOCK

MAX_IDLE = 150  # macOS allows a process 256 open files
BUDGET = 160_000_000  # bytes, and as much again for blocks that are about to be needed
CACHE_BYTES = 128 * 2**20
_LOCK = threading.Lock()


def environment() -> rasterio.Env:
    """GDAL's settings for reading. It would otherwise leave an index file beside each .tar.gz."""
    return rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE", CPL_VSIL_GZIP_WRITE_PROPERTIES="NO")


def small_cache(holds_strips: bool = False, **options: str) -> rasterio.Env:
    """Limit GDAL's cache, for all threads. If strips wait in it for the next blocks, it must have room for them."""
    return rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES + 2 * BUDGET * holds_strips, **options)


def open_quietly(path: str, **options: str) -> Any:
    """Open a raster without the warning that it has no position, which the caller checks for itself."""
    with WARNINGS_LOCK, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path, **options)


@dataclass(eq=False)
class _Handle:
    dataset: Any
    version: tuple[int, ...]
    decoded: int = 0
    blocks: Window | None = None


_IDLE: weakref.WeakSet[_Handle] = weakref.WeakSet()


class Handles:
    """The idle handles of one file. They close with this object, and a pickled copy starts without any."""

    def __init__(self, disk: Path, path: str, driver: str) -> None:
        self._file = disk, path, driver
        self._idle: list[_Handle] = []

    def __reduce__(self) -> tuple:
        return Handles, self._file

    @contextmanager
    def borrowed(self, blocks: Window, depth: int, needed_again: bool) -> Iterator[Any]:
        """A dataset for this thread alone, about to decode ``blocks`` of ``depth`` bytes a pixel.

        Strips under a narrow window are ``needed_again`` by the next, and worth more than the usual share.
        """
        disk, path, driver = self._file
        status = disk.stat()
        # A handle is no use for a file that has changed, nor in a forked process, which shares its position.
        version = os.getpid(), status.st_size, status.st_mtime_ns
        with _LOCK:
            handle = self._idle.pop() if self._idle else None
            if handle:
                _IDLE.discard(handle)
            share = BUDGET / max(len(_IDLE), 32)
        if handle is None or handle.version != version or (handle.blocks != blocks and handle.decoded > share):
            # Looking up the CRS again would be most of the cost of opening a GeoTIFF.
            options = {"GEOREF_SOURCES": "NONE"} if driver == "GTiff" else {}
            with environment():
                handle = _Handle(open_quietly(path, driver=driver, **options), version)
        yield handle.dataset
        if get_gdal_config("GDAL_CACHEMAX") <= CACHE_BYTES + 2 * BUDGET:
            handle.decoded = blocks.size * depth  # GDAL lets go of earlier blocks by itself
        elif handle.blocks != blocks:
            handle.decoded += blocks.size * depth
        handle.blocks = blocks
        with _LOCK:
            spare = 2 * BUDGET - sum(idle.decoded for idle in _IDLE) if needed_again else share
            keep = len(_IDLE) < MAX_IDLE and handle.decoded < spare
            if keep:
                _IDLE.add(handle)
                self._idle.append(handle)
        if not keep:
            handle.dataset.close()
