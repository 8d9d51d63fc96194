"""Lazy xarray objects on the imagery's grid."""

import uuid
from itertools import product
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from sits_clean.imagery.files import Paths
from sits_clean.imagery.grid import Grid, coordinates
from sits_clean.imagery.opening import open_blocks


def open_cube(rasters: Paths, *, block_pixels: int | None = None, **settings: Any) -> xr.DataArray:
    """Open files, folders or globs as a lazy float32 cube, NaN where nothing was observed.

    The dimensions are (time, y, x), or (band, time, y, x) with extra bands. ``settings`` are the fields of
    :class:`~sits_clean.imagery.settings.ImagerySettings`. Each chunk holds whole profiles, and at most
    ``block_pixels`` of them if that is given; the values do not depend on it. ``attrs`` has the ``notes``
    on how the files were understood, the ``files`` read and the ``dropped_dates``.
    """
    blocks = open_blocks(rasters, block_pixels=block_pixels, **settings)
    leading = (len(blocks.bands), len(blocks.time)) if len(blocks.bands) > 1 else (len(blocks.time),)
    name = f"read-imagery-{uuid.uuid4().hex}"
    tasks = {(name, *(0,) * len(leading), *at): (blocks.reader(*at),) for at in np.ndindex(blocks.chunks.shape)}
    data = da.Array(tasks, name, (*((size,) for size in leading), *blocks.chunks.sizes), dtype=np.float32)
    attrs = {"notes": blocks.notes, "files": blocks.files, "dropped_dates": blocks.dropped_dates}
    return labelled_cube(data, blocks.bands, blocks.time, blocks.grid, attrs)


def labelled_cube(data: Any, bands: list[str], time: np.ndarray, grid: Grid, attrs: dict) -> xr.DataArray:
    """Values with the coordinates that every stage expects."""
    coords = {"time": time.astype("datetime64[ns]") if time.dtype.kind == "M" else time, **coordinates(grid)}
    if len(bands) > 1:
        coords["band"] = bands
    cube = xr.DataArray(data, coords, ("band", "time", "y", "x")[-data.ndim :], "ndvi", attrs)
    cube.encoding["grid_mapping"] = "spatial_ref"
    return cube


def mosaic(cube: xr.DataArray, blocks: list[Any], dtypes: dict[str, type]) -> xr.Dataset:
    """Lazy layers on the cube's grid, from a delayed dictionary of arrays for each of its blocks."""
    shapes, across = list(product(cube.chunksizes["y"], cube.chunksizes["x"])), len(cube.chunksizes["x"])
    layers = {}
    for name, dtype in dtypes.items():
        tiles = [da.from_delayed(block[name], shape, dtype) for block, shape in zip(blocks, shapes, strict=True)]
        layers[name] = ("y", "x"), da.block([tiles[at : at + across] for at in range(0, len(tiles), across)])
    return xr.Dataset(layers, {name: cube.coords[name] for name in ("y", "x", "spatial_ref")})
