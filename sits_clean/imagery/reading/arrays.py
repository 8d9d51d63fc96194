"""Arrays that other libraries made (rioxarray, odc-stac, Zarr), as layers like those of files."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from rasterio.windows import Window

from sits_clean.errors import InputError, listed
from sits_clean.formats.crs import raster_crs
from sits_clean.formats.dates import find_stamps, read_series
from sits_clean.imagery.grid import grid_of
from sits_clean.imagery.images import File, Layer, Source

_AXES = {
    "x": ("x", "lon", "longitude", "easting"),
    "y": ("y", "lat", "latitude", "northing"),
    "time": ("time", "t", "date", "dates", "datetime", "solar_day"),
}


@dataclass(eq=False)
class ArraySource(Source):
    """A lazy (time, y, x) array, whose steps are its bands."""

    array: Any = field(default=None, repr=False)

    def read(self, bands: list[int], window: Window) -> list[np.ndarray]:
        return list(self.array[np.subtract(bands, 1), *window.toslices()].to_numpy())


def array_layers(file: File, name: str, array: xr.DataArray) -> list[Layer]:
    """A layer for each step of one of the ``variables``."""
    attrs, stored = array.attrs, array.encoding.get("preferred_chunks", {})
    rows, columns = (max(array.chunksizes[axis]) if array.chunks else stored.get(axis, 512) for axis in "yx")
    source = ArraySource(file, grid_of(array), (rows, columns), len(array), array=array.variable)
    tags = [attrs.get(key) for key in ("_FillValue", "nodata", "missing_value")] + [array.encoding.get("_FillValue")]
    nodata = next((float(np.ravel(tag)[0]) for tag in tags if tag is not None), None)
    scale, offset = float(attrs.get("scale_factor", 1)), float(attrs.get("add_offset", 0))
    return [Layer(source, step, array.dtype.name, nodata, scale, offset, name) for step in range(1, len(array) + 1)]


def variables(data: xr.DataArray | xr.Dataset) -> dict[str, xr.DataArray]:
    """Each variable or band as (time, y, x), north up, with dates or numbers along time and a ``spatial_ref``."""
    if isinstance(data, xr.Dataset):
        data = data.set_coords([name for name in data.data_vars if data[name].ndim == 0])
        shared = {key: data.attrs[key] for key in {"crs", "transform"} & data.attrs.keys()}
        rasters = [array.assign_attrs(shared | array.attrs) for array in data.values() if array.ndim >= 2]
        return {name: band for array in rasters for name, band in variables(array).items()}
    array = _arranged(data)
    if array.sizes.get("band", 1) == 1:
        name = next((name for name in np.ravel(data.coords.get("band", [])).tolist() if isinstance(name, str)), None)
        return {name or str(data.name or ""): array.squeeze("band", drop=True) if "band" in array.dims else array}
    return {str(band): array.isel(band=at, drop=True) for at, band in enumerate(array["band"].to_numpy())}


def _arranged(array: xr.DataArray) -> xr.DataArray:
    names = {dim: axis for dim in array.dims for axis, known in _AXES.items() if str(dim).lower() in known}
    others = [dim for dim in array.dims if dim not in names]
    if not {"x", "y"} <= set(names.values()) or len(others) > 2 - ("time" in names.values()):
        raise InputError(f"The cube has the dimensions {listed(array.dims)}. Rename them to time, y and x.")
    if "time" not in names.values() and others:
        # rioxarray calls the dates of a stack "band".
        names[max(others, key=lambda dim: (array[dim].dtype.kind == "M", array.sizes[dim]))] = "time"
    names |= {dim: "band" for dim in others if dim not in names}
    if not all(dim in array.coords for dim, axis in names.items() if axis in ("x", "y")):
        raise InputError("The cube has no x and y coordinates. Assign those of the pixel centres.")
    if not array.size:
        raise InputError("The cube is empty. Select an area and a period that it covers.")
    mapping = _mapping(array, geographic=any(str(dim).lower().startswith("lon") for dim in names))
    if "time" not in names.values():
        array = array.expand_dims("time")
    time = _time(array, next((dim for dim, axis in names.items() if axis == "time"), "time"))
    array = array.reset_coords(drop=True).rename({dim: axis for dim, axis in names.items() if dim != axis})
    array = array.assign_coords(time=time, spatial_ref=xr.Variable((), 0, mapping))
    flipped = [axis for axis, sign in (("x", 1), ("y", -1)) if sign * float(array[axis][-1] - array[axis][0]) < 0]
    return array.isel(dict.fromkeys(flipped, slice(None, None, -1))).transpose(..., "time", "y", "x")


def _mapping(array: xr.DataArray, geographic: bool) -> dict[str, str]:
    """The grid mapping's attributes, from wherever the library that made the cube keeps its CRS."""
    for coordinate in array.coords.values():
        if wkt := coordinate.attrs.get("crs_wkt") or coordinate.attrs.get("spatial_ref"):
            return {"crs_wkt": wkt} | {key: coordinate.attrs[key] for key in {"GeoTransform"} & coordinate.attrs.keys()}
    crs = array.attrs.get("crs") or (int(array["epsg"]) if "epsg" in array.coords else 4326 if geographic else None)
    if crs is None:
        raise InputError(
            "The cube has no CRS. Give it one with cube.rio.write_crs(...), or open its Zarr or NetCDF file "
            'with decode_coords="all".'
        )
    return {"crs_wkt": raster_crs(str(crs)).to_wkt()}


def _time(array: xr.DataArray, dim: Any) -> np.ndarray:
    """Days from the coordinate or from rioxarray's band descriptions; failing that, 1, 2, 3…"""
    labels = array[dim].to_numpy()
    if labels.dtype.kind == "M":
        if np.isnat(labels).any():
            raise InputError("The cube's time coordinate has missing dates. Drop those steps or date them.")
        return labels
    described = array.attrs.get("long_name")
    for texts in (labels, described if isinstance(described, list | tuple) else ()):
        stamps = [found[0] for text in texts if (found := find_stamps(str(text))) and found[0].full]
        if len(stamps) == len(labels):
            return np.array(
                read_series(stamps, ["The cube's dates"] * len(stamps), "Assign datetime64 values."), "M8[s]"
            )
    return np.arange(1, len(labels) + 1)
