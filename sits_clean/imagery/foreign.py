"""Cubes made elsewhere (rioxarray, odc-stac, Zarr), brought to the form that every stage reads."""

from datetime import date
from typing import Any

import numpy as np
import xarray as xr

from sits_clean.errors import InputError, listed
from sits_clean.formats.crs import raster_crs
from sits_clean.formats.dates import find_stamps, read_series
from sits_clean.formats.names import feature_word, has_word
from sits_clean.imagery.chunks import USUAL_VALUES, Chunks
from sits_clean.imagery.cube import labelled_cube
from sits_clean.imagery.grid import grid_of
from sits_clean.imagery.reader import NDVI_RANGE
from sits_clean.imagery.scales import infer_scale, untagged_fill, weigh

_AXES = {
    "x": ("x", "lon", "longitude", "easting"),
    "y": ("y", "lat", "latitude", "northing"),
    "time": ("time", "t", "date", "dates", "datetime", "solar_day"),
}
_COMPUTE_NDVI = "Pass NDVI: (nir - red) / (nir + red), of masked reflectance with its offset applied."


def as_cube(array: xr.DataArray | xr.Dataset) -> xr.DataArray:
    """``array`` as a lazy float32 cube like those of :func:`~sits_clean.imagery.cube.open_cube`.

    Dimensions are renamed and ordered, dates sorted and merged by day, empty ones dropped, and the scale
    and fill values are applied as for files. A cube that has been through this already is only rechunked.
    """
    array = _variable(array)
    own = "dropped_dates" in array.attrs and array.dtype == np.float32 and {"time", "y", "x"} <= set(array.dims)
    if own and _in_order(array):
        array = array.transpose(..., "time", "y", "x")
        return _chunked(array)
    array = _chunked(_arranged(array))
    grid, notes = grid_of(array), list(array.attrs.get("notes", [])) if own else []
    bands = [feature_word(str(band)) for band in array["band"].to_numpy()] if "band" in array.dims else ["ndvi"]
    data = array.data if own else _physical(array, notes)
    data, time = _by_day(data, array["time"].to_numpy(), notes)
    seen = _observed(data[0] if data.ndim == 4 else data)
    dropped = [str(when) for when in time[~seen]]
    if dropped:
        notes.append(f"{len(dropped)} of {len(time)} dates have no clear pixel and are dropped: {listed(dropped, 3)}.")
        data = data[..., np.flatnonzero(seen), :, :]
    attrs = {"notes": notes, "files": array.attrs.get("files", []) if own else [], "dropped_dates": dropped}
    return _chunked(labelled_cube(data, bands, time[seen], grid, attrs))


def _in_order(cube: xr.DataArray) -> bool:
    time, y, x = (cube[axis].to_numpy() for axis in ("time", "y", "x"))
    rising = all((axis[1:] > axis[:-1]).all() for axis in (time, y[::-1], x))
    return rising and time.size > 0 and "spatial_ref" in cube.coords


def _variable(array: Any) -> xr.DataArray:
    if isinstance(array, xr.DataArray):
        return array
    if not isinstance(array, xr.Dataset):
        raise InputError(f"A cube is an xarray DataArray, not a {type(array).__name__}. Open files with open_cube.")
    array = array.set_coords([name for name in array.data_vars if array[name].ndim == 0])
    names = [name for name in array.data_vars if array[name].ndim >= 2]
    chosen = [name for name in names if has_word(str(name), "ndvi")] or names
    if len(chosen) != 1:
        raise InputError(f"The Dataset has the variables {listed(names)}. {_COMPUTE_NDVI}")
    variable = array[chosen[0]]
    return variable.assign_attrs({key: array.attrs[key] for key in {"crs"} & array.attrs.keys()} | variable.attrs)


def _arranged(array: xr.DataArray) -> xr.DataArray:
    """Standard dimensions, north up, with dates or numbers along time and a ``spatial_ref``."""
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
    mapping = _mapping(array, geographic=any(str(dim).lower().startswith("lon") for dim in names))
    if "time" not in names.values():
        array = array.expand_dims("time")
    time = _time(array, next((dim for dim, axis in names.items() if axis == "time"), "time"))
    array = array.reset_coords(drop=True).rename({dim: axis for dim, axis in names.items() if dim != axis})
    array = array.assign_coords(time=time, spatial_ref=xr.Variable((), 0, mapping))
    if array.sizes.get("band") == 1:
        array = array.isel(band=0, drop=True)
    elif "band" in array.dims:
        is_ndvi = [feature_word(str(band)) == "ndvi" for band in array["band"].to_numpy()]
        if sum(is_ndvi) != 1:
            raise InputError(f"The cube has the bands {listed(array['band'].to_numpy())}. {_COMPUTE_NDVI}")
        array = array.isel(band=np.argsort(np.logical_not(is_ndvi), kind="stable"))
    if not array.size:
        raise InputError("The cube is empty. Select an area and a period that it covers.")
    flipped = {
        axis: slice(None, None, -1)
        for axis, sign in (("x", 1), ("y", -1))
        if sign * float(array[axis][-1] - array[axis][0]) < 0
    }
    return array.isel(flipped).transpose(..., "time", "y", "x")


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
    """Dates from the coordinate or from rioxarray's band descriptions; failing that, 1, 2, 3…"""
    labels = array[dim].to_numpy()
    if labels.dtype.kind == "M":
        if np.isnat(labels).any():
            raise InputError("The cube's time coordinate has missing dates. Drop those steps or date them.")
        return labels
    described = array.attrs.get("long_name")
    for texts in (labels, described if isinstance(described, list | tuple) else ()):
        stamps = [found[0] for text in texts if (found := find_stamps(str(text))) and found[0].full]
        if len(stamps) == len(labels):
            days: list[date] = read_series(stamps, ["The cube's dates"] * len(stamps), "Assign datetime64 values.")
            return np.array(days, "datetime64[ns]")
    return np.arange(1, len(labels) + 1)


