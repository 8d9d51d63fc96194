"""Open datasets, kept from one block to the next: opening a GeoTIFF costs as much as decoding a tile of it."""

import os
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio.env import get_gdal_config
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader

from sits_clean.imagery.reading.chunks import STRIP_BYTES
from sits_clean.runtime.threads import WARNINGS_LOCK

# Some of the files that a process may have open, which are 256 on macOS and mostly 1,024 on Linux.
MAX_IDLE = min(600, os.sysconf("SC_OPEN_MAX") * 3 // 5) if hasattr(os, "sysconf") else 600
CACHE_BYTES = 128 * 2**20
REOPEN_VALUES = 1_500_000
_LOCK = threading.Lock()
_KEPT: weakref.WeakSet[DatasetReader] = weakref.WeakSet()


def environment() -> rasterio.Env:
    """GDAL's settings for opening a local file."""
    return rasterio.Env(
        GDAL_DISABLE_READDIR_ON_OPEN="TRUE",
        CPL_VSIL_GZIP_WRITE_PROPERTIES="NO",  # no index file beside each .tar.gz
        CPL_VSIL_CURL_ALLOWED_FILENAME="none",  # no URL, wherever a sidecar may name one
        GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS="YES",  # xarray writes x and y without CF's attributes
    )


def small_cache(holds_strips: bool = False, **options: str) -> rasterio.Env:
    """Limit GDAL's cache, for all threads. If strips wait in it for the next blocks, it must have room for them."""
    return rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES + 2 * STRIP_BYTES * holds_strips, **options)


def empty_cache() -> None:
    """Drop what GDAL has decoded, which it would keep for as long as a dataset stays open."""
    with rasterio.Env(GDAL_CACHEMAX=0):
        pass


def open_quietly(path: str, drivers: list[str], **options: str) -> DatasetReader:
    """Open a raster without the warning that it has no position, which the caller checks for itself."""
    with WARNINGS_LOCK, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return DatasetReader(path, driver=drivers, sharing=False, **options)


class Handles:
    """The idle datasets of one file. They close with this object, and a pickled copy starts without any."""

    def __init__(self, disk: Path, path: str, driver: str, options: dict[str, str]) -> None:
        self._file = disk, path, driver, options
        self._idle: list[tuple[DatasetReader, tuple[int, ...], int]] = []

    def __reduce__(self) -> tuple:
        return Handles, self._file

    def with_options(self, **options: str) -> "Handles":
        return Handles(*self._file[:3], self._file[3] | options)

    @contextmanager
    def borrowed(self, values: int, continues_strips: bool) -> Iterator[DatasetReader]:
        """A dataset for this thread alone, to read so many values from, perhaps in the strips of the last read."""
        disk, path, driver, options = self._file
        status = disk.stat()
        # A dataset is no use for a file that has changed, nor in a forked process, which shares its position.
        version = os.getpid(), status.st_size, status.st_mtime_ns
        with _LOCK:
            dataset, opened, read = self._idle.pop() if self._idle else (None, None, 0)
        # GDAL keeps all that an open dataset has decoded. Outside `small_cache`, reopening costs less than that.
        stale = read > REOPEN_VALUES and get_gdal_config("GDAL_CACHEMAX") > CACHE_BYTES + 2 * STRIP_BYTES
        if dataset is None or opened != version or (stale and not continues_strips):
            read = 0
            with environment():
                dataset = open_quietly(path, [driver], **options)
        yield dataset
        with _LOCK:
            if dataset in _KEPT or len(_KEPT) < MAX_IDLE:
                _KEPT.add(dataset)
                self._idle.append((dataset, version, read + values))
