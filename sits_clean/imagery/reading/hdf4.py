"""MODIS tiles as NASA ships them. rasterio's wheels have no HDF4 driver, so pyhdf reads them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from rasterio.crs import CRS
from rasterio.transform import Affine
from rasterio.windows import Window

from sits_clean.errors import InputError
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.images import File, Layer, Source
from sits_clean.imagery.reading.local import damaged

SINUSOIDAL = "+proj=sinu +lon_0=0 +x_0=0 +y_0=0 +R=6371007.181 +units=m +no_defs"


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    if file.member:
        raise InputError(f"{file.path}: HDF4 cannot be read inside an archive. Unpack it first.")
    try:
        from pyhdf.error import HDF4Error
        from pyhdf.SD import SD
    except ImportError:
        raise InputError(f"{file.path}: reading HDF4 needs pyhdf. Run: pip install pyhdf") from None
    try:
        dataset = SD(file.path)
        try:
            yield dataset
        finally:
            dataset.end()
    except (HDF4Error, ValueError):
        raise damaged(file) from None


class Hdf4Source(Source):
    def read(self, bands: list[int], window: Window) -> list[np.ndarray]:
        with _opened(self.file) as dataset:
            area = (window.row_off, window.col_off), (window.height, window.width)
            return [dataset.select(band - 1).get(*area) for band in bands]


def hdf4_layers(file: File) -> list[Layer]:
    """The layers of a tile."""
    with _opened(file) as dataset:
        structure = str(dataset.attributes().get("StructMetadata.0", ""))
        corners = re.findall(r"(?:UpperLeftPointMtrs|LowerRightMtrs)=\(([-.\d]+),([-.\d]+)\)", structure)
        found = sorted(dataset.datasets().items(), key=lambda item: item[1][3])
        shapes = {shape for _, (_, shape, _, _) in found}
        if "GCTP_SNSOID" in structure and len(corners) == 2 and [len(shape) for shape in shapes] == [2]:
            (left, top), (right, bottom) = np.array(corners, float).tolist()
            height, width = shapes.pop()
            transform = Affine((right - left) / width, 0, left, 0, (bottom - top) / height, top)
            source = Hdf4Source(
                file, Grid(CRS.from_proj4(SINUSOIDAL), transform, width, height), (1, width), len(found)
            )
            layers = [(index + 1, dataset.select(index), name) for name, (_, _, _, index) in found]
            return [
                Layer(source, band, layer[:1, :1].dtype.name, layer.attributes().get("_FillValue"), description=name)
                for band, layer, name in layers
            ]
    raise InputError(f"{file.path}: not a MODIS tile on one sinusoidal grid. Convert it to GeoTIFF.")
