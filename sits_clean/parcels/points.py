"""Reference points, in groups that cannot vouch for each other."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from sits_clean.imagery.grid import Grid

GROUP_METRES = 100
GROUP_PIXELS = 1.5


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
