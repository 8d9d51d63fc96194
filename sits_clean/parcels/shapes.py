"""Shapes as files hold them, made into valid areas and points on the imagery's grid."""

import math

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from sits_clean.errors import InputError
from sits_clean.imagery.grid import Grid

METRES_PER_DEGREE = 111_000


def metres_per_unit(grid: Grid) -> tuple[float, float]:
    """The rough length of a unit of the grid's CRS, along x and along y."""
    if grid.crs.is_geographic:
        return METRES_PER_DEGREE * math.cos(math.radians(sum(grid.bounds[1::2]) / 2)), METRES_PER_DEGREE
    factor = pyproj.CRS(grid.crs.to_wkt()).axis_info[0].unit_conversion_factor
    return factor, factor


def on_grid(grid: Grid, shapes: np.ndarray) -> np.ndarray:
    return shapely.intersects(shapely.box(*grid.bounds), shapes)


def shapes_on(grid: Grid, shapes: gpd.GeoSeries, source: object) -> np.ndarray:
    """Valid two-dimensional shapes in the grid's CRS; None for those that are empty or cannot be placed."""
    if shapes.crs.is_geographic and (shapes.bounds.abs().max(axis=1) > 360).mean() > 0.5:
        raise InputError(
            f"{source} has no usable CRS: it claims degrees, but its coordinates are not. "
            "State the CRS with `parcels_crs`, for example EPSG:2154."
        )
    placed = shapes.force_2d().to_crs(grid.crs.to_wkt()).to_numpy().copy()
    placed[~np.isfinite(shapely.bounds(placed)).all(axis=1)] = None
    for at in np.flatnonzero(shapely.get_type_id(placed) == shapely.GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(placed[at])
        largest = parts[shapely.get_dimensions(parts) == shapely.get_dimensions(placed[at])]
        placed[at] = shapely.union_all(shapely.make_valid(largest, method="structure", keep_collapsed=False))
    broken = ~shapely.is_valid(placed)
    placed[broken] = shapely.make_valid(placed[broken], method="structure", keep_collapsed=False)
    placed[shapely.is_empty(placed)] = None
    return placed


def _strip(line: shapely.Geometry, grid: Grid) -> shapely.Geometry:
    """The area that a pixel sweeps as its centre follows the line. It holds the centre of each pixel crossed."""
    t = grid.transform
    corners = np.array([[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]]) @ [[t.a, t.d], [t.b, t.e]]
    xy, part = shapely.get_coordinates(shapely.get_parts(line), return_index=True)
    segments = np.stack([xy[:-1], xy[1:]], axis=1)[part[:-1] == part[1:]]
    return shapely.union_all(
        shapely.convex_hull(shapely.linestrings((segments[:, :, None] + corners).reshape(-1, 8, 2)))
    )


def lines_as_areas(shapes: np.ndarray, grid: Grid, source: object) -> tuple[np.ndarray, list[str]]:
    """Turn each line into the pixels that it crosses. Where most lines are closed, those are the outlines of fields."""
    lines = np.flatnonzero((shapely.get_dimensions(shapes) == 1) & on_grid(grid, shapes))
    if not len(lines):
        return shapes, []
    shapes, closed = shapes.copy(), shapely.is_closed(shapes[lines])
    outlines = lines[closed] if closed.mean() > 0.5 else lines[:0]
    shapes[outlines] = shapely.build_area(shapely.node(shapes[outlines]))
    for at in np.setdiff1d(lines, outlines):
        shapes[at] = _strip(shapes[at], grid)
    counts = {"closed lines are the outlines of parcels": len(outlines)}
    counts["lines label the pixels that they cross"] = len(lines) - len(outlines)
    return shapes, [f"In {source}, {count} {what}." for what, count in counts.items() if count]
