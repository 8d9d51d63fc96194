"""Raster files: what their headers say, and their stored values."""

import re
from dataclasses import dataclass

import numpy as np
import xarray as xr
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from sits_clean.errors import InputError
from sits_clean.imagery.grid import MAX_PIXELS, MAX_SIDE, Grid
from sits_clean.imagery.images import VALIDITY, File, Layer, Source
from sits_clean.imagery.reading.handles import Handles, environment, open_quietly

MAX_BANDS = 20_000
MAX_BLOCK_BYTES = 2**30


@dataclass(eq=False, kw_only=True)
class RasterSource(Source):
    """A raster that GDAL reads."""

    handles: Handles

    def read(self, bands: list[int], window: Window) -> list[np.ndarray]:
        try:
            with self.handles.borrowed() as dataset:
                numbers = [band for band in bands if band != VALIDITY]
                if len(set(dataset.dtypes)) > 1:
                    planes = {band: dataset.read(band, window=window) for band in numbers}
                else:
                    planes = dict(zip(numbers, dataset.read(numbers, window=window) if numbers else [], strict=True))
                return [planes[band] if band else dataset.read_masks(1, window=window) for band in bands]
        except (RasterioError, OSError):
            raise unreadable(self.file) from None


def unreadable(file: File) -> InputError:
    if not file.disk.exists():
        return InputError(f"{file.path}: no such file. Check that it is still there, on every machine in use.")
    return InputError(
        f"{file.path}: cannot be read; it is truncated, damaged or not a raster. "
        "Download or copy it again, or move it out of the imagery."
    )


def raster_layers(file: File) -> list[Layer]:
    """The bands of a file, from its header; none for a map that this program wrote."""
    archive = f"/vsi{'zip' if file.disk.suffix.lower() == '.zip' else 'tar'}/" if file.member else ""
    try:
        with environment(), open_quietly(archive + file.path) as dataset:
            if dataset.count:
                own = dataset.tags().get("TIFFTAG_SOFTWARE", "").startswith("sits-clean")
                return [] if own else _layers(file, dataset)
            layers_of_variables = []
            for path in dataset.subdatasets:
                with open_quietly(path) as variable:
                    if not variable.transform.is_identity:
                        layers_of_variables += _layers(file, variable)
            if not layers_of_variables:
                raise unreadable(file)
            return layers_of_variables
    except (RasterioError, OSError, UnicodeError):
        raise unreadable(file) from None


def _layers(file: File, dataset: DatasetReader) -> list[Layer]:
    interleaved = dataset.count if dataset.interleaving == Interleaving.pixel else 1
    (rows, columns), kind = dataset.block_shapes[0], dataset.dtypes[0]
    if "complex" in kind or dataset.count > MAX_BANDS:
        raise InputError(f"{file.path}: has complex values or over {MAX_BANDS:,} bands. Check that it is imagery.")
    if dataset.width * dataset.height > MAX_PIXELS or max(dataset.shape) > MAX_SIDE:
        raise InputError(f"{file.path}: over the limit of {MAX_PIXELS:,} pixels, {MAX_SIDE:,} a side. Cut it up.")
    if rows * columns * interleaved * np.dtype(kind).itemsize > MAX_BLOCK_BYTES:
        raise InputError(f"{file.path}: stored in blocks of over 1 GB. Rewrite it: gdal_translate -co TILED=YES.")
    if dataset.driver == "GTiff" and not file.member:
        _check_length(file, dataset)
    bands = [1] if dataset.colorinterp[1:] == (ColorInterp.alpha,) else dataset.indexes
    flags = dataset.mask_flag_enums[0]
    # GDAL takes the fourth of four byte bands for alpha unless told otherwise, whatever it holds.
    has_validity = MaskFlags.per_dataset in flags and (MaskFlags.alpha not in flags or len(bands) < dataset.count)
    grid = Grid(dataset.crs or CRS(), dataset.transform, dataset.width, dataset.height)
    handles = Handles(file.disk, dataset.name, dataset.driver)
    source = RasterSource(file, grid, (rows, columns), len(bands), dataset.driver, has_validity, handles=handles)
    descriptions = _netcdf_names(dataset) if dataset.driver == "netCDF" else dataset.descriptions
    texts = [(text or "")[:300] for text in descriptions]
    tags = list(zip(dataset.dtypes, dataset.nodatavals, dataset.scales, dataset.offsets, texts, strict=True))
    return [Layer(source, band, *tags[band - 1]) for band in bands]


def _check_length(file: File, dataset: DatasetReader) -> None:
    """Refuse a GeoTIFF that ends before its last block, without waiting for that block to be needed."""
    rows, columns = dataset.block_shapes[0]
    last = f"{(dataset.width - 1) // columns}_{(dataset.height - 1) // rows}"
    items = [dataset.get_tag_item(f"BLOCK_{item}_{last}", "TIFF", dataset.count) for item in ("OFFSET", "SIZE")]
    if sum(int(item or 0) for item in items) > file.disk.stat().st_size:
        raise unreadable(file)


def _netcdf_names(dataset: DatasetReader) -> list[str]:
    """Each band's variable and, from a CF time axis, its date."""
    file_tags, bands = dataset.tags(), [dataset.tags(band) for band in dataset.indexes]
    names = [re.sub(r"^Band\d+$", "", tags.get("NETCDF_VARNAME", "")) for tags in bands]
    for key in bands[0]:
        axis = key.removeprefix("NETCDF_DIM_")
        attrs = {name: file_tags[f"{axis}#{name}"] for name in ("units", "calendar") if f"{axis}#{name}" in file_tags}
        if " since " in attrs.get("units", ""):
            time = xr.decode_cf(xr.Dataset({"t": ("band", [float(tags[key]) for tags in bands], attrs)}))["t"]
            names = [f"{name} {str(moment)[:10]}" for name, moment in zip(names, time.to_numpy(), strict=True)]
    return names
