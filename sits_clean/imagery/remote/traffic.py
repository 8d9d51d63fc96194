"""How much reading a grid from remote files will fetch."""

from collections.abc import Iterable

import numpy as np
from rasterio.windows import Window

from sits_clean.imagery.grid import Grid, project_box
from sits_clean.imagery.images import VALIDITY, Layer
from sits_clean.imagery.remote import cache
from sits_clean.imagery.remote.rasters import RemoteSource


def _window_under(grid: Grid, own: Grid) -> Window:
    left, bottom, right, top = project_box(grid.bounds, grid.crs, own.crs)
    t, x, y = ~own.transform, np.array([left, left, right, right]), np.array([bottom, top] * 2)
    rows, cols = np.clip(t.d * x + t.e * y + t.f, 0, own.height), np.clip(t.a * x + t.b * y + t.c, 0, own.width)
    return Window.from_slices(*((int(np.nanmin(at) + 0.01), int(np.nanmax(at) + 0.99)) for at in (rows, cols)))


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def traffic_note(layers: Iterable[Layer], grid: Grid) -> str:
    """The bytes that a map needs of the remote layers, and what they take in the cache."""
    total = waiting = kept = 0.0
    sources = set()
    for layer in dict.fromkeys(layers):
        if isinstance(source := layer.source, RemoteSource) and layer.band != VALIDITY:
            sources.add(source)
            for cell in source.cells(_window_under(grid, source.grid)):
                pixels = cell.width * cell.height
                total += pixels * source.density
                waiting += pixels * source.density * (not cache.holds(source.entry(layer.band, cell)))
                kept += pixels * np.dtype(layer.dtype).itemsize
    advice = " Raise SITS_CLEAN_CACHE_GB, or some will be fetched twice." * (kept > 0.9 * cache.cache_limit())
    return (
        f"A map reads about {_size(total)} of {len(sources)} remote files, of which {_size(waiting)} is still to be "
        f"fetched. That takes {_size(kept)} of the {_size(cache.cache_limit())} cache "
        f"in {cache.cache_folder()}.{advice}"
    )
