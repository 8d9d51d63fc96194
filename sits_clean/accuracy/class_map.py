"""Reading a finished class map: its legend, its areas, and what it shows inside parcels."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import rasterio
from rasterio.windows import Window

from sits_clean.errors import InputError
from sits_clean.features.legend import LEGEND_TAG
from sits_clean.imagery.grid import Grid, strips
from sits_clean.imagery.reading.handles import small_cache
from sits_clean.parcels.footprints import NOBODY, Footprints

UNMAPPED = -1


class ClassMap:
    """An open class map, from this program or another."""

    def __init__(self, raster: Any) -> None:
        if raster.count != 1 or not raster.crs:
            raise InputError(f"{raster.name} is no class map. Give a raster with a CRS and one band of class codes.")
        self.raster = raster
        self.grid = Grid(raster.crs, raster.transform, raster.width, raster.height)
        self.labels = {entry["code"]: entry["label"] for entry in json.loads(raster.tags().get(LEGEND_TAG, "[]"))}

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

    def hectares(self) -> Counter[int]:
        """The area under each code."""
        areas: Counter = Counter()
        for window in strips(self.raster):
            position, codes = pd.factorize(self.codes(window).ravel())
            sizes = np.repeat(pixel_hectares(self.grid, window), window.width)
            areas.update(dict(zip(codes.tolist(), np.bincount(position, sizes), strict=True)))
        del areas[UNMAPPED]
        return areas


def pixel_hectares(grid: Grid, window: Window) -> np.ndarray:
    """The area of one pixel in each row of the window: on the ellipsoid for a grid in degrees, else in the plane."""
    crs, t = pyproj.CRS.from_wkt(grid.crs.to_wkt()), grid.transform
    if not crs.is_geographic:
        return np.full(window.height, abs(t.determinant) * crs.axis_info[0].unit_conversion_factor ** 2 / 1e4)
    tops = t.f + t.e * np.arange(*window.toranges()[0])
    geod = crs.get_geod() or pyproj.Geod(ellps="WGS84")
    areas = [geod.polygon_area_perimeter([0, t.a, t.a, 0], [y, y, y + t.e, y + t.e])[0] for y in tops]
    return np.abs(areas) / 1e4


@contextmanager
def open_class_map(path: Path) -> Iterator[ClassMap]:
    try:
        with small_cache(), rasterio.open(path) as raster:
            yield ClassMap(raster)
    except rasterio.errors.RasterioIOError as error:
        raise InputError(f"{path} cannot be read ({error}). Check that it exists and is complete.") from None


def mapped_classes(path: Path, parcels: gpd.GeoDataFrame) -> pd.DataFrame:
    """Each parcel's commonest class in the map, ``mapped``, and its ``mapped_share`` of the mapped pixels."""
    with open_class_map(path) as landcover:
        counts = landcover.pixels_by_parcel(parcels.geometry.to_numpy())
    counts = counts[counts["code"] != UNMAPPED]
    counts = counts.assign(share=counts["pixels"] / counts.groupby("parcel")["pixels"].transform("sum"))
    top = counts.sort_values("pixels", ascending=False, kind="stable").drop_duplicates("parcel")
    columns = {
        "mapped": pd.array(top["code"].map(landcover.labels).tolist()),
        "mapped_share": top["share"].to_numpy(),
    }
    return pd.DataFrame(columns, parcels.index[top["parcel"]]).reindex(parcels.index)
