"""Raster files: what their headers say, and their stored values."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.windows import Window

from sits_clean.errors import InputError
from sits_clean.formats.dates import find_stamps
from sits_clean.formats.names import has_word, natural_order
from sits_clean.imagery.grid import MAX_PIXELS, MAX_SIDE, Grid
from sits_clean.imagery.images import VALIDITY, File, Layer, Source, cf_limits
from sits_clean.imagery.reading.handles import Handles, open_quietly
from sits_clean.imagery.reading.local import damaged, open_local

MAX_BANDS = 20_000
MAX_BLOCK_BYTES = 2**30


@dataclass(eq=False, kw_only=True)
class RasterSource(Source):
    """A raster that GDAL reads."""

    handles: Handles
    reductions: tuple[int, ...] = ()  # of the overviews that a JPEG 2000 file has by its nature

    def read(self, bands: list[int], window: Window) -> list[np.ndarray]:
        continues_strips = self.block[1] >= self.grid.width and window.col_off > 0
        try:
            with self.handles.borrowed(len(bands) * window.width * window.height, continues_strips) as dataset:
                return read_bands(dataset, bands, window)
        except (RasterioError, OSError):
            raise damaged(self.file) from None

    def overview(self) -> Source:
        if not self.reductions:
            return self
        level, grid = len(self.reductions) - 1, self.grid
        factor = self.reductions[level]
        coarse = Grid(grid.crs, grid.transform * Affine.scale(factor), grid.width // factor, grid.height // factor)
        block = max(self.block[0] // factor, 1), max(self.block[1] // factor, 1)
        return replace(self, grid=coarse, block=block, handles=self.handles.with_options(OVERVIEW_LEVEL=str(level)))


def read_bands(dataset: DatasetReader, bands: list[int], window: Window) -> list[np.ndarray]:
    numbers = [band for band in bands if band != VALIDITY]
    if len(set(dataset.dtypes)) > 1:
        planes = {band: dataset.read(band, window=window) for band in numbers}
    else:
        planes = dict(zip(numbers, dataset.read(numbers, window=window) if numbers else [], strict=True))
    return [planes[band] if band else dataset.read_masks(1, window=window) for band in bands]


def raster_layers(file: File) -> list[Layer]:
    """The bands of a file or of its variables, from its header; none for a map that this program wrote."""
    with open_local(file) as (dataset, files):
        if dataset.tags().get("TIFFTAG_SOFTWARE", "").startswith("sits-clean"):
            return []
        if dataset.count:
            return dataset_layers(file, dataset, files)
        layers = []
        names = [name for key, name in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
        for name in sorted(names, key=natural_order):
            with open_quietly(name, [dataset.driver, "HDF5Image"]) as variable:
                layers += dataset_layers(file, variable, files)
        if not layers:
            raise InputError(f"{file.path}: holds no raster. Leave it out of the imagery.")
        # Variables without a place, such as the bounds of each time step, are no images.
        return [layer for layer in layers if not layer.source.grid.transform.is_identity] or layers


def dataset_layers(file: File, dataset: DatasetReader, files: tuple[Path, ...]) -> list[Layer]:
    interleaved = dataset.count if dataset.interleaving == Interleaving.pixel else 1
    (rows, columns), kind = dataset.block_shapes[0], dataset.dtypes[0]
    if "complex" in kind or dataset.count > MAX_BANDS:
        raise InputError(f"{file.path}: has complex values or over {MAX_BANDS:,} bands. Check that it is imagery.")
    if dataset.width * dataset.height > MAX_PIXELS or max(dataset.shape) > MAX_SIDE:
        raise InputError(f"{file.path}: over the limit of {MAX_PIXELS:,} pixels, {MAX_SIDE:,} a side. Cut it up.")
    if rows * columns * interleaved * np.dtype(kind).itemsize > MAX_BLOCK_BYTES:
        raise InputError(f"{file.path}: stored in blocks of over 1 GB. Rewrite it: gdal_translate -co TILED=YES.")
    bands = [1] if dataset.colorinterp[1:] == (ColorInterp.alpha,) else dataset.indexes
    flags = dataset.mask_flag_enums[0]
    # GDAL takes the fourth of four byte bands for alpha unless told otherwise, whatever it holds.
    has_validity = MaskFlags.per_dataset in flags and (MaskFlags.alpha not in flags or len(bands) < dataset.count)
    file_tags, band_tags = dataset.tags(), [dataset.tags(band) for band in dataset.indexes]
    stacked_along_ground = has_word(file_tags.get("NETCDF_DIM_EXTRA", ""), "x|y|lat|lon|latitude|longitude")
    if dataset.driver == "netCDF" and (stacked_along_ground or _is_transposed(file, dataset)):
        raise InputError(
            f"{file.path}: its dimensions are not in the order time, y, x, which GDAL needs. Save it with y before x "
            "and time first, or open it with xarray and pass the cube."
        )
    in_degrees = any(file_tags.get(f"{axis}#units") == "degrees_east" for axis in ("lon", "longitude", "x"))
    crs = dataset.crs or (CRS.from_epsg(4326) if in_degrees else CRS())
    # Looking up the CRS again would be most of the cost of opening a GeoTIFF.
    options = {"GEOREF_SOURCES": "NONE"} if dataset.driver == "GTiff" else {}
    if dataset.driver == "netCDF" and "int" in kind:  # `cf_limits` knows when the range is that of the scaled values
        options["HONOUR_VALID_RANGE"] = "NO"
    source = RasterSource(
        file,
        Grid(crs, dataset.transform, dataset.width, dataset.height),
        (rows, columns),
        len(bands),
        dataset.driver,
        has_validity,
        files,
        picture=kind == "uint8" and dataset.colorinterp[:3] == (ColorInterp.red, ColorInterp.green, ColorInterp.blue),
        handles=Handles(file.disk, dataset.name, dataset.driver, options),
        reductions=tuple(dataset.overviews(1)[:3]) if dataset.driver == "JP2OpenJPEG" else (),
    )
    names = _netcdf_names(file_tags, band_tags)
    texts = [(text or name)[:300] for text, name in zip(dataset.descriptions, names, strict=True)]
    # A stack of NDVI often inherits, for every date, the name of a band that it was computed from.
    if len(bands) > 1 == len(set(texts)) and has_word(file.stem, "ndvi") and not find_stamps(texts[0]):
        texts = [""] * len(texts)
    limits = [cf_limits(file_tags | tags, dtype) for tags, dtype in zip(band_tags, dataset.dtypes, strict=True)]
    rows_of_tags = list(zip(dataset.dtypes, dataset.nodatavals, dataset.scales, dataset.offsets, texts, strict=True))
    return [Layer(source, band, *rows_of_tags[band - 1], *limits[band - 1]) for band in bands]


def _is_transposed(file: File, dataset: DatasetReader) -> bool:
    """Whether the columns of a NetCDF variable run along the file's y coordinate, and its rows do not."""
    for name in ("y", "lat", "latitude"):
        with suppress(RasterioError), open_quietly(f'NETCDF:"{file.path}":{name}', ["netCDF"]) as axis:
            ys, (left, bottom, right, top) = axis.read(1), dataset.bounds
            middle, near = (ys.min() + ys.max()) / 2, abs(dataset.transform.a) / 100
            return bool(abs(middle - (left + right) / 2) < near < abs(middle - (bottom + top) / 2))
    return False


