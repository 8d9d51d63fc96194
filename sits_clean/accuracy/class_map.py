"""Reading a finished class map: its legend, its areas, and what it shows inside parcels."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio
from rasterio.windows import Window, subdivide

from sits_clean.accuracy.pixel_areas import PixelAreas
from sits_clean.errors import InputError
from sits_clean.features.legend import LEGEND_TAG
from sits_clean.imagery.grid import Grid, strips
from sits_clean.imagery.reading.handles import small_cache
from sits_clean.parcels.footprints import NOBODY, Footprints

UNMAPPED = -1
PERIOD_TAG = "SITS_CLEAN_PERIOD"  # the first and last date that a map shows, as 2021-01-01/2021-12-17


class ClassMap:
    """An open class map, from this program or another."""

    def __init__(self, raster: Any) -> None:
        if raster.count != 1 or not raster.crs:
            raise InputError(f"{raster.name} is no class map. Give a raster with a CRS and one band of class codes.")
        self.raster = raster
        self.grid = Grid(raster.crs, raster.transform, raster.width, raster.height)
        self.labels = {entry["code"]: entry["label"] for entry in json.loads(raster.tags().get(LEGEND_TAG, "[]"))}
        self.period = (
            np.array(period.split("/"), "datetime64[D]") if (period := raster.tags().get(PERIOD_TAG)) else None
        )

    def codes(self, window: Window) -> np.ndarray:
        """The window's codes, or ``UNMAPPED``; without a nodata value, 0 is unmapped."""
        stored = self.raster.read(1, window=window)
        unmapped = ~np.isfinite(stored) | (stored == (self.raster.nodata or 0))
        if stored.dtype.kind == "f" and (stored[~unmapped] % 1).any():
            raise InputError(f"{self.raster.name} holds fractions, so it is no class map. Give landcover.tif.")
        return np.where(unmapped, UNMAPPED, stored if stored.dtype.kind == "f" else stored.astype(int)).astype(int)

    def pixels_by_parcel(self, shapes: np.ndarray, labels: np.ndarray | None = None) -> pd.DataFrame:
        """The columns ``parcel`` (a position in ``shapes``), ``code`` and ``pixels``.

        With ``labels``, pixels that parcels of different classes claim are left out.
        """
        footprints = Footprints(self.grid, shapes, labels)
        found = [pd.DataFrame({"parcel": [], "code": [], "pixels": []}, dtype=int)]
        for window in strips(self.raster):
            if near := footprints.in_block(window):
                owners = near.owners(window)
                inside = pd.DataFrame(
                    {"parcel": owners[owners != NOBODY], "code": self.codes(window)[owners != NOBODY]}
                )
                found.append(inside.value_counts(sort=False).reset_index(name="pixels"))
        return pd.concat(found).groupby(["parcel", "code"], as_index=False).sum()

    def extents(self) -> tuple[Counter[int], dict[int, float]]:
        """The pixels and the hectares under each code."""
        pixels: Counter[int] = Counter()
        hectares: dict[int, float] = defaultdict(float)
        areas = PixelAreas(self.grid)
        for window in subdivide(Window(0, 0, self.grid.width, self.grid.height), 512, 4096):
            position, codes = pd.factorize(self.codes(window).ravel())
            counts = np.bincount(position)
            sizes = counts * areas.uniform if areas.uniform else np.bincount(position, areas.of(window).ravel())
            for code, count, size in zip(codes.tolist(), counts.tolist(), sizes.tolist(), strict=True):
                if code != UNMAPPED:
                    pixels[code] += count
                    hectares[code] += size
        return pixels, dict(hectares)


@contextmanager
def open_class_map(path: Path) -> Iterator[ClassMap]:
    try:
        with small_cache(), rasterio.open(path) as raster:
            yield ClassMap(raster)
    except rasterio.errors.RasterioIOError as error:
        raise InputError(f"{path} cannot be read ({error}). Check that it exists and is complete.") from None
