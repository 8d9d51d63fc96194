"""Cutting the grid into blocks that suit the way the files are stored."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from rasterio.windows import Window

from sits_clean.errors import InputError
from sits_clean.imagery.grid import Grid, pixel_steps, shift
from sits_clean.imagery.images import Layer

MAX_BLOCKS = 1_000_000
USUAL_VALUES = 512 * 512 * 23
LARGEST_AREA = 1_650_000  # pixels
# 152 MB of float32; and 460 MB, for a long series whose files would otherwise be decoded many times over.
MANY_VALUES, MOST_VALUES = 38_000_000, 115_000_000
STRIP_BYTES = 160_000_000  # of strips that each of two threads may keep for the next blocks


@dataclass(frozen=True)
class Chunks:
    """The edges of the blocks. With ``holds_strips``, GDAL's cache needs room for a row of blocks."""

    row_edges: list[int]
    col_edges: list[int]
    holds_strips: bool = False

    @property
    def sizes(self) -> tuple[tuple[int, ...], ...]:
        """Heights and widths, as Dask lists them."""
        return tuple(tuple(np.diff(edges).tolist()) for edges in (self.row_edges, self.col_edges))

    def __len__(self) -> int:
        return (len(self.row_edges) - 1) * (len(self.col_edges) - 1)

    def __iter__(self) -> Iterator[Window]:
        return (Window.from_slices(*edges) for edges in product(pairwise(self.row_edges), pairwise(self.col_edges)))

    def scattered(self, start: int = 0) -> Iterator[Window]:
        """Every block once, in an order that soon reaches all parts of the grid."""
        count, columns = len(self), len(self.col_edges) - 1
        stride = next(n for n in range(max(round(0.382 * count), 1), count + 2) if np.gcd(n, count) == 1)
        for step in range(start, start + count):
            i, j = divmod((count // 2 + columns // 2 + step * stride) % count, columns)
            yield Window.from_slices(self.row_edges[i : i + 2], self.col_edges[j : j + 2])


def regular_chunks(grid: Grid, height: int, width: int, origin: tuple[int, int] = (0, 0)) -> Chunks:
    """Blocks of one size, laid out from ``origin`` pixels above and to the left of the grid."""
    rows, cols = (
        [0, *(range(size - before % size, total, size) if size < total else ()), total]
        for size, before, total in ((height, origin[0], grid.height), (width, origin[1], grid.width))
    )
    return Chunks(rows, cols)


def choose_chunks(grid: Grid, layers: Iterable[Layer], features: int, block_pixels: int | None = None) -> Chunks:
    """Strips for files in strips, whole tiles for tiled ones, and larger blocks where a warp cuts across them."""
    usual, many, most = (
        block_pixels or max(min(values // features, area), 1)
        for values, area in ((USUAL_VALUES, 512 * 512), (MANY_VALUES, LARGEST_AREA), (MOST_VALUES, LARGEST_AREA))
    )
    depths: Counter[tuple[Grid, tuple[int, int]]] = Counter()  # bytes a pixel, for each way of storing
    for layer in dict.fromkeys(layers):
        depths[layer.source.grid, layer.source.block] += np.dtype(layer.dtype).itemsize
    # Tiles set the shape even if there are fewer of them, because a block cannot do with less than a whole tile.
    strips = sum(depth for (own, block), depth in depths.items() if block[1] >= own.width)
    tiled = {key: depth for key, depth in depths.items() if key[1][1] < key[0].width}
    candidates = tiled if sum(tiled.values()) > strips / 4 else depths
    own, (rows, columns) = max(candidates, key=candidates.__getitem__)
    origin, (down, across) = shift(own, grid), np.abs(pixel_steps(own, grid)[0])
    if columns >= own.width:
        # A block of w × h pixels decodes h + tilt × w whole rows, which for its area is least at w² = area / tilt.
        tilt = max(across / max(down, 1e-9), 1e-12)
        pixels = min(max(usual, rows * grid.width), most) if origin else many
        pixels = most if grid.width * (tilt / pixels) ** 0.5 > 2 else pixels
        width = -(-grid.width // max(round(grid.width * (tilt / pixels) ** 0.5), -(-grid.width // pixels)))
    elif origin is None:
        pixels, width = many, int(many**0.5)
    else:
        pixels = min(max(usual if strips * rows * grid.width < STRIP_BYTES else many, rows * columns), most)
        width = min(columns * max(pixels // (max(rows, 512 * (not strips)) * columns), 1), pixels)
    height = pixels // min(width, grid.width)
    chunks = regular_chunks(
        grid, height - height % rows if origin and height > rows else height, width, origin or (0, 0)
    )
    if len(chunks) > MAX_BLOCKS:
        raise InputError(f"The cube would have over {MAX_BLOCKS:,} blocks. Map part of it with `aoi`, or fewer dates.")
    return replace(chunks, holds_strips=0 < strips * height * grid.width < STRIP_BYTES and width < grid.width)
