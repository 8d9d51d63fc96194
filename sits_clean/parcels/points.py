"""Reference points: from tables of coordinates, and in groups that cannot vouch for each other."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import match_column
from sits_clean.formats.delimited import as_numbers
from sits_clean.imagery.grid import Grid

EAST = ("longitude", "lon", "long", "lng", "x", "easting", "x_coord", "xcoord", "coord_x", "point_x")
NORTH = ("latitude", "lat", "y", "northing", "y_coord", "ycoord", "coord_y", "point_y")
GROUP_METRES = 100
GROUP_PIXELS = 1.5


def _coordinate(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    numbers, stray = as_numbers(table[column])
    if stray.any():
        raise InputError(
            f"{path}: column '{column}' holds '{table[column][stray].iloc[0]}', which is not a number. "
            "Give coordinates in decimal degrees or in map units."
        )
    return numbers.to_numpy()


def located_rows(table: pd.DataFrame, path: Path, grid: Grid, crs: Any) -> gpd.GeoDataFrame:
    """Give a table its shapes, from coordinate columns or WKT.

    Without ``crs``, coordinates that fall on the grid are in its CRS, and others that can be degrees are WGS 84.
    """
    east, north = match_column(table.columns, *EAST), match_column(table.columns, *NORTH)
    if wkt := match_column(table.columns, "wkt", "geometry", "geom"):
        shapes = shapely.from_wkt(table.pop(wkt).to_numpy(object, na_value=None), on_invalid="fix")
    elif east and north:
        x, y = _coordinate(table, east, path), _coordinate(table, north, path)
        shapes = np.where(np.isfinite(x + y), shapely.points(x, y), None)
    else:
        raise InputError(
            f"{path} has no coordinates among its columns {listed(table.columns, 20)}. "
            "Name them longitude and latitude, or x and y."
        )
    if not crs:
        # A typo in one row must not decide for all.
        if np.mean(np.abs(shapely.get_coordinates(shapes)) <= 180) > 0.9:
            crs = "EPSG:4326"
        elif shapely.intersects(shapely.box(*grid.bounds), shapes).any():
            crs = grid.crs.to_wkt()
        else:
            raise InputError(
                f"{path} has no CRS, and its coordinates are neither degrees nor on the imagery. "
                "State the CRS with `parcels_crs`, for example EPSG:2154."
            )
    return gpd.GeoDataFrame(table, geometry=shapes, crs=crs)


def is_point(shapes: np.ndarray) -> np.ndarray:
    return shapely.get_dimensions(shapes) == 0


def group_points(points: gpd.GeoDataFrame, grid: Grid, metres: float | None) -> pd.Series:
    """One ``parcel_id`` for points of a class that are chained by steps of at most ``metres``.

    Such points probably lie in one field. The default is 100 m, or 1.5 pixels if that is more.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    metres_per_unit = 111_000 if grid.crs.is_geographic else points.crs.axis_info[0].unit_conversion_factor
    if metres is None:
        metres = max(GROUP_METRES, GROUP_PIXELS * abs(grid.transform.a) * metres_per_unit)
    shapes, labels = points.geometry.to_numpy(), pd.factorize(points["label"])[0]
    one, other = shapely.STRtree(shapes).query(shapes, "dwithin", metres / metres_per_unit)
    alike = labels[one] == labels[other]
    links = coo_array((np.ones(alike.sum(), bool), (one[alike], other[alike])), shape=(len(shapes),) * 2)
    return points["parcel_id"].groupby(connected_components(links, directed=False)[1]).transform("min")
