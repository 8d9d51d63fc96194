"""An old land-cover map as the reference: its connected regions serve as parcels."""

import warnings
from itertools import islice
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import rasterio.features
import shapely
from rasterio.windows import Window, intersect

from sits_clean.errors import InputError, listed
from sits_clean.formats.files import first_bytes, refuse_remote
from sits_clean.formats.selection import bounds_in, known_crs
from sits_clean.formats.text import require_file
from sits_clean.imagery.grid import Grid
from sits_clean.parcels.classes import read_class_table
from sits_clean.settings.parcels import ParcelSettings

RASTER_SUFFIXES = {".tif", ".tiff", ".vrt", ".img", ".jp2", ".asc", ".bil", ".gtiff", ".nc", ".png", ".rst"}
MAX_PIXELS = 200_000_000
MAX_REGIONS = 1_000_000
USUAL_FILL = (-32768, -9999, 0, 255, 65535)


def is_raster(path: Path) -> bool:
    return path.suffix.lower() in RASTER_SUFFIXES and b"<OGRVRTDataSource" not in first_bytes(path)


def _window_on(grid: Grid, raster: Any, crs: Any) -> Window | None:
    west, south, east, north = bounds_in(grid, crs)
    rows, cols = rasterio.transform.rowcol(raster.transform, [west, west, east, east], [south, north] * 2)
    wanted = Window.from_slices((min(rows), max(rows) + 1), (min(cols), max(cols) + 1), boundless=True)
    whole = Window(0, 0, raster.width, raster.height)
    return wanted.intersection(whole) if intersect(wanted, whole) else None


def read_regions(path: Path, grid: Grid, settings: ParcelSettings) -> gpd.GeoDataFrame:
    """The regions of equal value that lie on the grid, with that value in the column ``value``.

    In a map without a nodata value, the usual fill values mean unlabelled, unless the class table names them or
    under two classes would be left.
    """
    require_file(path)
    refuse_remote(path, path)
    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(path.resolve()) as raster:
            crs = known_crs(path, raster.crs and raster.crs.to_wkt(), settings.parcels_crs)
            if raster.count != 1:
                raise InputError(f"{path} has {raster.count} bands. Give a map with one band of class codes.")
            window = _window_on(grid, raster, crs)
            if window is None:
                raise InputError(f"{path} does not overlap the imagery. Check its place and its CRS.")
            if window.width * window.height > MAX_PIXELS:
                raise InputError(
                    f"{path} has over {MAX_PIXELS:,} pixels on the imagery. Resample it, or give an `aoi`."
                )
            band = raster.read(1, window=window, masked=True)
            transform, untagged = raster.window_transform(window), raster.nodata is None
    except rasterio.errors.RasterioError as error:
        raise InputError(f"{path} cannot be read ({error}). Check that it is a complete raster.") from None

    labelled = ~np.ma.getmaskarray(band) & (np.abs(band.data) < 1e15)
    values = np.unique(band.data[labelled])
    if (values != values.round()).any():
        raise InputError(f"{path} holds fractions, so it is no land-cover map. Give a map of class codes.")
    notes = []
    fill = [value for value in USUAL_FILL if untagged and value in values]
    if fill and settings.classes:
        names = read_class_table(settings.classes, pd.Series(values), "value", settings.encoding).names
        fill = [value for value in fill if not names.get(str(value))]
    if fill and len(values) - len(fill) >= 2:
        labelled &= ~np.isin(band.data, fill)
        notes.append(f"{path.name} has no nodata value, so {listed(fill)} is no class, unless `classes` names it.")
    # GDAL traces only some integer types, so it gets each value's rank.
    ranks = np.empty(band.shape, np.uint8 if len(values) < 256 else np.int32)
    for row, line in zip(ranks, band.data, strict=True):
        row[:] = np.searchsorted(values, line)
    outlines = rasterio.features.shapes(ranks, labelled, transform=transform)
    found = [(shapely.geometry.shape(shape), int(rank)) for shape, rank in islice(outlines, MAX_REGIONS + 1)]
    if len(found) > MAX_REGIONS:
        raise InputError(f"{path} has over {MAX_REGIONS:,} regions on the imagery. Sieve it, or give an `aoi`.")
    value = values[np.array([rank for _, rank in found], int)].astype(np.int64)
    regions = gpd.GeoDataFrame({"value": value}, geometry=[shape for shape, _ in found], crs=crs)
    regions.attrs["notes"] = notes
    return regions