def _netcdf_names(file_tags: dict[str, str], bands: list[dict[str, str]]) -> list[str]:
    """Each band's variable and, from a CF time axis, its date. A GeoTIFF made from NetCDF keeps both."""
    names = [re.sub(r"^Band\d+$", "", tags.get("NETCDF_VARNAME", "")) for tags in bands]
    for key in (key for key in bands[0] if all(key in tags for tags in bands)):
        axis = key.removeprefix("NETCDF_DIM_")
        attrs = {name: file_tags[f"{axis}#{name}"] for name in ("units", "calendar") if f"{axis}#{name}" in file_tags}
        if " since " in attrs.get("units", ""):
            days = _cf_days([float(tags[key]) for tags in bands], attrs)
            names = [f"{name} {day}".strip() for name, day in zip(names, days, strict=True)]
    return names


def _cf_days(numbers: list[float], attrs: dict[str, str]) -> list[str]:
    """The days of a CF time axis; empty if its units cannot be read, so that the bands count as undated."""
    unit, _, origin = attrs["units"].partition(" since ")
    try:
        if unit.lower().startswith("month"):  # CF advises against this unit, so xarray refuses it
            moments = [pd.Timestamp(origin) + pd.DateOffset(months=int(number)) for number in numbers]
        else:
            with warnings.catch_warnings(action="ignore"):
                moments = list(xr.decode_cf(xr.Dataset({"t": ("band", numbers, attrs)}))["t"].to_numpy())
    except (ValueError, OverflowError):
        return [""] * len(numbers)
    return [str(moment)[:10] for moment in moments]
