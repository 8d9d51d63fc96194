"""The vector reader: the shapes of a vector file, or of a table that holds coordinates."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import match_column, require_column
from sits_clean.formats.delimited import require_numbers
from sits_clean.formats.selection import EVERYTHING, Selection, known_crs
from sits_clean.formats.tables import read_tables

EAST = ("longitude", "lon", "long", "lng", "x", "easting", "x_coord", "xcoord", "coord_x", "point_x")
NORTH = ("latitude", "lat", "y", "northing", "y_coord", "ycoord", "coord_y", "point_y")


def read_vectors(path: Path, selection: Selection = EVERYTHING) -> dict[str, gpd.GeoDataFrame]:
    """The selected layers of a file, folder or archive, by name, each in its own CRS."""
    tables = read_tables(path, replace(selection, shapes=True))
    named = {name: f"{path} ({name})" if len(tables) > 1 else path for name in tables}
    return {name: _located(table, selection, named[name]) for name, table in tables.items()}


def read_vector(path: str | Path, selection: Selection = EVERYTHING) -> gpd.GeoDataFrame:
    """The selected features of a file, folder or archive, in the CRS of its first layer."""
    first, *others = read_vectors(Path(path), selection).values()
    layers = [layer.set_geometry(layer.geometry.to_crs(first.crs)) for layer in others]
    return pd.concat([first, *layers], ignore_index=True) if others else first


def swapped(shapes: np.ndarray) -> np.ndarray:
    return shapely.transform(shapes, lambda xy: xy[:, ::-1])


def _located(table: pd.DataFrame, selection: Selection, source: object) -> gpd.GeoDataFrame:
    """A table states no CRS: coordinates that can be degrees are WGS 84, and others must fall on the area."""
    if isinstance(table, gpd.GeoDataFrame):
        return table.set_crs(known_crs(source, table.crs, selection.crs), allow_override=True)
    shapes, area, crs = _shapes(table, source), selection.area, None
    # A typo in one row must not decide for all.
    if not (xy := shapely.get_coordinates(shapes)).size or np.mean(np.abs(xy) <= 180) > 0.9:
        crs = "EPSG:4326"
    elif area and shapely.intersects(shapely.box(*area.bounds), [shapes, swapped(shapes)]).any():
        crs = area.crs.to_wkt()
    elif not selection.crs:
        raise InputError(
            f"{source} has no CRS, and its coordinates are neither degrees nor on the imagery. "
            "State the CRS with `parcels_crs`, for example EPSG:2154."
        )
    features = gpd.GeoDataFrame(table, geometry=shapes, crs=known_crs(source, crs, selection.crs))
    features.attrs = table.attrs
    return features


def _shapes(table: pd.DataFrame, source: object) -> np.ndarray:
    """Shapes from a column of WKT, WKB or GeoJSON, as Earth Engine writes in ``.geo``, or from two of coordinates."""
    if column := match_column(table.columns, "wkt", "geometry", "geom", "the_geom", "wkt_geom", ".geo"):
        cells = table.pop(column).to_numpy(object, na_value=None)
        first = next(filter(None, cells), "")
        if str(first).upper().startswith("SRID="):  # as PostGIS writes them
            cells = np.array([cell and cell.partition(";")[2] for cell in cells])
        binary = isinstance(first, bytes) or str(first).startswith(("00", "01"))
        parse = shapely.from_wkb if binary else shapely.from_geojson if "{" in str(first) else shapely.from_wkt
        shapes = parse(cells, on_invalid="ignore" if parse is shapely.from_geojson else "fix")
        # Earth Engine writes an empty shape for rows that were sampled without one.
        if not (shapely.is_missing(shapes) | shapely.is_empty(shapes)).all():
            return shapes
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


def check_header(path: Path, label: str | None, layer: str | Sequence[str] | None, crs: object) -> None:
    """What can be checked of a vector file without imagery to place it on."""
    layers = [layer] if isinstance(layer, str) else layer or ()
    for table in read_tables(path, Selection(layers, label, shapes=True, most_rows=1)).values():
        require_column([*table.columns, "layer"], label, path, "label")
        if isinstance(table, gpd.GeoDataFrame):
            known_crs(path, table.crs, crs)
