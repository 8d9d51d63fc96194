"""The blocks planned for a whole tile, from files that are headers only."""

import pytest
import rasterio
from rasterio.crs import CRS
from rasterio.env import get_gdal_config
from rasterio.transform import Affine

from sits_clean.imagery.catalog.files import find_files
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.reading.chunks import choose_chunks
from sits_clean.imagery.reading.handles import small_cache
from sits_clean.imagery.reading.rasters import raster_layers
from sits_clean.imagery.reading.warp import look_up

SIDE = 10_980
TILE = Grid(CRS.from_epsg(32631), Affine(10, 0, 650_000, 0, -10, 4_900_000), SIDE, SIDE)
PLACES = {
    "same": {"crs": TILE.crs, "transform": TILE.transform},
    "next zone": {"crs": "EPSG:32632", "transform": Affine(10, 0, 168_000, 0, -10, 4_902_000)},
}


def headers(path, dates, place="same", dtype="int16", **layout):
    profile = {"width": SIDE, "height": SIDE, "count": 1, "dtype": dtype, "compress": "deflate", "sparse_ok": True}
    rasterio.open(path, "w", **profile, **layout, **PLACES[place]).close()
    [file] = find_files(path, Diagnostics())
    return [raster_layers(file)[0] for _ in range(dates)]


def decoded(window, block):
    """The pixels of all stored blocks that a window touches."""
    rows, columns = (
        (-(-end // side) - start // side) * side for (start, end), side in zip(window.toranges(), block, strict=True)
    )
    return rows * columns


@pytest.mark.parametrize(
    ("place", "tiled", "dates", "repeats", "megabytes"),
    [
        ("same", False, 70, 1, 80),
        ("same", True, 70, 1.05, 80),
        ("next zone", True, 70, 2.5, 152),
        ("next zone", False, 23, 5.5, 152),
        ("next zone", False, 70, 5.5, 460),
    ],
)
def test_blocks_are_large_only_where_that_spares_decoding(tmp_path, place, tiled, dates, repeats, megabytes):
    layers = headers(tmp_path / "ndvi.tif", dates, place, tiled=tiled)
    chunks, source = choose_chunks(TILE, layers, dates), layers[0].source

    windows = list(chunks)
    lookups = filter(None, (look_up(source.grid, TILE, window) for window in windows))
    assert sum(decoded(lookup.window, source.block) for lookup in lookups) <= repeats * SIDE**2
    assert max(window.width * window.height for window in windows) * dates * 4 <= megabytes * 1e6


def test_the_cache_has_room_for_strips_that_wait_for_the_next_blocks(tmp_path):
    layers = [*headers(tmp_path / "ndvi.tif", 23, tiled=True), *headers(tmp_path / "mask.tif", 23, dtype="uint8")]
    chunks = choose_chunks(TILE, layers, 23)
    assert len(chunks.sizes[1]) > 1
    with small_cache(chunks.holds_strips):
        assert get_gdal_config("GDAL_CACHEMAX") > 2 * 23 * max(chunks.sizes[0]) * SIDE  # a copy for each of two threads
