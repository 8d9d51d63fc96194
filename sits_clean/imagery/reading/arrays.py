"""Arrays that other libraries made (rioxarray, odc-stac, Zarr), as layers like those of files."""

import re
import warnings
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import numpy as np
import xarray as xr
from rasterio.windows import Window

from sits_clean.errors import InputError, listed
from sits_clean.formats.crs import raster_crs
from sits_clean.formats.dates import find_stamps, read_series
from sits_clean.formats.names import has_word, natural_order
from sits_clean.imagery.grid import grid_of
from sits_clean.imagery.images import File, Layer, Source, cf_limits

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
    tags = [attrs.get(key) for key in ("_FillValue", "nodata", "missing_value")]
    # xarray has already turned the fill value of its encoding into NaN.
    tags.append(np.nan if array.encoding.get("_FillValue") is not None else None)
    nodata = next((float(np.ravel(tag)[0]) for tag in tags if tag is not None), None)
    scale, offset, kind = float(attrs.get("scale_factor", 1)), float(attrs.get("add_offset", 0)), array.dtype.name
    time = array["time"].to_numpy()
    names = [f"{name} {str(moment)[:10]}" if time.dtype.kind == "M" else name for moment in time]
    limits = cf_limits(attrs, kind)
    return [Layer(source, step, kind, nodata, scale, offset, text, *limits) for step, text in enumerate(names, 1)]


def zarr_layers(file: File) -> list[Layer]:
    """The layers of a Zarr store."""
    try:
        with warnings.catch_warnings(action="ignore"):
            store = xr.open_dataset(file.disk, engine="zarr", mask_and_scale=False)
        if (sidecar := file.disk / "pam.aux.xml").exists():  # where GDAL may keep the CRS
            store.attrs.setdefault("crs", ElementTree.parse(sidecar).findtext(".//SRS"))
        arrays = variables(store)
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    except (ImportError, OSError, ValueError, KeyError, ElementTree.ParseError) as error:
        raise InputError(
            f"{file.path}: xarray cannot open this Zarr store ({str(error)[:120]}). Reading one needs the 'zarr' extra."
        ) from None
    files = tuple(sorted(path for path in file.disk.rglob("*") if path.is_file()))
    # GDAL stores a stack as the variables Band1, Band2…
    names = sorted(arrays, key=natural_order)
    layers = [layer for name in names for layer in array_layers(file, re.sub(r"^Band\d+$", "", name), arrays[name])]
    for layer in layers:
        layer.source.files = files
    return layers


def variables(data: xr.DataArray | xr.Dataset) -> dict[str, xr.DataArray]:
    """Each variable or band as (time, y, x), north up, with dates or numbers along time and a ``spatial_ref``."""
    if isinstance(data, xr.Dataset):
        data = data.set_coords([name for name in data.data_vars if data[name].ndim == 0])
        shared = {key: data.attrs[key] for key in {"crs", "transform"} & data.attrs.keys()}
        rasters = [array.assign_attrs(shared | array.attrs) for array in data.values() if array.ndim >= 2]
        # The bounds of a coordinate have two dimensions as well.
        rasters = [array for array in rasters if {"x", "y"} <= set(_axes(array).values())] or rasters
        return {name: band for array in rasters for name, band in variables(array).items()}
    array = _arranged(data)
    if array.sizes.get("band", 1) == 1:
        name = next((name for name in np.ravel(data.coords.get("band", [])).tolist() if isinstance(name, str)), None)
        # A band that only served to compute or to mask NDVI leaves its coordinate behind.
        name = None if has_word(str(data.name), "ndvi") else name
        return {name or str(data.name or ""): array.squeeze("band", drop=True) if "band" in array.dims else array}
    return {str(band): array.isel(band=at, drop=True) for at, band in enumerate(array["band"].to_numpy())}


def _axes(array: xr.DataArray) -> dict[Any, str]:
    return {dim: axis for dim in array.dims for axis, known in _AXES.items() if str(dim).lower() in known}


def _arranged(array: xr.DataArray) -> xr.DataArray:
    names = _axes(array)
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
    array = _centred(array) if "epsg" in array.coords and {"x", "y"} <= set(array.dims) else array
    array = array.reset_coords(drop=True).rename({dim: axis for dim, axis in names.items() if dim != axis})
    array = array.assign_coords(time=time, spatial_ref=xr.Variable((), 0, mapping))
    if array.dtype == np.float16 or not array.dtype.isnative:  # the kernels take neither
        array = array.astype(np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("="))
    flipped = [axis for axis, sign in (("x", 1), ("y", -1)) if sign * float(array[axis][-1] - array[axis][0]) < 0]
    return array.isel(dict.fromkeys(flipped, slice(None, None, -1))).transpose(..., "time", "y", "x")


def _centred(array: xr.DataArray) -> xr.DataArray:
    """Move coordinates that lie on pixel corners, as stackstac's do by default, to the centres.

    Its ``transform`` says where the corners are. Without it, they are known as multiples of the pixel size.
    """
    x, y = array["x"].to_numpy(), array["y"].to_numpy()
    if "transform" in array.attrs:
        across, _, left, _, down, top = tuple(array.attrs["transform"])[:6]
    elif min(x.size, y.size) > 1 and "spatial_ref" not in array.coords:
        across, left, down, top = np.ptp(x) / (x.size - 1), 0, -np.ptp(y) / (y.size - 1), 0
    else:
        return array
    steps = np.array([(x[0] - left) / across, (y[0] - top) / down])
    return (
        array.assign_coords(x=x + across / 2, y=y + down / 2) if np.abs(steps - steps.round()).max() < 0.01 else array
    )


def _mapping(array: xr.DataArray, geographic: bool) -> dict[str, str]:
    """The grid mapping's attributes, from wherever the library that made the cube keeps its CRS."""
    for coordinate in array.coords.values():
        if wkt := coordinate.attrs.get("crs_wkt") or coordinate.attrs.get("spatial_ref"):
            return {"crs_wkt": wkt} | {key: coordinate.attrs[key] for key in {"GeoTransform"} & coordinate.attrs.keys()}
    stated = array.attrs.get("crs") or array.attrs.get("_CRS", {}).get("wkt")
    crs = stated or (int(array["epsg"]) if "epsg" in array.coords else 4326 if geographic else None)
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
