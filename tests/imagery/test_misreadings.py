"""Inputs that could be misread in silence give the right values, or a question."""

from datetime import date, timedelta

import numpy as np
import pytest
import rasterio
import xarray as xr
from imagery.rasters import DAYS, PLACE, assert_cube, days_of, scene, stored, write, write_series
from rasterio import Affine

from sits_clean import InputError, open_cube
from sits_clean.imagery.cube import describe
from sits_clean.imagery.foreign import as_cube
from sits_clean.imagery.inventory import inspect_rasters

NDVI, CLOUD = scene()
CLEAR, INT, MASK = np.where(CLOUD, np.nan, NDVI), stored(NDVI), CLOUD.astype("uint8")
RED = np.round(2000 * (1 - NDVI)).astype("uint16")
NIR = 4000 - RED
RECENT = [day.replace(year=2023) for day in DAYS]


def refused(rasters, message, **settings):
    with pytest.raises(InputError, match=message):
        open_cube(rasters, **settings)
    assert inspect_rasters(rasters, **settings).problems


@pytest.mark.parametrize(
    "name", ["mosaic_{:%Y-%m-%d}.tif", "IMG_SPOT6_MS_{:%Y%m%d}1030123_ORT.TIF", "{}/image.tif", "scene_{:%j}.tif"]
)
def test_spectral_bands_are_not_dates(tmp_path, name):
    write_series(tmp_path, np.stack([RED, RED, RED, NIR], axis=1), name)
    refused(tmp_path, "4 bands.*`red` and `nir`")
    cube = open_cube(tmp_path, red=3, nir=4, extra_bands="all")
    assert_cube(cube[0], NDVI, None if "%j" in name else DAYS, atol=1e-6)
    np.testing.assert_array_equal(cube[1:], [RED, RED, RED, NIR])


def test_b4_and_b8_are_bands_of_sentinel_2_unless_they_count_dates(tmp_path):
    names = [f"B{number}" for number in range(1, 13)]
    assert_cube(open_cube(write(tmp_path / "stack.tif", [*INT, *INT], descriptions=names)), [*NDVI, *NDVI], None)
    spectra = np.stack([RED] * 7 + [NIR] + [RED] * 5, axis=1)
    write_series(tmp_path / "s2", spectra, "{}.tif", descriptions=[*names[:8], "B8A", *names[8:]])
    cube = open_cube(tmp_path / "s2", extra_bands="all")
    assert_cube(cube[0], NDVI, atol=1e-6)
    assert " ".join(cube["band"].to_numpy()) == "ndvi b2 b3 b4 b5 b6 b7 b8 b8a b11 b12"


def test_a_colour_picture_is_not_ndvi(tmp_path):
    write_series(tmp_path, np.stack([stored(NDVI, 250, "uint8")] * 3, axis=1))
    refused(tmp_path, "colour picture")


def test_other_quantities_are_skipped_or_asked_about(tmp_path):
    write_series(tmp_path, INT)
    write(tmp_path / "soil_moisture_20210405.tif", INT[0])
    write_series(tmp_path, INT[:2], "biomass_{}.tif", [DAYS[0], date(2021, 4, 6)])
    assert_cube(open_cube(tmp_path), NDVI)
    write(tmp_path / "yield_20210407.tif", INT[0])
    refused(tmp_path, "yield_20210407.tif: not named NDVI")


@pytest.mark.parametrize("tags", [{"valid_range": "{0,250}"}, {"valid_max": "250"}, {"flag_values": "252, 253"}])
def test_declared_flags_are_missing(tmp_path, tags):
    values = np.where(CLOUD, 253, (NDVI + 0.08) / 0.004).round().astype("uint8")
    for path in write_series(tmp_path, values, scale=0.004, offset=-0.08):
        with rasterio.open(path, "r+") as file:
            file.update_tags(1, **tags)
    assert_cube(open_cube(tmp_path), CLEAR, atol=0.0021)


def test_bare_ground_is_not_read_at_a_smaller_scale(tmp_path):
    bare = np.random.default_rng(0).normal(600, 60, (6, 700, 700)).astype("int16")
    write_series(tmp_path, bare, tiled=True)
    refused(tmp_path, "do not show how NDVI is stored")
    bare[2, 650:, 650:] = 7000 + bare[2, 650:, 650:]
    write_series(tmp_path, bare, tiled=True)
    assert_cube(open_cube(tmp_path), bare / 10_000, atol=1e-7)