def _chunked(cube: xr.DataArray) -> xr.DataArray:
    """Whole profiles in each chunk, and chunks of a bounded size."""
    features = cube.size // max(cube.sizes["y"] * cube.sizes["x"], 1)
    chunks = cube.chunks
    whole = dict.fromkeys(cube.dims[:-2], -1)
    if chunks and max(chunks[-2]) * max(chunks[-1]) * features <= 8 * USUAL_VALUES:
        return cube if all(len(sizes) == 1 for sizes in chunks[:-2]) else cube.chunk(whole)
    side = min(1 << (max(USUAL_VALUES // max(features, 1), 1).bit_length() - 1) // 2, 512)
    return cube.chunk(whole | {"y": side, "x": side})


def _chunks(data: Any) -> Chunks:
    rows, cols = ([0, *np.cumsum(sizes).tolist()] for sizes in data.chunks[-2:])
    return Chunks(rows, cols)


def _windows(data: Any) -> Any:
    """Slices of every chunk, in scattered order."""
    return (window.slices() for window in _chunks(data).scattered())


def _physical(array: xr.DataArray, notes: list[str]) -> Any:
    attrs, stored = array.attrs, array.data
    ndvi = stored[0] if stored.ndim == 4 else stored
    tags = [attrs[key] for key in ("_FillValue", "nodata", "missing_value") if attrs.get(key) is not None]
    missing = [float(value) for tag in tags for value in np.ravel(tag) if value == value]
    samples, evidence = [], []
    for rows, cols in _windows(ndvi):
        values = ndvi[:, rows, cols].compute().reshape(len(ndvi), -1)
        samples = [np.where(np.isin(row, missing), np.nan, row) for row in values[:, :: values.shape[1] // 12_000 | 1]]
        if evidence := [found for row in samples if (found := weigh(row))]:
            break
    scale, offset = float(attrs.get("scale_factor", 1)), float(attrs.get("add_offset", 0))
    if evidence and ((scale, offset) == (1, 0) or scale >= 100 or all(found.physical for found in evidence)):
        inferred = infer_scale(evidence)
        if inferred is None or (inferred[0] != 1 and any(found.physical for found in evidence)):
            raise InputError("The cube's values are not NDVI at one usual scale. Scale every date to lie within ±1.")
        scale, offset, basis = inferred
        notes.append(f"NDVI scale {basis}: stored × {scale:g} + {offset:g}.")
        missing += [255] * (basis == "assumed")
    if not tags and not offset and array.encoding.get("_FillValue") is None:
        missing += untagged_fill(samples)
    return stored.map_blocks(
        _scaled, scale, offset, missing, dtype=np.float32, meta=np.empty((0,) * stored.ndim, np.float32)
    )


def _scaled(stored: np.ndarray, scale: float, offset: float, missing: list[float]) -> np.ndarray:
    """Extra bands share the NDVI's data type, so they are taken to share its scale."""
    values = np.where(np.isin(stored, missing), np.nan, stored.astype(np.float64) * scale + offset)
    ndvi = values[0] if values.ndim == 4 else values
    return np.where((ndvi > NDVI_RANGE[0]) & (ndvi <= NDVI_RANGE[1]), values, np.nan).astype(np.float32)


def _by_day(data: Any, time: np.ndarray, notes: list[str]) -> tuple[Any, np.ndarray]:
    """One step for each day, in order: the mean of what was observed on it."""
    time = time.astype("datetime64[D]") if time.dtype.kind == "M" else time
    days, day_of, counts = np.unique(time, return_inverse=True, return_counts=True)
    if np.array_equal(days, time):
        return data, days
    if (counts > 1).any():
        notes.append(f"Images of the same day are merged: {listed(days[counts > 1], 3)}.")
    chunks = (*data.chunks[:-3], (len(days),), *data.chunks[-2:])
    return data.map_blocks(_daily_means, day_of.tolist(), chunks=chunks, meta=data._meta), days


def _daily_means(values: np.ndarray, day_of: list[int]) -> np.ndarray:
    days = [values[..., np.equal(day_of, day), :, :] for day in range(max(day_of) + 1)]
    with np.errstate(invalid="ignore"):
        means = [np.nansum(day, axis=-3, dtype=np.float64) / (day == day).sum(axis=-3) for day in days]
    return np.stack(means, axis=-3).astype(np.float32)


def _observed(ndvi: Any) -> np.ndarray:
    seen = np.zeros(len(ndvi), np.bool_)
    for rows, cols in _windows(ndvi):
        seen |= ~np.isnan(ndvi[:, rows, cols].compute()).all(axis=(1, 2))
        if seen.all():
            break
    if not seen.any():
        raise InputError("Every pixel of the cube is missing. Check its nodata value and masks.")
    return seen
