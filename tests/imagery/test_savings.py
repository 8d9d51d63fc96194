"""One scene, saved in the ways that people save it, gives one cube."""

import shutil

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from imagery.rasters import DAYS, PLACE, assert_cube, scene, stored, write, write_series
from rasterio.transform import Affine

from sits_clean.imagery.grid import grid_of
from sits_clean.imagery.opening import open_cube

NDVI, CLOUD = scene()
CLEAR = np.where(CLOUD, np.nan, NDVI)
INT, MASK = stored(NDVI), CLOUD.astype("uint8")
RED = np.round(5000 * (1 - NDVI)).astype("uint16")
NIR = 10_000 - RED


def blanked(values, fill):
    return np.where(CLOUD, np.array(fill, values.dtype), values)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (CLEAR.astype("float32"), {}),
        (CLEAR, {"nodata": np.nan, "tiled": True, "blockxsize": 16, "blockysize": 16}),
        (blanked(NDVI.astype("float32"), -3.4e38), {"nodata": -3.4e38}),
        (blanked(NDVI.astype("float32"), -9999), {}),
        (blanked(NDVI.astype("float32"), 0), {}),
        (blanked(NDVI.astype("float32"), np.inf), {}),
        (CLEAR.astype("float32"), {"scale": 1e-4, "descriptions": ["B8"]}),
        *((blanked(INT, fill), {}) for fill in (-32768, -10000, -9999, -3000, 0, 20000, 32767)),
        (blanked(INT, 1234), {"nodata": 1234, "compress": "lzw"}),
        (blanked(INT, -3000), {"nodata": -3000, "scale": 10_000}),
        (blanked(INT.astype("float32"), np.nan), {}),
        (blanked(INT.astype("int32"), -(2**31)), {}),
        (blanked(stored(NDVI, 1000), -9999), {}),
        (blanked(stored(NDVI, 100, "int8"), -128), {}),
        (blanked(stored(NDVI, 100, "uint8"), 255), {}),
        (blanked(stored(NDVI + 1, 100, "uint8"), 255), {"scale": 0.01, "offset": -1}),
        (blanked(stored(NDVI + 1, 10_000, "uint16"), 0), {"scale": 1e-4, "offset": -1}),
    ],
)
def test_any_scale_and_fill(tmp_path, values, options):
    write_series(tmp_path, values, **options)
    assert_cube(open_cube(tmp_path), CLEAR)


@pytest.mark.parametrize(
    "name",
    [
        "NDVI{:%Y%m%d}.TIF",
        "{:%Y-%m-%d}.tiff",
        "site 2 [é]/ndvi {:%d.%m.%Y}.tif",
        "ndvi_{:%m-%d-%Y}.tif",
        "ndvi_{:%d%m%Y}.tif",
        "ndvi_{:%d%b%Y}.tif",
        "ndvi_{:%y%m%d}.tif",
        "ndvi_A{:%Y%j}.tif",
        "ndvi_{:%Y_doy%j}.tif",
        "TERRA_MODIS_012010_NDVI_{}.tif",
        "ndvi_{:%Y%m%d}_20230102_20230304.tif",
        "export_20200101_ndvi_{:%Y%m%d}.tif",
        "ndvi_2010100_{:%Y%m%d}.tif",
        "T31TCJ_{:%Y%m%dT105619}_NDVI.tif",
        "LC08_L2SP_199030_{:%Y%m%d}_20220101_02_T1_NDVI.tif",
        "MOD13Q1.A{:%Y%j}.h18v04.061.2022229081500.tif",
        "{:%Y%m%d}/ndvi.tif",
        "{:%Y/%m/%d}/ndvi.tif",
        "{:%Y/%j}/ndvi.tif",
        "{:%Y-%m-%d}/10m/cloud_free_ndvi.tif",
        "S2_cloud_masked_{}.tif",
        "red_river_ndvi_{}.tif",
        "ndvi_{}.jp2",
    ],
)
def test_any_name(tmp_path, name):
    write_series(tmp_path / "download_20240517", INT, name)
    assert_cube(open_cube(tmp_path), NDVI)


