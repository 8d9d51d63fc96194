from datetime import timedelta

import numpy as np
import pytest
import rioxarray
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from imagery.rasters import CRS, DAYS, PLACE, assert_cube, scene, stored, write, write_series

from sits_clean.errors import InputError
from sits_clean.imagery.cube import describe
from sits_clean.imagery.foreign import as_cube
from sits_clean.imagery.grid import grid_of
from sits_clean.imagery.opening import open_cube

NDVI, CLOUD = scene()
CLEAR = np.where(CLOUD, np.nan, NDVI)
INT = np.where(CLOUD, np.int16(1234), stored(NDVI))


def foreign(values=CLEAR, days=DAYS, **attrs):
    time = np.array(days, "datetime64[s]") + np.timedelta64(10, "h")
    coords = {"time": time, "y": PLACE.f - 5 - 10.0 * np.arange(24), "x": PLACE.c + 5 + 10.0 * np.arange(32)}
    return xr.DataArray(values, coords, ("time", "y", "x"), attrs=attrs).rio.write_crs(CRS)


def check(array, expected=CLEAR, days=DAYS):
    cube = as_cube(array)
    assert_cube(cube, expected, days)
    assert (grid_of(cube).transform, grid_of(cube).crs) == (PLACE, CRS)
    assert cube.dtype == np.float32 and all(len(sizes) == 1 for sizes in cube.chunks[:-2])
    assert as_cube(cube).data is cube.data
    return cube


@pytest.mark.parametrize(
    "array",
    [
        foreign(),
        foreign(INT, nodata=1234).chunk(time=1, x=7),
        foreign(INT, _FillValue=1234, scale_factor=1e-4),
        foreign(CLEAR * 100),
        foreign(INT.astype(">i2"), nodata=1234),
        foreign(np.concatenate([CLEAR[:3], CLEAR[3:] * 10_000])),
        foreign().rename(x="easting", y="northing", time="date").transpose(),
        foreign().isel(y=slice(None, None, -1), time=[3, 1, 0, 5, 4, 2]),
        foreign().expand_dims(band=[1], axis=1),
        foreign().to_dataset(name="veg").reset_coords("spatial_ref"),
        foreign().drop_vars("spatial_ref").assign_attrs(crs=CRS),
        foreign().assign_coords(time=[f"{day:%Y%m%d}" for day in DAYS]),
        foreign(np.concatenate([CLEAR, CLEAR[:1], CLEAR[:1] * np.nan]), [*DAYS, DAYS[0], DAYS[0] + timedelta(1)]),
    ],
)
def test_cubes_of_other_libraries(array):
    check(array)


@pytest.mark.parametrize("options", [{}, {"masked": True, "chunks": True}, {"mask_and_scale": True}])
def test_rioxarray(tmp_path, options):
    path = write(tmp_path / "a.tif", INT, nodata=1234, scale=1e-4, descriptions=[f"NDVI_{day}" for day in DAYS])
    cube = as_cube(rioxarray.open_rasterio(path, **options))
    assert_cube(cube, CLEAR, atol=1e-7)
    check(rioxarray.open_rasterio(write(tmp_path / "b.tif", INT, nodata=1234), **options), days=None)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_our_cube_through_zarr_and_memory(tmp_path):
    write_series(tmp_path / "ndvi", INT, nodata=1234)
    cube = open_cube(tmp_path / "ndvi")
    assert as_cube(cube).data is cube.data
    cube.chunk(time=1).to_dataset().to_zarr(tmp_path / "cube.zarr")
    check(xr.open_zarr(tmp_path / "cube.zarr"))
    check(cube.compute())
    check(cube.sortby("y"))


