"""Where the pixels are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from rasterio import windows
from rasterio.coords import BoundingBox
from rasterio.crs import CRS
from rasterio.transform import Affine

from sits_clean.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

MAX_PIXELS = 20_000_000_000
MAX_SIDE = 2_000_000


class Window(NamedTuple):
    """A rectangle of pixels."""

    row: int
    col: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.height, self.width

    @property
    def size(self) -> int:
        """The number of pixels."""
        return self.height * self.width

    def slices(self, within: Window | None = None) -> tuple[slice, slice]:
        """Its place in an array of the whole grid, or of a larger window."""
        row, col = (self.row - within.row, self.col - within.col) if within else (self.row, self.col)
        return slice(row, row + self.height), slice(col, col + self.width)

    def halves(self) -> tuple[Window, Window]:
        """The window cut across its longer side."""
        row, col, height, width = self
        if height > width:
            return Window(row, col, height // 2, width), Window(row + height // 2, col, height - height // 2, width)
        return Window(row, col, height, width // 2), Window(row, col + width // 2, height, width - width // 2)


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

    def part(self, window: Window) -> Grid:
        """The grid of a window, which may reach beyond this one."""
        a, b, c, d, e, f = self.transform[:6]
        left, top = c + window.col * a + window.row * b, f + window.col * d + window.row * e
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


def grid_of(cube: xr.DataArray) -> Grid:
    """The grid of a cube, or of any regular selection from it."""
    mapping = cube.coords["spatial_ref"].attrs if "spatial_ref" in cube.coords else {}
    wkt = mapping.get("crs_wkt") or mapping.get("spatial_ref")
    if not wkt:
        raise InputError("The cube has no CRS. Give it one with cube.rio.write_crs(...).")
    left, across, _, top, _, down = map(float, mapping.get("GeoTransform", "0 0 0 0 0 0").split())
    left, across = _axis(cube["x"], left, across)
    top, down = _axis(cube["y"], top, down)
    return Grid(CRS.from_wkt(wkt), Affine(across, 0, left, 0, down, top), cube.sizes["x"], cube.sizes["y"])


def _axis(coordinate: xr.DataArray, edge: float, size: float) -> tuple[float, float]:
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


STRIP_ROWS = 512


def strips(raster: Any) -> list[windows.Window]:
    return [
        windows.Window(0, top, raster.width, min(STRIP_ROWS, raster.height - top))
        for top in range(0, raster.height, STRIP_ROWS)
    ]
