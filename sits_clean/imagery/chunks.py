"""Cutting the grid into blocks that suit the way the files are stored."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sits_clean.imagery.grid import Grid, Window
from sits_clean.imagery.handles import BUDGET
from sits_clean.imagery.sources import Layer
from sits_clean.imagery.warp import shift, source_position

USUAL_VALUES = 512 * 512 * 23
LARGEST_AREA = 1_650_000  # pixels
# 152 MB of float32; and 460 MB, for a long series whose files would otherwise be decoded too many times over.
MOST_VALUES = 38_000_000, 115_000_000
# How many times is too many. A warp itself takes about two decodings, so it hides more.
TOLERATED_REPEATS, TOLERATED_WITH_A_WARP = 1.5, 4
_MASK_EFFORT = 0.3  # files of single bytes are mostly masks, whose long runs decode quickly
_OPENING_BYTES = 60_000  # turning to another file takes about as long as decoding this much


@dataclass(frozen=True)
class Chunks:
    """The edges of the blocks, and how many times over the files are decoded when all are read."""

    row_edges: list[int]
    col_edges: list[int]
    repeats: float = 1.0
    holds_strips: bool = False  # that count relies on strips waiting in memory for the next blocks

    def window(self, i: int, j: int) -> Window:
        """The block in row ``i`` and column ``j``."""
        top, left = self.row_edges[i], self.col_edges[j]
        return Window(top, left, self.row_edges[i + 1] - top, self.col_edges[j + 1] - left)

    @property
    def sizes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Heights and widths, as dask lists them."""
        heights, widths = (tuple(b - a for a, b in pairwise(edges)) for edges in (self.row_edges, self.col_edges))
        return heights, widths

    @property
    def shape(self) -> tuple[int, int]:
        """The number of blocks down and across."""
        return len(self.row_edges) - 1, len(self.col_edges) - 1

    def scattered(self, start: int = 0) -> Iterator[Window]:
        """Every block once, in an order that soon reaches all parts of the grid."""
        rows, columns = self.shape
        count = rows * columns
        stride = next(n for n in range(max(round(0.382 * count), 1), count + 2) if np.gcd(n, count) == 1)
        for step in range(start, start + count):
            yield self.window(*divmod((count // 2 + columns // 2 + step * stride) % count, columns))


def regular_chunks(grid: Grid, height: int, width: int, origin: tuple[int, int] = (0, 0)) -> Chunks:
    """Blocks of one size, laid out from ``origin`` pixels above and to the left of the grid."""
    rows, cols = (
        [0, *(range(size - before % size, total, size) if size < total else ()), total]
        for size, before, total in ((height, origin[0], grid.height), (width, origin[1], grid.width))
    )
    return Chunks(rows, cols)


@dataclass(frozen=True)
class _Layout:
    """How a file is stored. ``slope`` is its rows and columns for each row and column of the grid."""

    block: tuple[int, int]
    size: tuple[int, int]
    offset: tuple[int, int] | None
    slope: tuple[tuple[float, ...], ...]
    effort: float  # to decode a byte

    @property
    def in_level_strips(self) -> bool:
        return self.offset is not None and self.block[1] == self.size[1]

    def decoded(self, shape: tuple[int, int], origin: tuple[int, int], whole: tuple[int, int]) -> float:
        """The pixels decoded for an average chunk: all those of each stored block that it touches."""
        pixels = 1.0
        for axis, (block, side) in enumerate(zip(self.block, shape, strict=True)):
            reach = self.slope[axis][0] * shape[0] + self.slope[axis][1] * shape[1]
            in_step = self.offset and (side >= whole[axis] or (self.offset[axis] - origin[axis]) % block == 0)
            shared = block if side >= whole[axis] and side >= block else np.gcd(side, block)
            pixels *= min(reach + block - (shared if in_step else 1), self.size[axis])
        return pixels


def choose_chunks(grid: Grid, layers: Iterable[Layer], features: int, block_pixels: int | None = None) -> Chunks:
    """The smallest blocks that cost little more to read than the best that memory allows.

    That gives strips for striped files, whole tiles for tiled ones, and larger blocks where layouts are mixed
    or a warp cuts across them.
    """
    weights, files = _layouts(grid, layers)
    usual = block_pixels or max(min(USUAL_VALUES // features, 512 * 512), 1)
    tolerated = TOLERATED_REPEATS if all(layout.offset for layout in weights) else TOLERATED_WITH_A_WARP
    for values in MOST_VALUES:
        most = block_pixels or max(min(values // features, LARGEST_AREA), 1)
        chunks = _cheapest(grid, weights, files, usual, most)
        if chunks.repeats <= tolerated:
            break
    return chunks


def _cheapest(grid: Grid, weights: Counter[_Layout], files: int, usual: int, most: int) -> Chunks:
    """Among blocks of ``usual`` to ``most`` pixels."""
    main = max(weights, key=lambda layout: (layout.offset is not None, weights[layout]))
    origin, whole = main.offset or (0, 0), (grid.height, grid.width)
    shapes = set()
    for pixels in {most, *(min(usual << doublings, most) for doublings in range(6))}:
        for width in {grid.width, pixels, *(factor << power for factor in (1, 3) for power in range(3, 14))}:
            if width <= min(pixels, grid.width):
                rows = pixels // width
                stored_rows = main.block[0]
                height = rows - rows % stored_rows if rows >= stored_rows else 1 << rows.bit_length() - 1
                shapes.add((grid.height if rows >= grid.height else height, width))

    def decoded(shape: tuple[int, int]) -> float:
        total = 0.0
        for layout, weight in weights.items():
            size = weight * layout.decoded(shape, origin, whole)
            # Strips that fit in memory wait there for the next chunks; each of two threads decodes them once.
            if layout.in_level_strips and size < BUDGET:
                size *= min(2 * shape[1] / grid.width, 1)
            total += size * layout.effort
        return total / (shape[0] * shape[1])

    costs = {shape: decoded(shape) + files * _OPENING_BYTES / (shape[0] * shape[1]) for shape in shapes}
    once = sum(weight * layout.effort * abs(np.linalg.det(layout.slope)) for layout, weight in weights.items())
    enough = min(costs.values()) + 0.25 * once
    cheap = [shape for shape in shapes if costs[shape] <= enough]
    best = min(cheap, key=lambda shape: (max(shape[0] * shape[1], usual), costs[shape], shape))
    return replace(
        regular_chunks(grid, *best, origin),
        repeats=decoded(best) / max(once, decoded(whole), 1e-9),
        holds_strips=best[1] < grid.width and any(layout.in_level_strips for layout in weights),
    )


def _layouts(grid: Grid, layers: Iterable[Layer]) -> tuple[Counter[_Layout], int]:
    """Bytes per pixel for each layout in use, and the number of files."""
    depth: Counter = Counter()
    for layer in dict.fromkeys(layers):
        size, interleaved = np.dtype(layer.dtype).itemsize, layer.source.interleaved
        depth[layer.source] = size * interleaved if interleaved > 1 else depth[layer.source] + size
    weights: Counter[_Layout] = Counter()
    rows, cols = grid.height // 2 + np.array([0, 1, 0]), grid.width // 2 + np.array([0, 0, 1])
    for source, size in depth.items():
        position = np.array(source_position(source.grid, grid, rows, cols))
        with np.errstate(invalid="ignore"):
            slope = np.nan_to_num(np.abs(position[:, 1:] - position[:, :1]), posinf=1, nan=1).round(3)
        offset = shift(source.grid, grid)
        phase = (offset[0] % source.block[0], offset[1] % source.block[1]) if offset else None
        shape = source.grid.height, source.grid.width
        effort = _MASK_EFFORT if source.itemsize == 1 else 1
        weights[_Layout(source.block, shape, phase, tuple(map(tuple, slope.tolist())), effort)] += size
    return weights, len(depth)
