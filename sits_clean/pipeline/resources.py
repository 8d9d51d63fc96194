"""Fitting blocks and threads into the memory that a run may use."""

import numpy as np
import xarray as xr

from sits_clean.cleaning.vote.constants import MODELLED_CLASSES
from sits_clean.errors import InputError
from sits_clean.imagery.cube import describe
from sits_clean.imagery.opening import in_blocks_of
from sits_clean.runtime.threads import thread_count

# The libraries, a model and GDAL's caches.
FIXED_BYTES = 700_000_000
# A block lives as stored values, as floats and as profiles, while finished ones wait to be written.
BYTES_PER_VALUE = 14
BYTES_PER_PIXEL = 100
SMALLEST_BLOCK = 64 * 64
# Parcels and samples stay in memory for the whole run, and are copied as it goes.
BYTES_PER_PARCEL, BYTES_PER_SAMPLE, BYTES_PER_SAMPLE_VALUE = 2000, 500, 30
# The cleaner holds class probabilities for its training sample, and for one part of the other parcels at a time.
BYTES_PER_PARCEL_CLASS, PARCELS_AT_A_TIME = 250, 20_000


def table_bytes(parcels: int, samples: int, features: int, classes: int) -> int:
    cleaner = min(parcels, PARCELS_AT_A_TIME) * min(classes, MODELLED_CLASSES) * BYTES_PER_PARCEL_CLASS
    return cleaner + parcels * BYTES_PER_PARCEL + samples * (BYTES_PER_SAMPLE + features * BYTES_PER_SAMPLE_VALUE)


def within_memory(
    cube: xr.DataArray, memory: int | None, jobs: int | None, tables: int = 0
) -> tuple[xr.DataArray, int]:
    """The cube and the number of threads, with blocks made smaller, and then threads fewer, to fit ``memory``.

    ``tables`` is the number of bytes to leave for parcels and samples.
    """
    threads = thread_count(jobs)
    if memory is None:
        return cube, threads
    per_pixel = BYTES_PER_PIXEL + BYTES_PER_VALUE * len(describe(cube).schema)
    pixels = (memory - FIXED_BYTES - tables) // per_pixel
    if pixels < SMALLEST_BLOCK:
        needed = (FIXED_BYTES + tables + SMALLEST_BLOCK * per_pixel) / 1e6
        raise InputError(
            f"`memory={memory / 1e6:g}MB` is too little for this job. Give {np.ceil(needed):.0f}MB or more."
        )
    threads = min(threads, pixels // SMALLEST_BLOCK)
    largest = max(cube.chunksizes["y"]) * max(cube.chunksizes["x"])
    return in_blocks_of(cube, min(largest, pixels // threads)), threads
