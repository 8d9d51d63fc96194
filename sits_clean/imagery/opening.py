"""Files as blocks of masked NDVI."""

import os
import uuid
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from sits_clean.errors import InputError
from sits_clean.formats.names import feature_word
from sits_clean.imagery.chunks import Chunks, choose_chunks
from sits_clean.imagery.cube import FROM_FILES, labelled_cube
from sits_clean.imagery.files import Paths
from sits_clean.imagery.images import Image, When
from sits_clean.imagery.reader import Block, BlockReader, read_day
from sits_clean.imagery.survey import Survey, survey
from sits_clean.settings.imagery import ImagerySettings

MAX_BLOCKS = 1_000_000


def open_cube(rasters: Paths, *, block_pixels: int | None = None, **settings: Any) -> xr.DataArray:
    """Open files, folders or globs as a lazy float32 cube, NaN where nothing was observed.

    The dimensions are (time, y, x), or (band, time, y, x) with extra bands. ``settings`` are the fields of
    :class:`~sits_clean.settings.imagery.ImagerySettings`. Each chunk holds whole profiles, and at most
    ``block_pixels`` of them if that is given; the values do not depend on it. ``attrs`` has the ``notes``
    on how the files were understood, the ``files`` read and the ``dropped_dates``.
    """
    found = survey(rasters, settings)
    found.findings.raise_problems()
    assert found.grid is not None
    grid, days = found.grid, observed_days(found)
    bands = ["ndvi", *map(feature_word, found.settings.extra_bands)]
    time = np.array(list(days), "datetime64[D]" if isinstance(next(iter(days)), date) else np.int64)
    reader = BlockReader(grid, list(days.values()))
    if found.settings.step:
        regular = _regular_dates(time, found.settings)
        found.findings.note(f"Resampled from {len(time)} dates to {len(regular)}, every {found.settings.step} days.")
        reader = BlockReader(grid, reader.series, time.astype(np.float64), regular.astype(np.float64))
        time = regular

    layers = [layer for images in days.values() for image in images for layer in image.layers]
    chunks = choose_chunks(grid, layers, len(bands) * max(len(days), len(time)), block_pixels)
    if np.prod(chunks.shape) > MAX_BLOCKS:
        raise InputError(
            f"The cube would have over {MAX_BLOCKS:,} blocks. Map part of it with `aoi`, or use fewer dates."
        )
    if chunks.repeats > 5 and not block_pixels:
        found.findings.note("The files' layout makes reading slow; gdal_translate -co TILED=YES rewrites them.")

    files = [layer.source.file.disk for image in found.images for layer in image.layers] + found.metadata
    others = found.settings.dates, found.settings.grid, found.settings.aoi
    files += [Path(path).absolute() for path in others if path and os.path.isfile(path)]  # noqa: PTH113
    attrs = {
        "notes": found.findings.notes,
        "files": list(dict.fromkeys(map(str, files))),
        "dropped_dates": [str(when) for when in found.days if when not in days],
    }
    return labelled_cube(_lazy(reader, chunks, len(bands), len(time)), bands, time, grid, attrs)


def _lazy(reader: Callable[..., np.ndarray], chunks: Chunks, bands: int, dates: int) -> da.Array:
    leading = (bands, dates) if bands > 1 else (dates,)
    name = f"{FROM_FILES}-{'strips-' * chunks.holds_strips}{uuid.uuid4().hex}"
    tasks = {
        (name, *(0,) * len(leading), *at): (partial(reader, *chunks.window(*at)),) for at in np.ndindex(chunks.shape)
    }
    return da.Array(tasks, name, (*((size,) for size in leading), *chunks.sizes), dtype=np.float32)


def in_blocks_of(cube: xr.DataArray, pixels: int) -> xr.DataArray:
    """The same cube in blocks of at most so many pixels, without opening its files again."""
    if not cube.data.name.startswith(FROM_FILES):
        return cube.chunk(dict.fromkeys("yx", int(pixels**0.5)))
    reader = next(iter(cube.data.dask.values()))[0].func
    layers = [layer for images in reader.series for image in images for layer in image.layers]
    # A memory budget has no room for the larger cache, so strips are decoded again instead.
    chunks = replace(choose_chunks(reader.grid, layers, 1, pixels), holds_strips=False)
    return cube.copy(data=_lazy(reader, chunks, cube.sizes.get("band", 1), cube.sizes["time"]))


def observed_days(found: Survey) -> dict[When, list[Image]]:
    """The dates on which some pixel of the grid has a value. Each is read only until one turns up."""
    assert found.grid is not None
    days = found.days
    empty = dict(days)
    layers = [layer for image in found.images for layer in image.layers]
    for window in choose_chunks(found.grid, layers, len(days)).scattered():
        block = Block(found.grid, window, (layer for day in empty.values() for image in day for layer in image.layers))
        plane = np.empty((1, *window.shape), np.float32)
        for when, images in list(empty.items()):
            read_day(images, block, plane)
            if not np.isnan(plane).all():
                del empty[when]
        if not empty:
            return days
    if len(empty) == len(days):
        masked = [mask for image in found.images for mask in image.masks]
        remedy = "Add clearer dates, or check `mask_rule` and `nodata`."
        if not all(mask.certain for mask in masked):
            remedy = 'If 0 in the masks means cloud, give `mask_rule="zero"`.'
        raise InputError(f"Every pixel of every date is {'masked or ' * bool(masked)}missing. {remedy}")
    found.findings.note(f"{len(empty)} of {len(days)} dates have no clear pixel and are dropped: {{}}.", *empty)
    return {when: images for when, images in days.items() if when not in empty}


def _regular_dates(observed: np.ndarray, settings: ImagerySettings) -> np.ndarray:
    start, end = (
        np.datetime64(settings.start or observed[0], "D"),
        np.datetime64(settings.end or observed[-1], "D"),
    )
    return np.arange(start, end + np.timedelta64(1, "D"), np.timedelta64(settings.step or 1, "D"))
