"""Field-sized pieces of features that stand for many fields.

Cleaning and accuracy both treat a parcel as one observation. A class dissolved into one feature, or a region of an old
map, is not one: it could only be removed or held out whole.
"""

import math

import numpy as np
import pandas as pd
import shapely

from sits_clean.imagery.grid import Grid
from sits_clean.parcels.points import GROUP_METRES, chains
from sits_clean.parcels.shapes import metres_per_unit, on_grid

# Roads and ditches cut a field into a few parts. A feature with more is a collection of fields.
MOST_PARTS = 6
# A piece is a square of at least so many pixels and metres a side. A typical field has at most so many hectares.
LEAST_PIXELS, LEAST_METRES, MOST_HECTARES = 10, 100, 100
# A region is cut only if it is several times the size of a field, so that no field vouches for itself.
FIELDS_IN_A_REGION = 4
# A layer of a few huge regions must still be cut, and a whole tile must not give too many pieces.
FEWEST_PIECES, MOST_PIECES = 200, 50_000
SLIVER = 0.3


def split_into_fields(
    shapes: np.ndarray, classes: np.ndarray, mapped: np.ndarray, grid: Grid, hectares: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The pieces on the grid of those polygons that must be split, and for each the position of its polygon.

    Parts that lie apart are always pieces. The parts of a dissolved class, and the ``mapped`` regions of an old map,
    are pieces even where they are neighbours, and large ones are cut into squares. ``hectares`` cuts all large parts.
    """
    parts, owner = shapely.get_parts(shapes, return_index=True)
    pixel = abs(grid.transform.determinant)
    alone = np.bincount(classes)[classes] == 1
    dissolved = mapped | (np.bincount(owner, shapely.area(parts) >= pixel, len(shapes)) > MOST_PARTS)
    dissolved |= alone & (alone.mean() > 0.8)

    near = np.flatnonzero(~dissolved[owner] & (np.bincount(owner)[owner] > 1))
    if len(near):
        one, other = near[
            shapely.STRtree(parts[near]).query(parts[near], "dwithin", GROUP_METRES / metres_per_unit(grid)[1])
        ]
        field = chains(one[owner[one] == owner[other]], other[owner[one] == owner[other]], len(parts))
        parts, owner = _united(parts, field), owner[np.unique(field, return_index=True)[1]]
    split = np.bincount(owner)[owner] > 1

    inside = on_grid(grid, parts)
    cuttable = inside & (dissolved[owner] | bool(hectares))
    areas = np.zeros(len(parts))
    areas[cuttable] = shapely.area(shapely.clip_by_rect(parts[cuttable], *grid.bounds)) / pixel
    side, largest = _piece_size(areas[cuttable], grid, hectares)
    large = areas > largest
    squares, region = _cut(parts[large], grid, side)
    whole = split & inside & ~large
    return np.concatenate([parts[whole], squares]), np.concatenate([owner[whole], owner[large][region]])


def _united(shapes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """One shape for each group, in the order of their numbers."""
    first, sizes = np.unique(groups, return_index=True, return_counts=True)[1:]
    united, order, ends = shapes[first], np.argsort(groups, kind="stable"), np.cumsum(sizes)
    for at in np.flatnonzero(sizes > 1):
        united[at] = shapely.union_all(shapes[order[ends[at] - sizes[at] : ends[at]]])
    return united


def _piece_size(areas: np.ndarray, grid: Grid, hectares: float | None) -> tuple[int, float]:
    """The side of a piece, and the largest area that stays whole, both in pixels like ``areas``.

    A field is taken to be as large as the median region. Pieces are as small as their number allows, so that a small
    wrong patch fills some. The side only doubles, so it seldom changes with the data.
    """
    hectare = 1e4 / (abs(grid.transform.determinant) * math.prod(metres_per_unit(grid)))
    if hectares:
        side = max(1, round(math.sqrt(hectares * hectare)))
        largest = 2.0 * side**2
    else:
        side = max(LEAST_PIXELS, round(LEAST_METRES / 100 * math.sqrt(hectare)))
        sizeable = areas[areas >= side**2 / 4]
        field = min(np.median(sizeable) if len(sizeable) else 0, MOST_HECTARES * hectare, areas.sum() / FEWEST_PIECES)
        largest = FIELDS_IN_A_REGION * max(field, side**2)
    while areas[areas > largest].sum() / side**2 > MOST_PIECES:
        side, largest = 2 * side, max(largest, 8.0 * side**2)
    return side, largest


def _cut(regions: np.ndarray, grid: Grid, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut regions along a lattice of squares; returns the pieces and the region of each.

    The lattice follows the pixels' edges and starts at the CRS's origin, so that it is the same for any part of the
    imagery. Regions are halved again and again, which spares each square a pass over all of a region's vertices.
    """
    t = grid.transform
    pixel = np.array([math.hypot(t.a, t.d), math.hypot(t.b, t.e)])
    step, origin = side * pixel, (np.array([t.c, t.f]) + pixel / 4) % pixel - pixel / 4

    def squares_under(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = (bounds[..., :2] - origin) / step, (bounds[..., 2:] - origin) / step
        return np.floor(low + 1e-6), np.ceil(high - 1e-6)

    def clipped(shapes: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes = shapely.box(*(origin + low * step).T, *(origin + high * step).T)
        parts, source = shapely.get_parts(shapely.intersection(shapes, boxes), return_index=True)
        solid = shapely.area(parts) > 1e-4 * pixel.prod()
        return parts[solid], source[solid]

    shapes, region = clipped(regions, *squares_under(np.array(grid.bounds)))
    pieces, owners = [shapes[:0]], [region[:0]]
    while len(shapes):
        low, high = squares_under(shapely.bounds(shapes))
        done = (high - low).max(axis=1) <= 1
        pieces.append(shapes[done])
        owners.append(region[done])
        shapes, region, low, high = shapes[~done], region[~done], low[~done], high[~done]
        longer, middle = np.eye(2, dtype=bool)[(high - low).argmax(axis=1)], (low + high) // 2
        lows, highs = [low - 1, np.where(longer, middle, low - 1)], [np.where(longer, middle, high + 1), high + 1]
        shapes, source = clipped(np.tile(shapes, 2), np.vstack(lows), np.vstack(highs))
        region = np.tile(region, 2)[source]
    shapes, region = _without_slivers(np.concatenate(pieces), np.concatenate(owners), SLIVER * step.prod())
    inside = on_grid(grid, shapes)
    return shapes[inside], region[inside]


def _without_slivers(pieces: np.ndarray, region: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Join each piece under the ``least`` area to the larger neighbour with which it shares most border."""
    small = shapely.area(pieces) < least
    at, host = shapely.STRtree(pieces).query(pieces[small])
    pairs = pd.DataFrame({"sliver": np.flatnonzero(small)[at], "host": host})
    pairs = pairs[(region[pairs["sliver"]] == region[host]) & ~small[host]]
    pairs["border"] = shapely.length(shapely.intersection(pieces[pairs["sliver"]], pieces[pairs["host"]]))
    best = pairs[pairs["border"] > 0].sort_values("border", kind="stable").drop_duplicates("sliver", keep="last")
    groups = np.arange(len(pieces))
    groups[best["sliver"]] = best["host"]
    return _united(pieces, groups), region[np.unique(groups)]
