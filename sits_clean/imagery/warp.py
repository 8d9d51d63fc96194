"""Which pixel of a file lies under each pixel of the cube.

Warping takes the nearest neighbour, so a value is never blended with a cloud, a fill value or the next field.
The answer for a pixel depends on that pixel alone, never on the block that it is read in.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pyproj import Transformer
from pyproj.exceptions import ProjError
from rasterio.crs import CRS

from sits_clean.errors import InputError
from sits_clean.imagery.grid import Grid, Window
from sits_clean.runtime.compiled import kernel

# Between CRSs, every 32nd pixel is projected exactly and the rest interpolated: for 30 m pixels, to a few cm.
SPACING = 32
# A centre that falls on a pixel's edge goes to the next pixel, however it was rounded.
NUDGE = 1e-6
Box = tuple[float, float, float, float]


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
    if transformer := _between(grid.crs, source.crs):
        x, y = transformer.transform(x, y)
    with np.errstate(invalid="ignore"):
        return s.d * x + s.e * y + s.f + NUDGE, s.a * x + s.b * y + s.c + NUDGE


@dataclass(frozen=True)
class Lookup:
    """How the values of a source's ``window`` move onto a block. ``outside`` marks pixels it does not cover.

    ``index`` is empty for a plain copy, rows and columns where each can be chosen separately, or else one
    position in the flattened window for each pixel.
    """

    window: Window
    index: tuple[np.ndarray, ...] = ()
    outside: np.ndarray | None = None

    def place(self, values: np.ndarray) -> np.ndarray:
        """The window's values on the block; arbitrary where ``outside``."""
        if len(self.index) == 2:
            return values.take(self.index[1], axis=1, mode="clip").take(self.index[0], axis=0, mode="clip")
        return values.take(self.index[0], mode="clip") if self.index else values


def look_up(source: Grid, grid: Grid, block: Window) -> Lookup | None:
    """The lookup for a block of the grid; None if the source misses the block."""
    rows, cols = block.row + np.arange(block.height), block.col + np.arange(block.width)
    if offset := shift(source, grid):
        return _separable(source, rows + offset[0], cols + offset[1])
    s, t = source.transform, grid.transform
    if same_crs(grid.crs, source.crs) and not (s.b or s.d or t.b or t.d):
        down = source_position(source, grid, rows, np.zeros(1))[0]
        across = source_position(source, grid, np.zeros(1), cols)[1]
        return _separable(source, np.floor(down).astype(np.intp), np.floor(across).astype(np.intp))
    # Coarse pixels get closer nodes, to stay within about 2 km of one.
    metres = abs(t.determinant) ** 0.5 * (111_320 if grid.crs.is_geographic else 1)
    spacing = int(np.clip(2000 / metres, 1, SPACING))
    node_rows, node_cols = (np.arange(axis[0] // spacing, axis[-1] // spacing + 2) * spacing for axis in (rows, cols))
    down, across = source_position(source, grid, *np.meshgrid(node_rows, node_cols, indexing="ij"))
    finite = np.isfinite(down + across)
    window = _covering(source, down[finite], across[finite]) if finite.any() else None
    if window is None:
        return None
    index = np.empty((block.height, block.width), np.intp)
    _locate(down, across, spacing, block.row % spacing, block.col % spacing, *window, index)
    outside = index < 0
    return Lookup(window, (index,), outside if outside.any() else None)


def _covering(source: Grid, rows: np.ndarray, cols: np.ndarray) -> Window | None:
    top, bottom = max(int(np.floor(rows.min())), 0), min(int(np.floor(rows.max())) + 1, source.height)
    left, right = max(int(np.floor(cols.min())), 0), min(int(np.floor(cols.max())) + 1, source.width)
    return Window(top, left, bottom - top, right - left) if top < bottom and left < right else None


def _separable(source: Grid, rows: np.ndarray, cols: np.ndarray) -> Lookup | None:
    window = _covering(source, rows, cols)
    if window is None:
        return None
    rows, cols = rows - window.row, cols - window.col
    if np.array_equal(rows, np.arange(window.height)) and np.array_equal(cols, np.arange(window.width)):
        return Lookup(window)
    off_rows, off_cols = (rows < 0) | (rows >= window.height), (cols < 0) | (cols >= window.width)
    return Lookup(window, (rows, cols), off_rows[:, None] | off_cols if off_rows.any() or off_cols.any() else None)


@kernel
def _locate(
    down: np.ndarray,
    across: np.ndarray,
    spacing: int,
    first_row: int,
    first_col: int,
    top: int,
    left: int,
    height: int,
    width: int,
    index: np.ndarray,
) -> None:
    """Interpolate source positions between nodes; -1 off the window."""
    for i in range(index.shape[0]):
        node, part = (first_row + i) // spacing, (first_row + i) % spacing / spacing
        for cell in range(down.shape[1] - 1):
            row0 = down[node, cell] + part * (down[node + 1, cell] - down[node, cell])
            row1 = down[node, cell + 1] + part * (down[node + 1, cell + 1] - down[node, cell + 1])
            col0 = across[node, cell] + part * (across[node + 1, cell] - across[node, cell])
            col1 = across[node, cell + 1] + part * (across[node + 1, cell + 1] - across[node, cell + 1])
            row_step, col_step = (row1 - row0) / spacing, (col1 - col0) / spacing
            start = cell * spacing - first_col
            for j in range(max(start, 0), min(start + spacing, index.shape[1])):
                row = np.floor(row0 + (j - start) * row_step) - top
                col = np.floor(col0 + (j - start) * col_step) - left
                inside = (row >= 0) & (row < height) & (col >= 0) & (col < width)
                index[i, j] = np.int64(row * width + col if inside else -1.0)
