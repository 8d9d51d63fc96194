"""The vector reader: the shapes of a vector file, or of a table that holds coordinates."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import match_column, require_column
from sits_clean.formats.delimited import require_numbers
from sits_clean.formats.selection import EVERYTHING, Selection, known_crs
from sits_clean.formats.tables import read_table

EAST = ("longitude", "lon", "long", "lng", "x", "easting", "x_coord", "xcoord", "coord_x", "point_x")
NORTH = ("latitude", "lat", "y", "northing", "y_coord", "ycoord", "coord_y", "point_y")


def read_vector(path: str | Path, selection: Selection = EVERYTHING) -> gpd.GeoDataFrame:
    """The selected features of a file, in their own CRS.

    A table states no CRS: coordinates that can be degrees are WGS 84, and others must fall on the selection's area.
    """
    table, area = read_table(Path(path), selection), selection.area
    if isinstance(table, gpd.GeoDataFrame):
        return table.set_crs(known_crs(path, table.crs, selection.crs), allow_override=True)
    shapes, crs = _shapes(table, path), None
    # A typo in one row must not decide for all.
    if not (xy := shapely.get_coordinates(shapes)).size or np.mean(np.abs(xy) <= 180) > 0.9:
        crs = "EPSG:4326"
    elif area and shapely.intersects(shapely.box(*area.bounds), shapes).any():
        crs = area.crs.to_wkt()
    return gpd.GeoDataFrame(table, geometry=shapes, crs=known_crs(path, crs, selection.crs))


def _shapes(table: pd.DataFrame, source: object) -> np.ndarray:
    if wkt := match_column(table.columns, "wkt", "geometry", "geom"):
        return shapely.from_wkt(table.pop(wkt).to_numpy(object, na_value=None), on_invalid="fix")
    east, north = match_column(table.columns, *EAST), match_column(table.columns, *NORTH)
    if not (east and north):
        raise InputError(
            f"{source} has no coordinates among its columns {listed(table.columns, 20)}. "
            "Name them longitude and latitude, or x and y."
        )
    table[[east, north]] = xy = require_numbers(table[[east, north]], source).to_numpy()
    points = shapely.points(xy)
    points[~np.isfinite(xy).all(axis=1)] = None
    return points


def check_header(path: Path, label: str | None, layer: str | None, crs: object) -> None:
    """What can be checked of a vector file without imagery to place it on."""
    table = read_table(path, Selection(layer, label, most_rows=1))
    require_column(table.columns, label, path, "label")
    if isinstance(table, gpd.GeoDataFrame):
        known_crs(path, table.crs, crs)
