"""The blocks planned for a whole tile, from files that are headers only."""

import numpy as np
import pytest
import rasterio
from rasterio.crs import CRS
from rasterio.transform import Affine

from sits_clean.imagery.chunks import choose_chunks
from sits_clean.imagery.files import find_files
from sits_clean.imagery.findings import Findings
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.sources import read_layers
from sits_clean.imagery.warp import look_up

SIDE = 10_980
TILE = Grid(CRS.from_epsg(32631), Affine(10, 0, 650_000, 0, -10, 4_900_000), SIDE, SIDE)
PLACES = {
    "same": {"crs": TILE.crs, "transform": TILE.transform},
    "next zone": {"crs": "EPSG:32632", "transform": Affine(10, 0, 168_000, 0, -10, 4_902_000)},
}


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
    profile = {"width": SIDE, "height": SIDE, "count": 1, "dtype": "int16", "compress": "deflate", "sparse_ok": True}
    rasterio.open(tmp_path / "ndvi.tif", "w", tiled=tiled, **profile, **PLACES[place]).close()
    [file] = find_files(tmp_path / "ndvi.tif", Findings())
    layers = [read_layers(file)[0] for _ in range(dates)]
    chunks, source = choose_chunks(TILE, layers, dates), layers[0].source

    windows = [chunks.window(*at) for at in np.ndindex(chunks.shape)]
    lookups = filter(None, (look_up(source.grid, TILE, window) for window in windows))
    assert sum(source._blocks_under(lookup.window).size for lookup in lookups) <= repeats * SIDE**2
    assert max(window.size for window in windows) * dates * 4 <= megabytes * 1e6