def sentinel2(folder, days, added, dry=()):
    """A dense canopy, or dry ground on some dates. Returns the NDVI."""
    is_dry = np.isin(range(len(days)), dry)[:, None, None]
    red = np.where(is_dry, 1100, 300) + RED[: len(days)] // 10
    nir = np.where(is_dry, 2500, 4000) + RED[: len(days)] // 10
    for band, values in (("B04", red), ("B08", nir)):
        write_series(folder, (values + added).astype("uint16"), f"{{}}_{band}.tif", days)
    return (nir - red) / (nir + red)


def test_the_offset_is_read_once_for_each_processing_period(tmp_path):
    ndvi = [*sentinel2(tmp_path, DAYS, 0, dry=[1]), *sentinel2(tmp_path, RECENT, 1000, dry=[2])]
    assert_cube(open_cube(tmp_path), ndvi, DAYS + RECENT, atol=1e-6)
    ndvi[6:] = sentinel2(tmp_path, RECENT, 0, dry=[2])
    assert_cube(open_cube(tmp_path), ndvi, DAYS + RECENT, atol=1e-6)
    sentinel2(tmp_path, RECENT[:2], 1000)
    refused(tmp_path, f"{RECENT[1]}_B04.tif: red is never dark, unlike")


def test_an_offset_that_nothing_shows_is_asked_for(tmp_path):
    ndvi = sentinel2(tmp_path, RECENT, 0, dry=range(6))
    refused(tmp_path, "offset cannot be known")
    assert_cube(open_cube(tmp_path, offset=0), ndvi, RECENT, atol=1e-6)


def test_an_offset_that_was_divided_with_the_values(tmp_path):
    write_series(tmp_path, RED / 1e5 + 0.13, "{}_red.tif", RECENT)
    write_series(tmp_path, RED / 1e5 + 0.5, "{}_nir.tif", RECENT)
    refused(tmp_path, "`offset=-0.1`")
    assert_cube(open_cube(tmp_path, offset=-0.1), 0.37 / (0.43 + RED / 5e4), RECENT, atol=1e-6)


@pytest.mark.parametrize("form", ["%d-%m-%y", "%y-%m-%d", "%d%m%y"])
def test_two_digit_years(tmp_path, form):
    write_series(tmp_path, INT, f"ndvi_{{:{form}}}.tif")
    assert_cube(open_cube(tmp_path), NDVI)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([f"ndvi_2021-0{month}_dekad{n}" for month in (3, 4) for n in (1, 2, 3)], "all dated 2021-03-01"),
        ([f"ndvi_20210{month}{half}" for month in (3, 4, 5) for half in "ab"], "all dated|could be|two kinds"),
        ([f"ndvi_2021_0{month}_{n}" for month in (3, 4) for n in (1, 2, 3)], "ten-day periods"),
        ([f"ndvi_20210304_{n}" for n in range(6)], "all dated 2021-03-04"),
        ([f"ndvi_15-{month:02}-21" for month in range(1, 7)], "could be"),
    ],
)
def test_different_dates_are_never_merged_or_guessed(tmp_path, names, message):
    write_series(tmp_path / "ndvi", INT, "{}.tif", names)
    refused(tmp_path / "ndvi", message)
    (tmp_path / "dates.txt").write_text("\n".join(map(str, DAYS)))
    assert_cube(open_cube(tmp_path / "ndvi", dates=tmp_path / "dates.txt"), NDVI)


def test_inverted_masks_beside_red_and_near_infrared(tmp_path):
    write_series(tmp_path, np.where(CLOUD, 6000, RED).astype("uint16"), "red_{}.tif")
    write_series(tmp_path, np.where(CLOUD, 6200, NIR).astype("uint16"), "nir_{}.tif")
    write_series(tmp_path, 1 - MASK, "mask_{}.tif")
    refused(tmp_path, "look like cloud", offset=0)
    assert_cube(open_cube(tmp_path, mask_rule="zero"), CLEAR, atol=1e-6)


def test_a_second_band_of_flags_is_a_mask(tmp_path):
    write_series(tmp_path, np.stack([np.where(CLOUD, 0.01, NDVI), ~CLOUD], axis=1))
    refused(tmp_path, "look like cloud")
    assert_cube(open_cube(tmp_path, mask_rule="zero"), CLEAR)


def test_all_bands_beside_another_index(tmp_path):
    write_series(tmp_path, INT, "evi_{}.tif")
    write_series(tmp_path, RED, "swir_{}.tif")
    assert_cube(cube := open_cube(tmp_path, extra_bands="all"), [NDVI, RED])
    assert list(describe(cube).schema.columns) == ["evi", "swir"]


