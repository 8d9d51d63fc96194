"""Files as a lazy cube of masked NDVI."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import xarray as xr
from rasterio.crs import CRS

from sits_clean.imagery.area import Area
from sits_clean.imagery.blocks import chunks_of, lazy_array, reader_of
from sits_clean.imagery.catalog.files import Paths
from sits_clean.imagery.cube import FROM_FILES, labelled_cube
from sits_clean.imagery.reading.chunks import choose_chunks
from sits_clean.imagery.reading.reader import BlockReader
from sits_clean.imagery.survey import survey
from sits_clean.settings.base import validated
from sits_clean.settings.imagery import ImagerySettings


def open_cube(
    rasters: Paths,
    *,
    collection: str | Sequence[str] | None = None,
    max_cloud: float | None = None,
    masks: Paths | None = None,
    mask_rule: str | None = None,
    dates: str | os.PathLike | None = None,
    date_pattern: str | None = None,
    red: str | int | None = None,
    nir: str | int | None = None,
    extra_bands: str | Sequence[str | int] | None = None,
    scale: float | None = None,
    offset: float | None = None,
    nodata: float | None = None,
    start: str | date | None = None,
    end: str | date | None = None,
    step: int | None = None,
    aoi: str | os.PathLike | Sequence[float] | None = None,
    grid: str | os.PathLike | None = None,
    crs: str | int | CRS | None = None,
    resolution: float | None = None,
    block_pixels: int | None = None,
) -> xr.DataArray:
    """Open files, folders, globs, archives, URLs or STAC as one lazy cube of masked NDVI.

    Parameters
    ----------
    rasters, masks
        The imagery, and cloud masks that lie elsewhere. Masks are paired with images by date.
    collection, max_cloud
        The STAC collections to take items from, and the most cloud that an item may have, in percent.
    mask_rule
        Which mask values hide a pixel, such as ``"nonzero"``, ``"scl"``, ``"drop 3,8-10"`` or ``"none"``.
    dates, date_pattern
        A file that lists a date for each band or file, and how dates are written, such as ``"%d-%m-%Y"``.
    red, nir, extra_bands
        The bands of NDVI, and others to keep as features: by number, description or a word in the path.
        ``extra_bands="all"`` takes every spectral band that comes with all dates.
    scale, offset, nodata
        Physical value = stored × scale + offset; and a stored value that means missing.
    start, end, step
        The period, both days included, and the days between dates if the series is to be made regular.
    aoi, grid, crs, resolution
        A file or box to crop to; a raster whose grid to take; or the CRS and pixel size to work in.
    block_pixels
        The most pixels in a chunk. The values do not depend on it.

    Returns
    -------
    xarray.DataArray
        Float32 values, NaN where nothing was observed: (time, y, x), or (band, time, y, x) with extra bands.
        ``attrs`` has the ``notes`` on how the files were understood, the ``files`` read and the ``dropped_dates``.

    Examples
    --------
    >>> open_cube("sample_data/ndvi").dims
    ('time', 'y', 'x')
    """
    given = {name: value for name, value in locals().items() if name in ImagerySettings.model_fields}
    return open_imagery(rasters, validated(ImagerySettings, given), block_pixels)


def open_imagery(
    rasters: Paths,
    settings: ImagerySettings,
    block_pixels: int | None = None,
    default_area: Callable[[], Area] | None = None,
) -> xr.DataArray:
    """``open_cube`` for settings that are validated already. A catalogue without ``aoi`` takes ``default_area``."""
    found = survey(rasters, settings, default_area)
    found.diagnostics.raise_problems()
    assert found.grid is not None
    time, reader = found.time, BlockReader(found.grid, list(found.days.values()))
    if (regular := found.regular_time) is not None:
        time, reader = regular, replace(reader, days=time.astype(float), regular_days=regular.astype(float))
    chunks = choose_chunks(found.grid, reader.layers, found.features, block_pixels)
    data = lazy_array(reader, chunks, (len(found.bands), len(time)) if found.bands[1:] else (len(time),))
    return labelled_cube(data, found.bands, time, found.grid, found.provenance(with_files=True))


def in_blocks_of(cube: xr.DataArray, pixels: int) -> xr.DataArray:
    """The same cube in blocks of at most so many pixels, without opening its files again."""
    if not cube.data.name.startswith(FROM_FILES):
        return cube.chunk(dict.fromkeys("yx", int(pixels**0.5)))
    reader = reader_of(cube)
    # A memory budget has no room for the larger cache, so strips are decoded again instead.
    chunks = replace(choose_chunks(reader.grid, reader.layers, 1, pixels), holds_strips=False)
    return cube.copy(data=lazy_array(reader, chunks, cube.shape[:-2]))


def during(cube: xr.DataArray, first: date, last: date) -> xr.DataArray:
    """The cube's steps in a period, both days included. Where it can, it reads only the images of that period."""
    days = cube["time"].to_numpy().astype("datetime64[D]")
    steps = np.flatnonzero((days >= np.datetime64(first, "D")) & (days <= np.datetime64(last, "D")))
    if not (steps.size and cube.data.name.startswith(FROM_FILES)):
        return cube.isel(time=steps)
    reader = reader_of(cube)
    if reader.regular_days is None:
        return _read_by(cube, replace(reader, series=[reader.series[step] for step in steps], kept=None), days[steps])
    # A regular date may be interpolated from images outside the period.
    return _read_by(cube, replace(reader, regular_days=reader.regular_days[steps]), days[steps])


def unstepped(cube: xr.DataArray) -> xr.DataArray:
    """The real dates behind an unchanged cube that was opened with ``step``; otherwise the cube itself."""
    if not cube.data.name.startswith(FROM_FILES) or (reader := reader_of(cube)).days is None:
        return cube
    return _read_by(cube, replace(reader, days=None, regular_days=None), reader.days.astype(int).astype("M8[D]"))


def _read_by(cube: xr.DataArray, reader: BlockReader, days: np.ndarray) -> xr.DataArray:
    """A cube with the same blocks and description, but other dates."""
    data = lazy_array(reader, chunks_of(cube), (*cube.shape[:-3], len(days)))
    coords = {**cube.drop_vars("time").coords, "time": days.astype("datetime64[ns]")}
    return xr.DataArray(data, coords, cube.dims, cube.name, cube.attrs)
