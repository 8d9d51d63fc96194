"""Which pixel of a file lies under each pixel of the cube.

Warping takes the nearest neighbour, so a value is never blended with a cloud, a fill value or the next field.
The answer for a pixel depends on that pixel alone, never on the block that it is read in.
"""

from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from sits_clean.imagery.grid import Grid, same_crs, shift, source_position
from sits_clean.runtime.compiled import kernel

# Between CRSs, every 32nd pixel is projected exactly and the rest interpolated: for 30 m pixels, to a few cm.
SPACING = 32


@dataclass(frozen=True)
class Lookup:
    """How the values of a source's ``window`` move onto a block. ``outside`` marks pixels it does not cover.

    ``index`` is empty for a plain copy, rows and columns where each can be chosen separately, or else one
    position in the flattened window for each pixel.
    """

    window: Window
    index: tuple[np.ndarray, ...]
    outside: np.ndarray

    def place(self, values: np.ndarray) -> np.ndarray:
        """The window's values on the block; arbitrary where ``outside``."""
        if len(self.index) == 2:
            return values.take(self.index[1], axis=1, mode="clip").take(self.index[0], axis=0, mode="clip")
        return values.take(self.index[0], mode="clip") if self.index else values


def look_up(source: Grid, grid: Grid, block: Window) -> Lookup | None:
    """The lookup for a block of the grid; None if the source misses the block."""
    rows, cols = block.row_off + np.arange(block.height), block.col_off + np.arange(block.width)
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
    _locate(down, across, spacing, block.row_off % spacing, block.col_off % spacing, *window.flatten(), index)
    return Lookup(window, (index,), index < 0)


def _covering(source: Grid, rows: np.ndarray, cols: np.ndarray) -> Window | None:
    top, bottom = max(int(np.floor(rows.min())), 0), min(int(np.floor(rows.max())) + 1, source.height)
    left, right = max(int(np.floor(cols.min())), 0), min(int(np.floor(cols.max())) + 1, source.width)
    return Window(left, top, right - left, bottom - top) if top < bottom and left < right else None


def _separable(source: Grid, rows: np.ndarray, cols: np.ndarray) -> Lookup | None:
    window = _covering(source, rows, cols)
    if window is None:
        return None
    rows, cols = rows - window.row_off, cols - window.col_off
    outside = ((rows < 0) | (rows >= window.height))[:, None] | ((cols < 0) | (cols >= window.width))
    plain = np.array_equal(rows, np.arange(window.height)) and np.array_equal(cols, np.arange(window.width))
    return Lookup(window, () if plain else (rows, cols), outside)


@kernel
def _locate(
    down: np.ndarray,
    across: np.ndarray,
    spacing: int,
    first_row: int,
    first_col: int,
    left: int,
    top: int,
    width: int,
    height: int,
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