def test_a_rule_needs_a_mask_and_an_unknown_mask_needs_a_rule(tmp_path):
    write_series(tmp_path, INT)
    assert not describe(open_cube(tmp_path)).masked
    refused(tmp_path, "applies to nothing", mask_rule="scl")
    write_series(tmp_path, 2720 + 80 * CLOUD.astype("uint16"), "quality_{}.tif")
    refused(tmp_path, "which of these are cloud")
    assert_cube(open_cube(tmp_path, mask_rule="bits 4"), CLEAR)


def test_regular_steps_invent_no_season(tmp_path):
    write_series(tmp_path, INT)
    refused(tmp_path, "between 2021-06-14 and 2021-12-2", step=10, end="2021-12-31")
    refused(tmp_path, "between 2020-11-01 and 2021-03-04", step=10, start="2020-11-01")
    assert any("filled in" in note for note in open_cube(tmp_path, step=10, end="2021-08-01").attrs["notes"])
    write(tmp_path / "ndvi_20211201.tif", INT[0])
    refused(tmp_path, "between 2021-06-14 and 2021-12-01", step=10)
    assert days_of(open_cube(tmp_path))[-1] == date(2021, 12, 1)


def test_too_many_features_are_refused_before_any_work(tmp_path):
    names = [str(DAYS[0] + timedelta(n)) for n in range(1951)]
    path = write(tmp_path / "ndvi.tif", np.resize(INT, (1951, 2, 2)), descriptions=names)
    refused(path, "1,951 dates of 1 band are over the limit")
    assert open_cube(path, start=names[1]).sizes["time"] == 1950


def test_a_band_beside_red_or_near_infrared_is_not_ndvi(tmp_path):
    for at, names in enumerate([["Red", "Near Infrared"], ["R", "NIR"], ["red", "IR"]]):
        write_series(tmp_path / str(at), np.stack([RED, NIR], axis=1), "{}.tif", descriptions=names)
    assert_cube(open_cube(tmp_path / "0", offset=0), NDVI, atol=1e-6)
    refused(tmp_path / "1", "`red` and `nir`")
    refused(tmp_path / "2", "`red` and `nir`")


@pytest.mark.parametrize("name", ["B4", "Band_1", "nir"])
def test_a_stack_of_ndvi_whose_bands_all_inherited_one_name(tmp_path, name):
    assert_cube(open_cube(write(tmp_path / "ndvi.tif", INT, descriptions=[name] * len(INT))), NDVI, None)


