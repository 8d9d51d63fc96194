import numpy as np
import pytest
from farmland import DATES, ndvi_of, true_crops, write_raster, write_series

from sits_clean import open_cube


@pytest.mark.parametrize("ending", ["/{}.tif", ".SAFE/{}.tif", "_{}.tif"])
def test_files_named_after_a_sentinel_2_product_take_its_first_date(tmp_path, ending):
    for day in DATES[:3]:
        product = f"S2A_MSIL2A_{day:%Y%m%d}T105031_N0500_R051_T31TCJ_20230314T120000"
        for band, stored in (("B04", 1500), ("B08", 5000)):
            write_raster(tmp_path / (product + ending.format(band)), np.full((8, 8), stored, "uint16"))
    cube = open_cube(tmp_path)
    assert cube.indexes["time"].tolist() == DATES[:3].tolist()
    np.testing.assert_allclose(cube, 0.35 / 0.45, rtol=1e-5)


def test_a_statistic_of_ndvi_is_not_averaged_in(tmp_path):
    write_series(tmp_path, ndvi_of(true_crops()))
    plain = open_cube(tmp_path).compute()
    write_raster(tmp_path / "NDVI_std_20210301.tif", np.full((48, 48), 300, "int16"))
    np.testing.assert_array_equal(open_cube(tmp_path), plain)


@pytest.mark.parametrize("nodata", [None, np.nan])
def test_clouds_on_an_empty_background(scene, tmp_path, nodata):
    cloud = true_crops() == 0
    for day in DATES:
        write_raster(tmp_path / f"cloud_{day:%Y%m%d}.tif", np.where(cloud, 1, np.nan).astype("float32"), nodata)
    assert np.array_equal(open_cube(scene.rasters, masks=tmp_path)[0].isnull(), cloud)