@pytest.mark.parametrize(
    "description", ["{}", "NDVI_{:%Y%m%d}", "{:%Y_%m_%d}_NDVI", "X{:%Y.%m.%d}", "LC08_199030_{:%Y%m%d}_NDVI"]
)
def test_a_stack_with_dates_in_its_band_names_in_any_order(tmp_path, description):
    order = [3, 0, 5, 1, 4, 2]
    names = [description.format(DAYS[index]) for index in order]
    write(tmp_path / "stack_20240101.tif", blanked(INT, -9999)[order], descriptions=names)
    assert_cube(open_cube(tmp_path), CLEAR)


def test_stacks_with_a_list_of_dates(tmp_path):
    (tmp_path / "dates.txt").write_text("\n".join(map(str, DAYS)))
    stack = write(tmp_path / "stack.tif", INT, descriptions=[f"Band {n + 1}" for n in range(6)])
    masks = write(tmp_path / "m.tif", MASK)
    assert_cube(open_cube(stack, masks=masks, dates=tmp_path / "dates.txt"), CLEAR)
    undated = open_cube(stack, masks=masks)
    assert_cube(undated, CLEAR, days=None)
    assert any("no dates" in note for note in undated.attrs["notes"])


def test_numbered_files_are_in_natural_order_or_as_a_table_names_them(tmp_path):
    write_series(tmp_path / "ndvi", INT, "image{}.tif", days=[1, 2, 9, 10, 11, 100])
    write_series(tmp_path / "cloud", MASK, "m{}.tif", days=range(6))
    assert_cube(open_cube(tmp_path), CLEAR, days=None)
    rows = [f"Image{n}.tif;{day:%d/%m/%Y}" for n, day in zip([1, 2, 9, 10, 11, 100], DAYS, strict=True)]
    (tmp_path / "dates.csv").write_text("\n".join(["file;date", *sorted(rows)]))
    assert_cube(open_cube(tmp_path, dates=tmp_path / "dates.csv"), CLEAR)


@pytest.mark.parametrize(
    ("name", "values", "settings"),
    [
        ("masks/{:%Y%m%d}.tif", MASK, {}),
        ("ndvi_{:%Y%m%d}_mask.tif", MASK * 255, {}),
        ("CLOUDS_{:%d-%m-%Y}.tif", MASK.astype("float32"), {}),
        ("valid_{}.tif", 1 - MASK, {}),
        ("SCL_{}.tif", 4 + 5 * MASK, {}),
        ("SCL_mask_{}.tif", MASK, {}),
        ("QA_PIXEL_{}.tif", np.where(CLOUD, 22280, 21824).astype("float32"), {}),
        ("mask_{}.tif", 1 - MASK, {"mask_rule": "zero"}),
        ("cloud_probability_{}.tif", 10 + 70 * MASK, {"mask_rule": "drop 40-100"}),
        ("qa_{}.tif", 1 + 8 * MASK, {"mask_rule": "Bits 2, 3"}),
    ],
)
def test_masks_among_the_images(tmp_path, name, values, settings):
    write_series(tmp_path, INT)
    masks = write_series(tmp_path, values, name)
    assert_cube(open_cube(tmp_path, **settings), CLEAR)
    assert_cube(open_cube(tmp_path, masks=masks, **settings), CLEAR)
    assert_cube(open_cube(tmp_path, masks=tmp_path, **settings), CLEAR)
    assert_cube(open_cube(tmp_path, mask_rule="none"), NDVI)


