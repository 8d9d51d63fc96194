"""Why a right parcel has wrong pixels, told from where they lie in it."""

import numpy as np
import shapely

MIXED_BORDER, SHIFTED, TWO_COVERS, SCATTERED = (
    "mixed border",
    "shifted outline",
    "two covers",
    "scattered pixels",
)
# In pixels from the outline: how far a mixed pixel's centre can be, and how far an outline is plausibly off.
MIXED_DEPTH, SHIFT_DEPTH = 1.0, 3.5


def stray_cause(shape: shapely.Geometry, xy: np.ndarray, removed: np.ndarray, pixel: float) -> str:
    """The cause of the ``removed`` samples among those at ``xy`` in one polygon.

    Mixed pixels hug the outline on any side. A shifted outline leaves a thin strip on one side only. A second
    cover reaches well inside, and a straight line parts it from the rest.
    """
    depth = shapely.distance(shapely.boundary(shape), shapely.points(xy)) / pixel
    deepest = np.quantile(depth[removed], 0.9)
    away = xy[removed].mean(axis=0) - xy[~removed].mean(axis=0)
    along = xy @ away
    # The share of (removed, kept) pairs in which the removed sample lies further that way: 0.5 by chance.
    apart = np.searchsorted(np.sort(along[~removed]), along[removed]).mean() / (~removed).sum()
    one_sided = apart >= 0.75 and removed.sum() >= 3
    if deepest <= MIXED_DEPTH and not (one_sided and removed.sum() >= 5):
        return MIXED_BORDER
    if not one_sided:
        return MIXED_BORDER if deepest <= 1.5 * MIXED_DEPTH else SCATTERED
    return SHIFTED if deepest <= min(SHIFT_DEPTH, 0.6 * depth.max()) else TWO_COVERS
