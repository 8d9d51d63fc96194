"""Reference points, in groups that cannot vouch for each other."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from sits_clean.imagery.grid import Grid
from sits_clean.parcels.shapes import metres_per_unit

# Points or parts this close probably lie in one field.
GROUP_METRES = 100
GROUP_PIXELS = 1.5


def is_point(shapes: np.ndarray) -> np.ndarray:
    return shapely.get_dimensions(shapes) == 0


def chains(one: np.ndarray, other: np.ndarray, count: int) -> np.ndarray:
    """For each of ``count`` items, the number of the group that links from ``one`` to ``other`` join it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(one), bool), (one, other)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _links(xy: np.ndarray, distance: float) -> np.ndarray:
    """Enough pairs of points within ``distance`` to chain all that can be chained.

    The shortest chain between two points follows Delaunay's triangles, which have three edges a point however dense
    the points are.
    """
    from scipy.spatial import Delaunay

    places, first, place = np.unique(xy, axis=0, return_index=True, return_inverse=True)
    if len(places) < 5:
        pairs = np.array(np.triu_indices(len(places), 1))
    else:
        corners = Delaunay(places - places.mean(axis=0), qhull_options="QJ Qbb").simplices.T
        pairs = np.array([corners.ravel(), np.roll(corners, 1, axis=0).ravel()])
    near = np.hypot(*(places[pairs[0]] - places[pairs[1]]).T) <= distance
    return np.hstack([first[pairs[:, near]], [np.arange(len(xy)), first[place.ravel()]]])


def group_points(points: gpd.GeoDataFrame, grid: Grid, metres: float | None) -> pd.Series:
    """One ``parcel_id`` for points of a class and period that are chained by steps of at most ``metres``.

    The default is 100 m, or 1.5 pixels if that is more.
    """
    across, along = metres_per_unit(grid)
    if metres is None:
        metres = max(GROUP_METRES, GROUP_PIXELS * abs(grid.transform.a) * across)
    xy, owner = shapely.get_coordinates(points.geometry.to_numpy(), return_index=True)
    alike = [name for name in ("label", "valid_from", "valid_to") if name in points]
    kinds = points.groupby(alike, dropna=False).ngroup().to_numpy()[owner]
    members = pd.Series(kinds).groupby(kinds).indices.values()
    one, other = np.hstack([owner[rows[_links(xy[rows] * (across, along), metres)]] for rows in members])
    groups = chains(one, other, len(points))
    by_id = np.argsort(points["parcel_id"].to_numpy(object), kind="stable")
    return points["parcel_id"].iloc[by_id].groupby(groups[by_id]).transform("first").reindex(points.index)
