"""Raster files: what their headers say, and their stored values."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import RasterioError

from sits_clean.errors import InputError
from sits_clean.imagery import hdf4
from sits_clean.imagery.files import File
from sits_clean.imagery.grid import MAX_PIXELS, MAX_SIDE, Grid, Window
from sits_clean.imagery.handles import Handles, environment, open_quietly

MAX_BANDS = 20_000
MAX_BLOCK_BYTES = 2**30
VALIDITY = 0  # stands for a file's own mask or alpha band where a band number is expected


@dataclass(eq=False)
class Source:
    """A raster file. ``block`` is the rows and columns decoded at once, for ``interleaved`` bands."""

    file: File
    gdal_path: str
    driver: str
    grid: Grid
    block: tuple[int, int]
    count: int
    interleaved: int = 1
    has_validity: bool = False
    itemsize: int = 2

    def __post_init__(self) -> None:
        self.handles = Handles(self.file.disk, self.gdal_path, self.driver)

    def _blocks_under(self, window: Window) -> Window:
        (top, bottom), (left, right) = (
            (first - first % block, first + size + -(first + size) % block)
            for first, size, block in zip(window[:2], window.shape, self.block, strict=True)
        )
        return Window(top, left, bottom - top, right - left)

    def read(self, bands: list[int], window: Window, level: bool = False) -> list[np.ndarray]:
        """The stored values of some bands. ``level`` says that the next window will have the same rows."""
        area = (window.row, window.row + window.height), (window.col, window.col + window.width)
        try:
            if self.driver == "HDF4":
                return hdf4.read(self.gdal_path, bands, window)
            blocks, depth = self._blocks_under(window), max(len(bands), self.interleaved) * self.itemsize
            in_strips = level and self.block[1] == self.grid.width > window.width
            with self.handles.borrowed(blocks, depth, needed_again=in_strips) as dataset:
                numbers = [band for band in bands if band != VALIDITY]
                if len(set(dataset.dtypes)) > 1:
                    planes = {band: dataset.read(band, window=area) for band in numbers}
                else:
                    planes = dict(zip(numbers, dataset.read(numbers, window=area) if numbers else [], strict=True))
                return [planes[band] if band else dataset.read_masks(1, window=area) for band in bands]
        except (RasterioError, OSError):
            raise _unreadable(self.file) from None


@dataclass(frozen=True, eq=False)
class Layer:
    """One band of a file, with its tags."""

    source: Source
    band: int
    dtype: str
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0
    description: str = ""

    def __str__(self) -> str:
        """The file's name; with its folder where the name alone says little, and the band of a stack."""
        file = self.source.file
        name = file.name if re.search(r"\d{3}", file.name) else "/".join(file.path.split("/")[-2:])
        return f"{name} band {self.band}" if self.source.count > 1 else name


def _unreadable(file: File) -> InputError:
    if not file.disk.exists():
        return InputError(f"{file.path}: no such file. Check that it is still there, on every machine in use.")
    return InputError(
        f"{file.path}: cannot be read; it is truncated, damaged or not a raster. "
        "Download or copy it again, or move it out of the imagery."
    )


def read_layers(file: File) -> list[Layer]:
    """The bands of a file, from its header; none for a map that this program wrote."""
    try:
        if file.name.lower().endswith(".hdf"):
            grid, layers = hdf4.describe(file.gdal_path)
            source = Source(file, file.gdal_path, "HDF4", grid, (1, grid.width), len(layers))
            return [Layer(source, band, dtype, fill, description=name) for band, name, dtype, fill in layers]
        with environment(), open_quietly(file.gdal_path) as dataset:
            if dataset.count:
                own = dataset.tags().get("TIFFTAG_SOFTWARE", "").startswith("sits-clean")
                return [] if own else _layers(file, dataset)
            layers_of_variables = []
            for path in dataset.subdatasets:
                with open_quietly(path) as variable:
                    if not variable.transform.is_identity:
                        layers_of_variables += _layers(file, variable)
            if not layers_of_variables:
                raise _unreadable(file)
            return layers_of_variables
    except (RasterioError, OSError, UnicodeError):
        raise _unreadable(file) from None