def test_masks_as_bands_beside_the_ndvi(tmp_path):
    pairs = np.stack([NDVI, 4 + 5 * MASK], axis=1).astype("float32")
    write_series(tmp_path / "files", pairs, "s2_{}.tif", descriptions=["NDVI", "SCL"])
    assert_cube(open_cube(tmp_path / "files"), CLEAR)
    names = [f"{day:%Y%m%d}T105619_{day:%Y%m%d}T110212_T31TCJ_{band}" for day in DAYS for band in ("NDVI", "SCL")]
    assert_cube(open_cube(write(tmp_path / "export.tif", np.concatenate(pairs), descriptions=names)), CLEAR)


def test_masks_on_another_grid_without_a_place_or_for_all_dates(tmp_path):
    write_series(tmp_path / "ndvi", INT)
    fine = np.pad(MASK.repeat(2, 1).repeat(2, 2), ((0, 0), (4, 0), (0, 6)))
    write_series(tmp_path / "a", fine, "{}.tif", transform=Affine(5, 0, PLACE.c, 0, -5, PLACE.f + 20))
    write(tmp_path / "a" / "ever_cloudy.tif", MASK.max(axis=0))
    write_series(tmp_path / "b", MASK, "{}.tif", crs=None)
    for masks in "ab":
        assert_cube(open_cube(tmp_path / "ndvi", masks=tmp_path / masks), CLEAR)
    water = write(tmp_path / "water.tif", MASK[0])
    assert_cube(open_cube(tmp_path / "ndvi", masks=water), np.where(CLOUD[0], np.nan, NDVI))


def test_a_files_own_mask(tmp_path):
    for path, cloud in zip(write_series(tmp_path, INT), CLOUD, strict=True):
        with rasterio.open(path, "r+") as file:
            file.write_mask(~cloud)
    assert_cube(open_cube(tmp_path), CLEAR)