def test_ndvi_comes_first_among_bands():
    array = xr.concat([foreign(CLEAR / 2), foreign()], "band").assign_coords(band=["SWIR 1", "NDVI"])
    assert describe(check(array, [CLEAR, CLEAR / 2])).schema.names[::6] == ("ndvi_20210304", "swir1_20210304")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (CLEAR, "not a ndarray"),
        (foreign().drop_vars("spatial_ref"), "no CRS"),
        (foreign().rename(x="a", y="b"), "Rename them"),
        (foreign().isel(x=[0, 1, 5]), "not evenly spaced"),
        (xr.Dataset({"red": foreign(), "nir": foreign()}), "Pass NDVI"),
        (foreign(CLEAR * np.nan), "Every pixel"),
    ],
)
def test_what_is_no_cube_is_refused(array, message):
    with pytest.raises(InputError, match=message):
        as_cube(array)


@settings(max_examples=30)
@given(
    st.sampled_from([(1, "float32"), (100, "int16"), (1000, "float32"), (10_000, "int16"), (60_000, "int32")]),
    st.sampled_from([0, -3000, -9999, 32767, 1234]),
    st.booleans(),
    st.lists(st.sampled_from(DAYS), min_size=6, max_size=6),
    st.sets(st.integers(0, 5), max_size=2),
    st.sampled_from([1, 0.1]),
)
def test_files_and_arrays_give_the_same_cube(tmp_path_factory, encoding, fill, tagged, days, blank, greenness):
    factor, dtype = encoding
    values = np.where(CLOUD, fill, (NDVI * greenness * factor).round(0 if factor > 1 else 3)).astype(dtype)
    values[list(blank)] = fill
    folder, tags = tmp_path_factory.mktemp("same"), {"nodata": fill} if tagged else {}
    for hour, (day, plane) in enumerate(zip(days, values, strict=True)):
        write(folder / f"ndvi_{day:%Y%m%d}T0{hour}0000.tif", plane, **tags)
    array = foreign(values, days, **tags).chunk(y=7, x=20)
    try:
        expected = open_cube(folder)
    except InputError:
        with pytest.raises(InputError):
            as_cube(array)
    else:
        xr.testing.assert_equal(as_cube(array), expected)
        assert describe(as_cube(array)).dropped_dates == describe(expected).dropped_dates


def test_a_dataset_keeps_its_bands_and_applies_its_mask():
    scl = foreign(np.where(CLOUD, 9, 4).astype("uint8"))
    data = xr.Dataset({"swir": foreign(NDVI / 2), "SCL": scl, "evi": foreign(NDVI / 3), "ndvi": foreign(NDVI)})
    info = describe(check(data.assign(height=data["swir"].isel(time=0, drop=True)), [CLEAR, CLEAR / 2, CLEAR / 3]))
    assert (list(info.schema.columns), info.masked, info.settings) == (["ndvi", "swir", "evi"], True, None)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_the_description_survives_ordinary_operations(tmp_path):
    write_series(tmp_path / "evi", np.where(np.arange(6)[:, None, None] == 2, 1234, INT).astype("int16"), "evi_{}.tif")
    cube = open_cube(tmp_path / "evi", nodata=1234)
    info = describe(cube)
    assert (info.schema.names[0], info.dropped_dates, info.settings.nodata) == ("evi_20210304", (str(DAYS[2]),), 1234)
    cube.to_dataset().to_zarr(tmp_path / "cube.zarr")
    with xr.set_options(keep_attrs=False):
        changed = [
            cube.where(cube > 0.5),
            cube * 1.0,
            cube.isel(x=slice(None)),
            xr.open_zarr(tmp_path / "cube.zarr")["evi"],
        ]
    for other in changed:
        assert describe(other) == describe(as_cube(other)) == info
    xr.testing.assert_allclose(as_cube(cube * 10_000), cube)


@pytest.mark.parametrize("attrs", [{"transform": PLACE}, {}])
@pytest.mark.parametrize("inset", [0, 5])
def test_stackstac_coordinates_on_corners_or_centres(attrs, inset):
    array = foreign().drop_vars("spatial_ref").assign_attrs(attrs)
    check(array.assign_coords(x=array["x"] - 5 + inset, y=array["y"] + 5 - inset, epsg=32631))


def test_a_decoded_fill_value_is_not_applied_twice():
    array = foreign(np.where(CLOUD, 0, NDVI))
    array.encoding["_FillValue"] = 0
    check(array, np.where(CLOUD, 0, NDVI))