def _layers(file: File, dataset: Any) -> list[Layer]:
    interleaved = dataset.count if dataset.interleaving == Interleaving.pixel else 1
    (rows, columns), kind = dataset.block_shapes[0], dataset.dtypes[0]
    if "complex" in kind or dataset.count > MAX_BANDS:
        raise InputError(f"{file.path}: has complex values or over {MAX_BANDS:,} bands. Check that it is imagery.")
    if dataset.width * dataset.height > MAX_PIXELS or max(dataset.shape) > MAX_SIDE:
        raise InputError(f"{file.path}: over the limit of {MAX_PIXELS:,} pixels, {MAX_SIDE:,} a side. Cut it up.")
    itemsize = np.dtype(kind).itemsize
    if rows * columns * interleaved * itemsize > MAX_BLOCK_BYTES:
        raise InputError(f"{file.path}: stored in blocks of over 1 GB. Rewrite it: gdal_translate -co TILED=YES.")
    if dataset.driver == "GTiff" and not file.member:
        _check_length(file, dataset)
    bands = [band for band in dataset.indexes if dataset.count > 2 or band == 1 or not _is_alpha(dataset, band)]
    flags = dataset.mask_flag_enums[0]
    # GDAL takes the fourth of four byte bands for alpha unless told otherwise, whatever it holds.
    has_validity = MaskFlags.per_dataset in flags and (MaskFlags.alpha not in flags or len(bands) < dataset.count)
    grid = Grid(dataset.crs or CRS(), dataset.transform, dataset.width, dataset.height)
    source = Source(
        file,
        dataset.name,
        dataset.driver,
        grid,
        (rows, columns),
        len(bands),
        interleaved,
        has_validity,
        itemsize,
    )
    descriptions = _netcdf_names(dataset) if dataset.driver == "netCDF" else dataset.descriptions
    texts = [(text or "")[:300] for text in descriptions]
    tags = list(zip(dataset.dtypes, dataset.nodatavals, dataset.scales, dataset.offsets, texts, strict=True))
    return [Layer(source, band, *tags[band - 1]) for band in bands]


def _is_alpha(dataset: Any, band: int) -> bool:
    return bool(dataset.colorinterp[band - 1] == ColorInterp.alpha)


def _check_length(file: File, dataset: Any) -> None:
    """Refuse a GeoTIFF that ends before its last block, without waiting for that block to be needed."""
    rows, columns = dataset.block_shapes[0]
    last = f"{(dataset.width - 1) // columns}_{(dataset.height - 1) // rows}"
    items = [dataset.get_tag_item(f"BLOCK_{item}_{last}", "TIFF", dataset.count) for item in ("OFFSET", "SIZE")]
    if sum(int(item or 0) for item in items) > file.disk.stat().st_size:
        raise _unreadable(file)


def _netcdf_names(dataset: Any) -> list[str]:
    """Each band's variable and, from a CF time axis, its date."""
    import pandas as pd

    file_tags, names = dataset.tags(), []
    for band in dataset.indexes:
        tags = dataset.tags(band)
        name = re.sub(r"^Band\d+$", "", tags.get("NETCDF_VARNAME", ""))
        for key, value in tags.items():
            unit, since, origin = file_tags.get(f"{key.removeprefix('NETCDF_DIM_')}#units", "").partition(" since ")
            if since and unit in ("days", "hours", "minutes", "seconds"):
                moment = pd.to_datetime(origin, errors="coerce") + pd.Timedelta(**{unit: float(value)})
                name += f" {moment.date()}" if pd.notna(moment) else ""
        names.append(name)
    return names
