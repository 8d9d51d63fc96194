"""Lazy xarray objects on the imagery's grid."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from sits_clean.features.schema import Schema
from sits_clean.imagery.grid import Grid, coordinates, grid_of

FROM_FILES = "read-imagery"  # begins the Dask name of a cube that nothing has changed since `open_cube`


@dataclass(frozen=True)
class CubeInfo:
    """What the stages need to know about a cube."""

    grid: Grid
    schema: Schema
    dropped_dates: tuple[str, ...]  # steps on which nothing was observed
    notes: tuple[str, ...]
    files: tuple[str, ...]


def describe(cube: xr.DataArray) -> CubeInfo:
    """The facts about a cube from ``open_cube`` or ``as_cube``."""
    bands = cube["band"].to_numpy().tolist() if "band" in cube.dims else ["ndvi"]
    lists = (tuple(cube.attrs.get(name, ())) for name in ("dropped_dates", "notes", "files"))
    return CubeInfo(grid_of(cube), Schema.of_cube(bands, cube["time"].to_numpy()), *lists)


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
