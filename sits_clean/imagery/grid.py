"""Where the pixels are, and how two grids relate."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from pyproj import Transformer
from pyproj.exceptions import ProjError
from rasterio.coords import BoundingBox
from rasterio.crs import CRS
from rasterio.transform import Affine
from rasterio.windows import Window

from sits_clean.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

MAX_PIXELS = 20_000_000_000
MAX_SIDE = 2_000_000
STRIP_ROWS = 512
# A centre that falls on a pixel's edge goes to the next pixel, however it was rounded.
NUDGE = 1e-6
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Grid:
    """A raster's CRS, transform and size."""

    crs: CRS
    transform: Affine
    width: int
    height: int

    @property
    def bounds(self) -> BoundingBox:
        """Left, bottom, right, top."""
        t = self.transform
        corners = [(col, row) for col in (0, self.width) for row in (0, self.height)]
        xs = [t.a * col + t.b * row + t.c for col, row in corners]
        ys = [t.d * col + t.e * row + t.f for col, row in corners]
        return BoundingBox(min(xs), min(ys), max(xs), max(ys))

    def part(self, window: Window) -> "Grid":
        """The grid of a window, which may reach beyond this one."""
        a, b, c, d, e, f = self.transform[:6]
        left, top = c + window.col_off * a + window.row_off * b, f + window.col_off * d + window.row_off * e
        return Grid(self.crs, Affine(a, b, left, d, e, top), window.width, window.height)


def coordinates(grid: Grid) -> dict[str, Any]:
    """Pixel centres and the CF grid mapping, as rioxarray and odc-geo read them."""
    t, wkt = grid.transform, grid.crs.to_wkt()
    mapping = {"crs_wkt": wkt, "spatial_ref": wkt, "GeoTransform": " ".join(map(repr, t.to_gdal()))}
    return {
        "y": t.f + t.e * (np.arange(grid.height) + 0.5),
        "x": t.c + t.a * (np.arange(grid.width) + 0.5),
        "spatial_ref": ((), 0, mapping),
    }


def grid_of(cube: "xr.DataArray") -> Grid:
    """The grid of a cube, or of any regular selection from it."""
    mapping = cube.coords["spatial_ref"].attrs if "spatial_ref" in cube.coords else {}
    wkt = mapping.get("crs_wkt") or mapping.get("spatial_ref")
    if not wkt:
        raise InputError("The cube has no CRS. Give it one with cube.rio.write_crs(...).")
    left, across, _, top, _, down = map(float, mapping.get("GeoTransform", "0 0 0 0 0 0").split())
    left, across = _axis(cube["x"], left, across)
    top, down = _axis(cube["y"], top, down)
    return Grid(CRS.from_wkt(wkt), Affine(across, 0, left, 0, down, top), cube.sizes["x"], cube.sizes["y"])


def _axis(coordinate: "xr.DataArray", edge: float, size: float) -> tuple[float, float]:
    """Outer edge and pixel size along one axis.

    Centres have lost the last bits of both, so the recorded ``edge`` and ``size`` win while they still fit.
    """
    stored = np.atleast_1d(coordinate.to_numpy())
    centres, steps = stored.astype(np.float64), np.arange(stored.size)
    if not centres.size:
        raise InputError(f"The cube has no pixels along {coordinate.name}. Select an area that it covers.")
    rounding = 2 * float(np.spacing(np.abs(stored).max()))
    if size:
        first = round((centres[0] - edge) / size - 0.5)
        if np.abs(edge + size * (first + steps + 0.5) - centres).max() <= 1e-6 * abs(size) + rounding:
            return edge + first * size, size
    if centres.size > 1:
        size = float(centres[-1] - centres[0]) / (centres.size - 1)
    if not size or np.abs(centres[0] + size * steps - centres).max() > 0.01 * abs(size) + rounding:
        raise InputError(
            f"The cube's {coordinate.name} coordinates are not evenly spaced. Select a rectangle of pixels, "
            "or resample the cube to a regular grid."
        )
    return float(centres[0]) - size / 2, size


def strips(raster: Any) -> list[Window]:
    """Windows of whole rows that cover a grid or an open raster."""
    return [
        Window(0, top, raster.width, min(STRIP_ROWS, raster.height - top))
        for top in range(0, raster.height, STRIP_ROWS)
    ]


@lru_cache(maxsize=256)
def _transformer(source: str, target: str) -> Transformer | None:
    if source == target or CRS.from_wkt(source) == CRS.from_wkt(target):
        return None
    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError:
        names = " to ".join(wkt.split('"')[1] for wkt in (source, target))
        raise InputError(f"There is no way to convert {names}. Give the rasters their true CRS.") from None


def _between(source: CRS, target: CRS) -> Transformer | None:
    return _transformer(source.to_wkt(), target.to_wkt())


def same_crs(first: CRS, second: CRS) -> bool:
    """Whether two CRSs are one, however they are written."""
    return _between(first, second) is None


def project_box(box: Box, source: CRS, target: CRS) -> Box:
    """The bounds of a box in another CRS; infinite where that CRS does not reach."""
    transformer = _between(source, target)
    try:
        return transformer.transform_bounds(*box) if transformer else box
    except ProjError:
        return (np.inf,) * 4


def project_points(x: np.ndarray, y: np.ndarray, source: CRS, target: CRS) -> tuple[np.ndarray, np.ndarray]:
    transformer = _between(source, target)
    return transformer.transform(x, y) if transformer else (x, y)


def overlap(first: Grid, second: Grid) -> tuple[float, float]:
    """The share of each grid's bounds that the other covers."""
    a, b = tuple(first.bounds), project_box(second.bounds, second.crs, first.crs)
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if not (width > 0 and height > 0):
        return 0.0, 0.0
    return width * height / ((a[2] - a[0]) * (a[3] - a[1])), width * height / ((b[2] - b[0]) * (b[3] - b[1]))


def shift(source: Grid, grid: Grid) -> tuple[int, int] | None:
    """The source's row and column at the grid's origin, if their pixels coincide; None if it needs a warp."""
    if source is grid:
        return 0, 0
    if not same_crs(grid.crs, source.crs):
        return None
    s, t = source.transform, grid.transform
    row, col = (t.f - s.f) / (s.e or np.nan), (t.c - s.c) / (s.a or np.nan)
    if s.b or s.d or t.b or t.d or not np.isfinite(row + col):
        return None
    drift = abs(t.a / s.a - 1) * grid.width, abs(t.e / s.e - 1) * grid.height
    fits = max(*drift, abs(row - round(row)), abs(col - round(col))) < 0.01
    return (round(row), round(col)) if fits else None


def source_position(source: Grid, grid: Grid, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The source's fractional rows and columns at the centres of some of the grid's pixels."""
    t, s = grid.transform, ~source.transform
    x, y = t.a * (cols + 0.5) + t.b * (rows + 0.5) + t.c, t.d * (cols + 0.5) + t.e * (rows + 0.5) + t.f
    x, y = project_points(x, y, grid.crs, source.crs)
    with np.errstate(invalid="ignore"):
        return s.d * x + s.e * y + s.f + NUDGE, s.a * x + s.b * y + s.c + NUDGE


def pixel_steps(source: Grid, grid: Grid) -> np.ndarray:
    """The source's rows and columns (first axis) in a step down and across (second axis) at the grid's centre."""
    rows, cols = grid.height // 2 + np.array([0, 1, 0]), grid.width // 2 + np.array([0, 0, 1])
    position = np.array(source_position(source, grid, rows, cols))
    return position[:, 1:] - position[:, :1] if np.isfinite(position).all() else np.zeros((2, 2))
