"""Bad input gives a message with the culprit and the remedy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imagery.rasters import DAYS, PLACE, scene, stored, write, write_series
from rasterio.transform import Affine

from sits_clean.errors import InputError
from sits_clean.imagery.cube import describe
from sits_clean.imagery.inventory import inspect_rasters
from sits_clean.imagery.opening import open_cube

NDVI, CLOUD = scene()
INT, MASK = stored(NDVI), CLOUD.astype("uint8")


def refused(rasters, message, **settings):
    with pytest.raises(InputError, match=message) as error:
        open_cube(rasters, **settings)
    assert str(error.value).split("\n")[0] in inspect_rasters(rasters, **settings).problems


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return write_series(tmp_path_factory.mktemp("series"), INT)[0].parent


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scale": 10_000}, "The scale multiplies"),
        ({"scale": -1}, "Bad scale"),
        ({"offset": 0.1}, "needs its scale"),
        ({"start": "01/02/2021"}, "2021-01-02 or 2021-02-01"),
        ({"start": "2022-01-01"}, "No image lies between 2022-01-01"),
        ({"start": "2021-05-01", "end": "2021-04-01"}, "after the end"),
        ({"aoi": "1,2,3,4"}, "misses the imagery, which covers 600000,4799760"),
        ({"aoi": "somewhere"}, "xmin,ymin,xmax,ymax"),
        ({"crs": "EPSG:0"}, "not a known CRS"),
        ({"crs": 4326, "resolution": 10}, "in degrees"),
        ({"resolution": 1e-4}, "over the limit"),
        ({"step": 1, "end": "2039-01-01"}, "over the limit"),
        ({"mask_rule": "cloudy"}, "not understood"),
        ({"masks": "nowhere"}, "nowhere: no such file"),
        ({"grid": "nowhere.tif"}, "nowhere.tif: no such file"),
        ({"red": "B4", "nir": "B8"}, "No band is called 'B4'"),
        ({"extra_bands": ["swir"]}, "No band is called 'swir'"),
        ({"date_pattern": "%d-%m-%Y"}, "is not found in ndvi_20210304.tif"),
        ({"date_pattern": "%d%d"}, "does not describe a date"),
    ],
)
def test_wrong_settings(series, settings, message):
    refused(series, message, **settings)


@pytest.mark.parametrize(
    ("name", "values", "options", "message"),
    [
        ("ndvi_20210701.tif", stored(NDVI[0], 100), {}, "ndvi_20210701.tif: values stay within ±100"),
        ("ndvi_20210701.tif", stored(NDVI[0] + 1, 127, "uint8"), {}, "20210701.tif: .*do not show how NDVI is stored"),
        ("ndvi_20210701.tif", stored(NDVI[0] + 2, dtype="uint16"), {}, "do not show how NDVI is stored"),
        ("ndvi_20210701.tif", INT[0], {"crs": None}, "20210701.tif: no CRS"),
        ("ndvi_20210701.tif", INT[0], {"crs": "EPSG:32718"}, "far apart"),
        ("ndvi_20211345.tif", INT[0], {}, "20211345.tif: no date"),
        ("ndvi_01-07-2021.tif", INT[0], {}, "01-07-2021.tif: 01-07-2021 could be 2021-01-07 or 2021-07-01"),
        ("mask_20210304.tif", MASK[0], {}, "ndvi_20210315.tif.*no cloud mask"),
    ],
)
def test_one_odd_file(tmp_path, name, values, options, message):
    write_series(tmp_path, INT)
    write(tmp_path / name, values, **options)
    refused(tmp_path, message)


@pytest.mark.parametrize(
    ("names", "values", "message"),
    [
        (["{}_B4.tif", "{}_B5.tif", "{}_B8.tif"], INT, "`red` and `nir`"),
        (["{}_red.tif", "{}_nir.tif"], INT.astype("uint16") + 7273, "offset cannot be known"),
        (["{}_B04.tif"], INT, "spectral bands"),
        (["raw/ndvi_{}.tif", "smooth/ndvi_{}.tif"], INT, "two kinds of image"),
        (["image_{}.tif"], np.stack([INT] * 4, axis=1), "4 bands and one date"),
        (["mask_{}.tif"], MASK, "only masks"),
        (["ndvi_{}.tif"], np.full_like(INT, -9999), "Every pixel of every date is missing"),
    ],
)
def test_series_that_are_not_ndvi(tmp_path, names, values, message):
    for name in names:
        write_series(tmp_path, values, name)
    refused(tmp_path, message)


def test_masks_whose_meaning_is_unclear(tmp_path):
    write_series(tmp_path / "ndvi", np.where(CLOUD, INT // 20, INT))
    write_series(tmp_path / "a", 1 - MASK, "{}.tif")
    refused(tmp_path / "ndvi", "look like cloud.*mask_rule=.zero", masks=tmp_path / "a")
    write_series(tmp_path / "b", 4 + 5 * MASK, "{}.tif")
    refused(tmp_path / "ndvi", "hold 4, 9; which of these are cloud", masks=tmp_path / "b")


def test_stacks_that_do_not_fit_their_dates_or_masks(tmp_path):
    stack = write(tmp_path / "ndvi.tif", INT)
    (tmp_path / "dates.txt").write_text("\n".join(map(str, DAYS[:5])))
    refused(stack, "lists 5 dates .* for 6 bands", dates=tmp_path / "dates.txt")
    refused(stack, "5 masks cannot be paired with 6 images", masks=write(tmp_path / "m.tif", MASK[:5]))
    refused(stack, "need dates", step=10)


def test_a_file_cut_short_before_or_after_opening(tmp_path):
    path = write_series(tmp_path, INT)[2]
    cube = open_cube(tmp_path)
    path.write_bytes(path.read_bytes()[:-300])
    refused(tmp_path, f"{path.name}.*truncated.*again")
    with pytest.raises(InputError, match=f"{path.name}.*truncated.*again"):
        cube.compute()


def test_inspection_lists_all_problems_and_what_was_understood(tmp_path):
    files = write_series(tmp_path, INT)
    write_series(tmp_path, MASK, "mask_{}.tif")[3].unlink()
    files[0].write_text("an error page")
    write(files[1], INT[1], crs=None)
    write(files[2], INT[2] // 100)
    inventory = inspect_rasters([tmp_path, tmp_path / "absent"])
    assert len(inventory.problems) == 5
    assert inventory.grid.transform == PLACE
    last = inventory.table.iloc[-1].tolist()
    assert last[:6] == [files[5].name, DAYS[5], "NDVI", 1e-4, 0, "values"]
    assert last[6:] == [f"mask_{DAYS[5]}.tif (nonzero)", CLOUD[5].mean()]


WORDS = [
    "ndvi",
    "mask",
    "red",
    "nir",
    "B04",
    "SCL",
    "20210304",
    "2021-03-15",
    "03-04-21",
    "doy2021100",
    "7",
    "é{}",
]
WORDS += [
    "LC08_L2SP_199030_20210304_20210310_02_T1",
    "SR_B4",
    "SR_B5",
    "QA_PIXEL",
    "T31TCJ_20210304T105619",
    "B08",
]
FILES = st.tuples(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map("_".join),
    st.sampled_from([INT[0], INT[:2], MASK[0], NDVI[0], INT[0, :1, :1], np.zeros_like(INT[0]), NDVI[0] * np.nan]),
    st.sampled_from([PLACE, PLACE, Affine(30, 0, PLACE.c + 300, 0, -30, PLACE.f)]),
)
SETTINGS = [
    {},
    {},
    {"red": "1", "nir": "2"},
    {"extra_bands": "nir"},
    {"step": 5},
    {"scale": 1e-4, "offset": -0.1},
]


@given(st.lists(FILES, min_size=1, max_size=5), st.sampled_from(SETTINGS))
def test_any_folder_gives_ndvi_or_a_message(tmp_path_factory, files, settings):
    folder = tmp_path_factory.mktemp("fuzz")
    for name, values, place in files:
        write(folder / f"{name}.tif", values, transform=place)
    if inspect_rasters(folder, **settings).problems:
        with pytest.raises(InputError):
            open_cube(folder, **settings)
    else:
        cube = open_cube(folder, **settings)
        assert inspect_rasters(folder, **settings).schema == describe(cube).schema
        assert not (np.abs(cube[0] if "band" in cube.dims else cube).to_numpy() > 1.00001).any()


@given(st.lists(st.tuples(st.integers(0, 420), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_header_gives_a_cube_or_a_message(tmp_path_factory, changes):
    path = write(tmp_path_factory.mktemp("fuzz") / "ndvi_20210304.tif", INT[0], compress="deflate")
    content = bytearray(path.read_bytes())
    for place, value in changes:
        content[place] = value
    path.write_bytes(content)
    inventory = inspect_rasters(path)
    assert inventory.problems or len(inventory.table)