def test_a_working_folder_full_of_other_things(tmp_path):
    files = write_series(tmp_path, INT)
    write_series(tmp_path, INT // 2, "evi_{:%Y%m%d}.tif")
    write_series(tmp_path / ".cache", INT // 2)
    write(tmp_path / "out" / "confidence.tif", NDVI[0], tags={"TIFFTAG_SOFTWARE": "sits-clean 0.1"})
    write(tmp_path / "ndvi_max.tif", INT.max(axis=0))
    write(tmp_path / "study_area_mask.tif", np.ones_like(MASK[0]))
    shutil.copy(files[0], f"{files[0]}.ovr")
    (tmp_path / f"{files[0].name}.aux.xml").write_text("<PAMDataset/>")
    (tmp_path / f"._{files[0].name}").write_text("resource fork")
    (tmp_path / "loop").symlink_to(tmp_path)
    cube = open_cube(tmp_path)
    assert_cube(cube, NDVI)
    assert set(cube.attrs["files"]) == {*map(str, files), f"{files[0]}.ovr", f"{files[0]}.aux.xml"}
    assert_cube(open_cube(f"{tmp_path}/ndvi_2*"), NDVI)
    assert_cube(open_cube([*sorted(tmp_path.glob("ndvi_2*"), reverse=True), files[0]]), NDVI)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_archives_are_read_in_place(tmp_path, kind):
    write_series(tmp_path / "scene" / "ndvi", INT)
    write_series(tmp_path / "scene" / "masks", MASK, "{}.tif")
    archive = shutil.make_archive(str(tmp_path / "download" / "scene"), kind, tmp_path / "scene")
    assert_cube(open_cube(archive), CLEAR)
    assert len(list((tmp_path / "download").iterdir())) == 1


@pytest.mark.parametrize(("driver", "suffix"), [("ENVI", "dat"), ("HFA", "img"), ("COG", "tif"), ("VRT", "vrt")])
def test_other_formats(tmp_path, driver, suffix):
    (tmp_path / "copy").mkdir()
    for path in write_series(tmp_path / "first", blanked(INT, -32768), nodata=-32768):
        rasterio.shutil.copy(path, tmp_path / "copy" / f"{path.stem}.{suffix}", driver=driver)
    assert_cube(open_cube(tmp_path / "copy"), CLEAR)


def test_netcdf_with_a_time_axis(tmp_path):
    days = [(day - DAYS[0]).days for day in DAYS]
    tags = {
        "NETCDF_DIM_EXTRA": "{time}",
        "NETCDF_DIM_time_DEF": "{6,6}",
        "time#units": f"days since {DAYS[0]}",
    }
    tags["NETCDF_DIM_time_VALUES"] = "{" + ",".join(map(str, days)) + "}"
    rasterio.shutil.copy(write(tmp_path / "a.tif", INT, tags=tags), tmp_path / "series.nc", driver="netCDF")
    assert_cube(open_cube(tmp_path / "series.nc"), NDVI)


def test_south_up_files(tmp_path):
    write_series(tmp_path, INT[:, ::-1], transform=Affine(10, 0, PLACE.c, 0, 10, PLACE.f - 240))
    cube = open_cube(tmp_path)
    assert_cube(cube, NDVI)
    assert grid_of(cube).transform == PLACE


@pytest.mark.parametrize("dated", [True, False])
def test_overlapping_tiles(tmp_path, dated):
    for tile, (left, right) in enumerate([(0, 20), (14, 32)]):
        place = Affine(10, 0, PLACE.c + 10 * left, 0, -10, PLACE.f)
        for kind, values in (("ndvi", INT), ("cloud", MASK)):
            if dated:
                write_series(tmp_path, values[..., left:right], f"{kind}_T{tile}_{{}}.tif", transform=place)
            else:
                write(tmp_path / f"{kind}-0000000000-{left:010}.tif", values[..., left:right], transform=place)
    assert_cube(open_cube(tmp_path), CLEAR, DAYS if dated else None)


def test_dates_stored_at_different_scales(tmp_path):
    write_series(tmp_path, INT[:3], days=DAYS[:3])
    write_series(tmp_path, NDVI[3:5].astype("float32"), days=DAYS[3:5])
    write_series(tmp_path, stored(NDVI[5:], 100, "int8"), days=DAYS[5:])
    assert_cube(open_cube(tmp_path), NDVI)


@pytest.mark.parametrize(
    ("red", "nir", "settings"),
    [
        ("{}_red.tif", "{}_NIR.tif", {}),
        ("red/{}.tif", "nir/{}.tif", {}),
        ("{}/B04.tif", "{}/B08.tif", {"red": "B4", "nir": "b08"}),
        ("x_{}_band3.tif", "x_{}_band4.tif", {"red": 3, "nir": 4}),
    ],
)
def test_red_and_near_infrared_files(tmp_path, red, nir, settings):
    write_series(tmp_path, blanked(RED, 0), red)
    write_series(tmp_path, blanked(NIR, 0), nir)
    assert_cube(open_cube(tmp_path, **settings), CLEAR, atol=1e-6)


def test_red_and_near_infrared_in_one_stack(tmp_path):
    names = [f"{day}_{band}" for day in DAYS for band in ("B4", "B8", "B8A")]
    path = write(tmp_path / "a.tif", np.concatenate(np.stack([RED, NIR, RED], axis=1)), descriptions=names)
    assert_cube(open_cube(path, red="B4", nir="B8"), NDVI, atol=1e-6)


@pytest.mark.parametrize("bands", [{"red": 2, "nir": 3, "extra_bands": [1]}, {"extra_bands": "Green"}])
def test_multi_band_images_with_an_offset_and_an_extra_band(tmp_path, bands):
    values = np.stack([RED // 2, RED, NIR, NIR // 2], axis=1) + 1000
    write_series(tmp_path, values, "image_{}.tif", descriptions=["green", "red", "nir", "red edge"])
    cube = open_cube(tmp_path, scale=1e-4, offset=-0.1, **bands)
    assert cube["band"].to_numpy().tolist() in (["ndvi", "band1"], ["ndvi", "green"])
    assert_cube(cube, [NDVI, RED // 2 * 1e-4], atol=1e-6)
