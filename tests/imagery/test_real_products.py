"""Real products, where they are at hand."""

from datetime import date

import numpy as np
import pytest
import rasterio
from imagery.rasters import assert_cube, days_of

from sits_clean.imagery.grid import grid_of
from sits_clean.imagery.opening import open_cube


def test_real_flanders_as_netcdf_and_as_geotiff(shared):
    folder = shared / "scenes/flanders-2019"
    original = open_cube(folder / "original", extra_bands="all")
    converted = open_cube([folder / "ndvi", folder / "scl", folder / "bands"], extra_bands="all")
    assert (original.sizes["band"], grid_of(original), days_of(original)) == (
        11,
        grid_of(converted),
        days_of(converted),
    )
    np.testing.assert_allclose(original.sel(band="ndvi"), converted.sel(band="ndvi"), atol=1e-4)
    np.testing.assert_allclose(original.sel(band="b11") * 10_000, converted.sel(band="b11"), atol=0.01)


def read(path):
    with rasterio.open(path) as file:
        return file.read().astype(float)


@pytest.mark.parametrize("scene", ["008059", "098084", "090084_1998", "090084_2021"])
def test_real_landsat(shared, scene):
    files = list(shared.glob(f"products/landsat-c2/*/*{scene}*.TIF"))
    layers = {path.stem.rpartition("_")[2]: read(path) for path in files}
    red, nir = (layers[band] for band in (("B4", "B5") if "LC08" in files[0].name else ("B3", "B4")))
    bad = (layers["PIXEL"].astype(int) & 63 > 0) | (red == 0) | (nir == 0)
    red, nir = red * 2.75e-5 - 0.2, nir * 2.75e-5 - 0.2
    expected = np.where(bad | (red < 0) | (nir <= 0), np.nan, (nir - red) / (nir + red))
    np.testing.assert_allclose(open_cube(files).to_numpy(), expected, atol=1e-6)


def test_real_theia(shared):
    stacks = np.stack([read(path) for path in sorted(shared.glob("products/theia-landsat8/*/*/*.TIF"))])
    expected = (stacks[:, 4] - stacks[:, 3]) / (stacks[:, 4] + stacks[:, 3])
    assert_cube(open_cube(shared / "products/theia-landsat8"), expected, [date(2016, 3, 30), date(2016, 4, 15)], 1e-6)


def test_real_ndvi_with_coarser_scl(shared):
    folder = shared / "products/s2-ndvi-scl"
    paths = sorted(folder.glob("NDVI/*.tif"), key=lambda path: path.name[6:])
    ndvi = np.concatenate([read(path) for path in paths])
    scl = np.concatenate([read(str(path).replace("NDVI", "SCL")) for path in paths])
    # The 20 m SCL starts one 10 m row further north.
    scl = scl.repeat(2, axis=1).repeat(2, axis=2)[:, 1:8, :25]
    expected = np.where(np.isin(scl, [0, 1, 3, 8, 9, 10, 11]) | (ndvi == -32768), np.nan, ndvi / 10_000)
    seen = ~np.isnan(expected).all(axis=(1, 2))
    assert_cube(open_cube(folder), expected[seen], [date.fromisoformat(p.name[6:14]) for p in np.array(paths)[seen]])
    assert open_cube(folder / "NDVI").sizes["time"] == 60


def test_real_slovenia(shared):
    folder, clear = shared / "scenes/slovenia-s2", {}
    for path in sorted(folder.glob("ndvi/*.tif")):
        cloud = read(folder / "cloud" / path.name.replace("NDVI", "CLM"))[0]
        if not cloud.all():
            clear[date.fromisoformat(path.name[5:13])] = np.where(cloud, np.nan, read(path)[0])
    assert_cube(open_cube(folder / "ndvi", masks=folder / "cloud"), list(clear.values()), list(clear))


def test_real_stacks_and_composites(shared):
    fergana = read(path := shared / "scenes/fergana-30m/ndvi.tif")
    assert_cube(open_cube(path), np.where(fergana == -10_000, np.nan, fergana / 10_000), days=None)

    folder = shared / "scenes/matogrosso-modis"
    days = [date.fromisoformat(line) for line in (folder / "timeline").read_text().split()]
    assert_cube(open_cube(folder, dates=folder / "timeline"), read(folder / "ndvi.tif"), days)
    red, nir = read(folder / "red.tif"), read(folder / "nir.tif")
    assert_cube(
        open_cube(folder, dates=folder / "timeline", red="red", nir="nir"),
        (nir - red) / (nir + red),
        days,
        1e-6,
    )

    paths = sorted(shared.glob("scenes/bahia-cbers/ndvi/*.tif"))[:4]
    days = [date.fromisoformat(path.name.split("_")[5]) for path in paths]
    assert_cube(open_cube(paths), np.concatenate([read(path) for path in paths]) / 10_000, days)
