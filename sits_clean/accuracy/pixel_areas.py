"""The area of pixels on the ground."""

import numpy as np
import pyproj
from rasterio.windows import Window

from sits_clean.imagery.grid import Grid

# Official areas are measured in the plane of UTM or a national grid, which is true to the ground within this share.
PLANE_TOLERANCE = 0.005
ROWS, COLUMNS = 256, 9  # of the pixels that are measured; the rest are interpolated


class PixelAreas:
    """Hectares on the ellipsoid. ``uniform`` is the area of every pixel if the projection keeps areas, else None."""

    def __init__(self, grid: Grid) -> None:
        crs, t = pyproj.CRS.from_wkt(grid.crs.to_wkt()), grid.transform
        self.uniform: float | None = abs(t.determinant) * crs.axis_info[0].unit_conversion_factor ** 2 / 1e4
        self.rows, self.columns = (
            np.unique(np.linspace(0, size - 1, count).round())
            for size, count in ((grid.height, ROWS), (grid.width, COLUMNS))
        )
        if not (geod := crs.get_geod()):
            return
        row, column = self.rows[:, None, None] + [0, 0, 1, 1], self.columns[:, None] + [0, 1, 1, 0]
        to_degrees = pyproj.Transformer.from_crs(crs, f"+proj=longlat +a={geod.a} +b={geod.b}", always_xy=True)
        corners = to_degrees.transform(t.a * column + t.b * row + t.c, t.d * column + t.e * row + t.f)
        quads = zip(*(axis.reshape(-1, 4) for axis in corners), strict=True)
        areas = np.abs([geod.polygon_area_perimeter(*quad)[0] for quad in quads]).reshape(len(self.rows), -1) / 1e4
        # The corners of a world map may lie off the globe.
        self.measured = np.where(np.isfinite(areas), areas, self.uniform)
        if crs.is_geographic or np.abs(self.measured / self.uniform - 1).max() > PLANE_TOLERANCE:
            self.uniform = None

    def of(self, window: Window) -> np.ndarray:
        """The area of each pixel of a window, where they are not ``uniform``."""
        rows, columns = (np.arange(*edges) for edges in window.toranges())
        by_row = np.column_stack([np.interp(rows, self.rows, column) for column in self.measured.T])
        return np.array([np.interp(columns, self.columns, row) for row in by_row])
