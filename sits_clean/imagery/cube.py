"""Lazy xarray objects on the imagery's grid."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from pydantic import BaseModel, ConfigDict

from sits_clean.features.schema import Schema
from sits_clean.imagery.grid import Grid, coordinates, grid_of
from sits_clean.settings.imagery import ImagerySettings

FROM_FILES = "read-imagery"  # begins the Dask name of a cube that nothing has changed since `open_cube`


class RemoteInputs(BaseModel):
    """What was read from catalogues and servers, without any token."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    catalogues: list[str] = []  # those of the rasters given that are STAC
    items: list[dict[str, Any]] = []  # as STAC, with the assets that are read
    versions: dict[str, str] = {}  # of each remote file


class Provenance(BaseModel):
    """How a cube was made. It travels as a coordinate, which xarray keeps where it would drop attributes."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    index: str = "ndvi"
    notes: list[str] = []
    files: list[str] = []
    dropped_dates: list[str] = []
    settings: ImagerySettings | None = None
    masked: bool = False
    remote: RemoteInputs | None = None

    def followed_by(self, later: "Provenance") -> "Provenance":
        lists = {name: getattr(self, name) + getattr(later, name) for name in ("notes", "dropped_dates")}
        return self.model_copy(update={"index": later.index, "masked": self.masked or later.masked, **lists})


@dataclass(frozen=True)
class CubeInfo:
    """What the stages need to know about a cube."""

    grid: Grid
    schema: Schema
    dropped_dates: tuple[str, ...]  # steps on which nothing was observed
    notes: tuple[str, ...]
    files: tuple[str, ...]
    settings: ImagerySettings | None = None  # None for a cube that was made elsewhere
    masked: bool = False  # whether any cloud mask was applied
    remote: RemoteInputs | None = None


def provenance_of(cube: xr.DataArray | xr.Dataset) -> Provenance | None:
    record = cube.coords["provenance"].attrs.get("json") if "provenance" in cube.coords else None
    return Provenance.model_validate_json(record) if record else None


def describe(cube: xr.DataArray) -> CubeInfo:
    """The facts about a cube from ``open_cube`` or ``as_cube``."""
    made = provenance_of(cube) or Provenance()
    bands = np.ravel(cube["band"]).tolist() if "band" in cube.coords else [made.index]
    lists = tuple(made.dropped_dates), tuple(made.notes), tuple(made.files)
    schema = Schema.of_cube(bands, cube["time"].to_numpy())
    return CubeInfo(grid_of(cube), schema, *lists, made.settings, made.masked, made.remote)


def labelled_cube(data: da.Array, bands: list[str], time: np.ndarray, grid: Grid, made: Provenance) -> xr.DataArray:
    """Values with the coordinates that every stage expects."""
    coords = {"time": time.astype("datetime64[ns]") if time.dtype.kind == "M" else time, **coordinates(grid)}
    coords["provenance"] = ((), 0, {"json": made.model_dump_json()})
    if len(bands) > 1:
        coords["band"] = bands
    attrs = made.model_dump(include={"notes", "files", "dropped_dates"}) | {"grid_mapping": "spatial_ref"}
    return xr.DataArray(data, coords, ("band", "time", "y", "x")[-data.ndim :], bands[0], attrs)


def mosaic(cube: xr.DataArray, blocks: list[Any], dtypes: dict[str, type]) -> xr.Dataset:
    """Lazy layers on the cube's grid, from a delayed dictionary of arrays for each of its blocks."""
    shapes, across = list(product(cube.chunksizes["y"], cube.chunksizes["x"])), len(cube.chunksizes["x"])
    layers = {}
    for name, dtype in dtypes.items():
        tiles = [da.from_delayed(block[name], shape, dtype) for block, shape in zip(blocks, shapes, strict=True)]
        layers[name] = ("y", "x"), da.block([tiles[at : at + across] for at in range(0, len(tiles), across)])
    return xr.Dataset(layers, {name: cube.coords[name] for name in ("y", "x", "spatial_ref")})
