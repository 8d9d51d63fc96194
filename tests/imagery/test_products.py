"""Products as they are downloaded give their true NDVI."""

import shutil
from datetime import date

import numpy as np
import pytest
from imagery.downloads import (
    DAY,
    EXPECTED,
    NDVI,
    NIR,
    OTHER,
    PRODUCTS,
    RED,
    coded,
    flags,
    landsat,
    level_1c,
    pixels,
    safe,
    theia,
)
from imagery.rasters import assert_cube, days_of, write

from sits_clean.errors import InputError
from sits_clean.imagery.grid import grid_of
from sits_clean.imagery.inventory import inspect_rasters
from sits_clean.imagery.opening import open_cube


@pytest.mark.parametrize("product", PRODUCTS)
def test_a_folder_as_downloaded_gives_masked_ndvi(tmp_path, product):
    PRODUCTS[product](tmp_path)
    assert_cube(open_cube(tmp_path), [EXPECTED], [DAY], atol=2e-4)


@pytest.mark.parametrize(("product", "kind"), [("landsat 9", "tar"), ("sentinel-2 renamed", "zip")])
def test_products_in_their_archives_even_beside_the_unpacked_copy(tmp_path, product, kind):
    PRODUCTS[product](tmp_path / "unpacked")
    archive = shutil.make_archive(str(tmp_path / "product"), kind, tmp_path / "unpacked")
    assert_cube(open_cube(archive), [EXPECTED], [DAY], atol=2e-4)
    assert_cube(open_cube(tmp_path), [EXPECTED], [DAY], atol=2e-4)
    assert inspect_rasters(archive).table["scale_from"].tolist() in (["product"], ["metadata"])


def test_a_products_mask_may_also_be_named_as_a_mask(tmp_path):
    PRODUCTS["planet"](tmp_path)
    cube = open_cube(tmp_path, masks=tmp_path / "*udm2*")
    assert_cube(cube, [EXPECTED], [DAY], atol=2e-4)
    assert not any("Skipped" in note for note in cube.attrs["notes"])


def test_global_land_flags_and_uncertainty_are_not_ndvi(tmp_path):
    name = "c_gls_NDVI300-{}_201304140000_GLOBE_OLCI_V2.0.1.tiff"
    write(tmp_path / name.format("NDVI"), coded(NDVI, 0.004, -0.08, "uint8") * flags([1], [0]) + flags([0], [252, 254]))
    for other in ("NDVI_unc", "QFLAG", "NOBS"):
        write(tmp_path / name.format(other), flags([3], [40]))
    assert_cube(open_cube(tmp_path), [EXPECTED], [DAY], atol=0.0021)


def test_the_two_levels_are_not_mixed(tmp_path):
    level_1c(tmp_path)
    safe(tmp_path)
    with pytest.raises(InputError, match="top of the atmosphere"):
        open_cube(tmp_path)


def test_all_bands_of_a_product(tmp_path):
    safe(tmp_path)
    assert any("red, nir, swir1 lie unused" in note for note in open_cube(tmp_path).attrs["notes"])
    cube = open_cube(tmp_path, extra_bands="all")
    assert cube["band"].to_numpy().tolist() == ["ndvi", "red", "nir", "swir1"]
    expected = [[np.where(np.isnan(EXPECTED), np.nan, band)] for band in (NDVI, RED, NIR, OTHER)]
    assert_cube(cube, expected, [DAY], atol=1e-6)


def test_baselines_mix_and_extra_bands_take_their_offsets(tmp_path):
    safe(tmp_path, "0301", 0, day="20220110")
    safe(tmp_path, "0400", -0.1, day="20220209")
    cube = open_cube(tmp_path, extra_bands=["swir1", "B08"])
    expected = [[np.where(np.isnan(EXPECTED), np.nan, band)] * 2 for band in (NDVI, OTHER, NIR)]
    assert_cube(cube, expected, [date(2022, 1, 10), date(2022, 2, 9)], atol=1e-6)


def test_an_offset_that_was_already_removed_is_not_removed_again(tmp_path):
    safe(tmp_path, "0500", 0)
    with pytest.raises(InputError, match=r"applied already\. Give `offset=0`"):
        open_cube(tmp_path)
    assert_cube(open_cube(tmp_path, offset=0), [EXPECTED], [DAY], atol=1e-6)


def test_an_offset_that_cannot_be_known_is_asked_for(tmp_path):
    for band, values in (("B04", 3000 + coded(RED, 1e-4)), ("B08", 3500 + coded(RED, 1e-4))):
        write(tmp_path / f"T31TCJ_20200414T105619_{band}_10m.tif", values)
    inventory = inspect_rasters(tmp_path)
    assert "offset cannot be known" in inventory.problems[0]
    assert np.isnan(inventory.table["offset"][0])


@pytest.mark.parametrize(("lost", "message"), [("SR_B5", "near-infrared"), ("SR_B4", "red band"), ("QA_PIXEL", "mask")])
def test_an_incomplete_scene_is_named(tmp_path, lost, message):
    landsat(tmp_path, "LC08")
    landsat(tmp_path, "LC09")
    next(tmp_path.glob(f"LC09*{lost}.TIF")).unlink()
    with pytest.raises(InputError, match=f"LC09.*{message}"):
        open_cube(tmp_path)


def test_spot_4_and_landsat_8_make_one_series_on_the_spot_grid(tmp_path):
    for day in ("20130216", "20130318", "20130606"):
        theia(tmp_path / "spot4", day=day, size=20)
    for day in ("20130414", "20130719", "20130804"):
        theia(tmp_path / "landsat8", "LANDSAT8_OLITIRS", (*[OTHER] * 3, RED, NIR, OTHER, OTHER), day, size=30)
    cube = open_cube([tmp_path / "spot4", tmp_path / "landsat8"])
    coarse = EXPECTED[np.ix_((np.arange(12) * 20 + 10) // 30, (np.arange(24) * 20 + 10) // 30)]
    assert grid_of(cube).transform == pixels(20)
    assert [day.month for day in days_of(cube)] == [2, 3, 4, 6, 7, 8]
    assert_cube(cube, [EXPECTED, EXPECTED, coarse, EXPECTED, coarse, coarse], days_of(cube), atol=1e-6)
