"""The grid that all images are put on."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from rasterio.crs import CRS
from rasterio.transform import Affine
from rasterio.windows import Window

from sits_clean.errors import InputError
from sits_clean.formats.crs import raster_crs
from sits_clean.imagery.area import Area, raster_grid
from sits_clean.imagery.grid import MAX_PIXELS, MAX_SIDE, Box, Grid, overlap, pixel_steps, project_box, same_crs, shift
from sits_clean.settings.imagery import ImagerySettings


def target_grid(grids: Sequence[Grid], settings: ImagerySettings, wanted: Area | None) -> Grid:
    """The grid for images on ``grids``: that of the finest usual ones, over all their ground that is wanted."""
    counts = Counter(grids)
    base = raster_grid(settings.grid) if settings.grid else _base(counts)
    lattice = _lattice(base, raster_crs(settings.crs) if settings.crs else base.crs, settings.resolution)
    area = wanted.bounds(lattice.crs) if wanted else None
    box = lattice.bounds if settings.grid else _extent(counts, base, lattice.crs, area)
    if area and not _meet(area, box):
        raise InputError(
            f"The area of interest {settings.aoi or 'around the parcels'} misses the imagery, which covers "
            f"{','.join(f'{edge:.8g}' for edge in box)}. Give the box in the grid's CRS, or a vector file."
        )
    if area:
        box = (max(box[0], area[0]), max(box[1], area[1]), min(box[2], area[2]), min(box[3], area[3]))
    return _cover(lattice, box)


def _meet(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _pixel_area(grid: Grid) -> float:
    """Roughly, in square metres."""
    if not grid.crs.is_geographic:
        return abs(grid.transform.determinant)
    return abs(grid.transform.determinant) * 111_320**2 * max(math.cos(math.radians(grid.bounds.top)), 0.01)


def _base(counts: Counter[Grid]) -> Grid:
    """The commonest pixel lattice at the finest resolution that a fifth of the images reach."""
    fine = np.quantile([_pixel_area(grid) for grid in counts.elements()], 0.2, method="inverted_cdf")
    lattices: Counter[Grid] = Counter()
    for grid, count in counts.most_common():
        if 1 / 1.6 < _pixel_area(grid) / fine < 1.6:
            lattices[next((known for known in lattices if shift(grid, known)), grid)] += count
    return max(lattices, key=lambda grid: (lattices[grid], not grid.crs.is_geographic))


def _north_up(grid: Grid) -> Grid:
    t = grid.transform
    if t.a > 0 > t.e and not (t.b or t.d):
        return grid
    transform = Affine(math.hypot(t.a, t.d), 0, grid.bounds.left, 0, -math.hypot(t.b, t.e), grid.bounds.top)
    return _cover(Grid(grid.crs, transform, 1, 1), grid.bounds)


def _lattice(base: Grid, crs: CRS, resolution: float | None) -> Grid:
    """A grid with the wanted pixels; its extent is arbitrary. New pixels lie on multiples of their size."""
    base = _north_up(base)
    if same_crs(base.crs, crs) and resolution in (None, base.transform.a):
        return base
    if resolution is None:
        size = abs(np.linalg.det(pixel_steps(Grid(crs, Affine.identity(), 1, 1), base))) ** 0.5
        resolution = float(f"{size:.2g}")
        if not 0 < resolution < math.inf:
            raise InputError("The imagery lies outside the area of the CRS given. Check `crs`.")
    elif crs.is_geographic and resolution >= 1:
        raise InputError(f"The CRS is in degrees, so pixels of {resolution:g} are huge. Give `crs` in metres too.")
    return Grid(crs, Affine(resolution, 0, 0, 0, -resolution, 0), 1, 1)


def _extent(counts: Counter[Grid], base: Grid, crs: CRS, area: Box | None) -> Box:
    """The bounds of the images on the base's lattice, and of others that show other ground.

    A reprojected copy, or a coarser scene around a site, so adds nothing.
    """
    boxes = {grid: project_box(grid.bounds, grid.crs, crs) for grid in counts}
    grids = [grid for grid in counts if area is None or _meet(boxes[grid], area)] or [base]
    core = [grid for grid in grids if shift(grid, base)]

    def repeats(own: Grid, grid: Grid) -> bool:
        surrounded, inside = np.greater(overlap(own, grid), 0.8)
        return inside or (surrounded and _pixel_area(grid) > 1.6 * _pixel_area(own))

    others = [grid for grid in grids if not any(repeats(own, grid) for own in core)]
    edges = np.array([boxes[grid] for grid in core + others])
    (left, bottom), (right, top) = edges[:, :2].min(axis=0), edges[:, 2:].max(axis=0)
    covered = np.prod(edges[:, 2:] - edges[:, :2], axis=1).sum() if np.isfinite(edges).all() else np.nan
    sparse = (right - left) * (top - bottom) > max(25 * covered, 1e8 * abs(base.transform.determinant))
    if np.isnan(covered) or (area is None and (sparse or _far_apart(grids, base))):
        raise InputError(
            "The images show places far apart, or a CRS is wrong. Keep those of one region, or choose it "
            "with `aoi` or `grid`; sits-clean inspect lists them."
        )
    return float(left), float(bottom), float(right), float(top)


def _far_apart(grids: list[Grid], base: Grid) -> bool:
    """Whether an image in another CRS is a continent away, where the base's projection means nothing."""
    boxes = [
        project_box(grid.bounds, grid.crs, CRS.from_epsg(4326)) for grid in grids if not same_crs(grid.crs, base.crs)
    ]
    if not boxes:
        return False
    west, south, east, north = project_box(base.bounds, base.crs, CRS.from_epsg(4326))
    around = [(west - 30 + turn, south - 30, east + 30 + turn, north + 30) for turn in (-360, 0, 360)]
    return not all(any(_meet(box, near) for near in around) for box in boxes)


def _cover(lattice: Grid, box: Box) -> Grid:
    """The lattice's pixels that a box touches."""
    t = lattice.transform
    edges = (box[0] - t.c) / t.a, (box[3] - t.f) / t.e, (box[2] - t.c) / t.a, (box[1] - t.f) / t.e
    columns, rows = edges[2] - edges[0], edges[3] - edges[1]
    if not (columns * rows <= MAX_PIXELS and max(columns, rows) <= MAX_SIDE):
        raise InputError(
            f"The grid would have {columns:,.0f} × {rows:,.0f} pixels, over the limit of {MAX_PIXELS:,} "
            f"({MAX_SIDE:,} a side). Check `resolution`, or map part of it with `aoi`."
        )
    col, row = (math.floor(edge + 0.01) for edge in edges[:2])
    width, height = (max(math.ceil(edge - 0.01) - first, 1) for edge, first in zip(edges[2:], (col, row), strict=True))
    return lattice.part(Window(col, row, width, height))