def test_a_bands_own_name_goes_before_the_files(tmp_path):
    write_series(tmp_path, np.stack([INT // 2, INT], axis=1), descriptions=["NDBI", "NDVI"])
    assert_cube(open_cube(tmp_path), NDVI)


def test_a_yearly_maximum_is_no_date_of_the_series(tmp_path):
    write_series(tmp_path, INT)
    write(tmp_path / f"ndvi_max_{DAYS[0]:%Y%m%d}_{DAYS[-1]:%Y%m%d}.tif", INT.max(axis=0))
    assert_cube(open_cube(tmp_path), NDVI)


CROP_YEAR = [date(2020, 10, 1), date(2020, 11, 1), date(2020, 12, 1), *(date(2021, month, 1) for month in (1, 2, 4))]


@pytest.mark.parametrize("form", ["%m_%Y", "%j_%Y"])
def test_dates_with_the_year_last(tmp_path, form):
    write_series(tmp_path, INT, f"ndvi_{{:{form}}}.tif", CROP_YEAR)
    assert_cube(open_cube(tmp_path), NDVI, CROP_YEAR)


@pytest.mark.parametrize(
    "names", ["Oct20 Nov20 Dec20 Jan21 Feb21 Mar21", "25Mar 04Apr 19Apr 09May 29May 13Jun", "2021_84 2021_94 2021_104"]
)
def test_names_that_would_be_misordered_or_skipped_are_asked_about(tmp_path, names):
    write_series(tmp_path, INT[: len(names.split())], "ndvi_{}.tif", names.split())
    refused(tmp_path, "`dates`")


def netcdf(values, **attrs):
    height, width = values.shape[1:]
    axes = {"time": np.array(DAYS, "M8[ns]"), "lat": 45 - np.arange(height) / 100, "lon": 5 + np.arange(width) / 100}
    cube = xr.DataArray(values, axes, name="ndvi", attrs=attrs)
    cube["lat"].attrs, cube["lon"].attrs = {"units": "degrees_north"}, {"units": "degrees_east"}
    return cube


def test_a_packed_netcdf_whose_range_is_that_of_the_index(tmp_path):
    packing = {"dtype": "int16", "scale_factor": 1e-4, "_FillValue": -32768}
    netcdf(CLEAR, valid_range=[-1.0, 1.0]).to_netcdf(tmp_path / "ndvi.nc", engine="scipy", encoding={"ndvi": packing})
    assert_cube(open_cube(tmp_path / "ndvi.nc"), CLEAR, atol=1e-4)


def test_a_netcdf_with_time_last_is_refused_for_that(tmp_path):
    netcdf(CLEAR).transpose("lat", "lon", "time").to_netcdf(tmp_path / "ndvi.nc", engine="scipy")
    refused(tmp_path / "ndvi.nc", "order time, y, x")


@pytest.mark.parametrize(("name", "cloud", "clear"), [("Fmask", 4, 0), ("Fmask", 2, 5), ("cloudmask", 1, 0)])
def test_a_mask_that_someone_put_beside_a_products_bands(tmp_path, name, cloud, clear):
    layers = {"B04": RED + 1000, "B08": NIR + 1000, name: np.where(CLOUD, cloud, clear).astype("uint8")}
    for band, values in layers.items():
        write_series(tmp_path, values, f"T31TEJ_{{:%Y%m%d}}T105031_{band}.tif", RECENT)
    assert_cube(open_cube(tmp_path), CLEAR, RECENT, atol=1e-6)


def test_a_probability_gives_way_to_a_mask_of_flags(tmp_path):
    bands = np.stack([INT, np.where(CLOUD, 9, 4).astype("int16"), INT % 3], axis=1)
    write_series(tmp_path, bands, "S2_{}.tif", descriptions=["NDVI", "SCL", "MSK_CLDPRB"])
    assert_cube(open_cube(tmp_path), CLEAR)


@pytest.mark.parametrize(("name", "flags"), [("scl", np.where(CLOUD, 9e-4, 4e-4)), ("qc", np.full_like(INT, 4096))])
def test_flags_that_would_hide_everything_are_asked_about(tmp_path, name, flags):
    write_series(tmp_path / "ndvi", INT)
    write_series(tmp_path / "flags", flags, name + "_{}.tif")
    refused(tmp_path / "ndvi", "the masks hold.*which of these are cloud", masks=tmp_path / "flags")


def test_hls_from_appeears_takes_each_sensors_own_near_infrared(tmp_path):
    sensors = {"L30": {"B04": RED, "B05": NIR}, "S30": {"B04": RED, "B05": RED + 100, "B8A": NIR}}
    for first, (sensor, bands) in enumerate(sensors.items()):
        for band, values in (bands | {"Fmask": 64 + 2 * MASK}).items():
            name = f"HLS{sensor}.020_{band}_doy{{:%Y%j}}_aid0001_31N.tif"
            write_series(tmp_path, values[first::2], name, DAYS[first::2])
    assert_cube(open_cube(tmp_path), CLEAR, atol=1e-6)


@pytest.mark.parametrize(("coarser", "covered"), [(1, True), (3, False)])
def test_a_tile_around_another_extends_the_grid_unless_it_is_coarser(tmp_path, coarser, covered):
    write_series(tmp_path, INT[:, :, :8], "ndvi_west_{:%Y%m%d}.tif")
    around = PLACE * Affine.translation(-0.5, -0.5) * Affine.scale(coarser)
    write_series(tmp_path, INT[:4], "ndvi_whole_{:%Y%m%d}.tif", DAYS[:4], transform=around)
    assert (open_cube(tmp_path).sizes["x"] >= 32) == covered


def test_the_coordinate_of_a_mask_does_not_rename_ndvi():
    assert_cube(as_cube(netcdf(CLEAR).assign_coords(band="scl")), CLEAR)


def test_a_composite_that_fills_a_gap_is_a_date_of_the_series(tmp_path):
    write_series(tmp_path, INT[1:], days=DAYS[1:])
    write(tmp_path / f"ndvi_{DAYS[0]:%Y%m%d}_median.tif", INT[0])
    assert_cube(open_cube(tmp_path), NDVI)


def test_numbered_months_may_span_more_than_a_year(tmp_path):
    write_series(tmp_path, INT, "ndvi_{}.tif", ["1_Sep", "2_Jan", "3_May", "4_Sep", "5_Jan", "6_May"])
    assert_cube(open_cube(tmp_path), NDVI, None)
