from datetime import timedelta

import numpy as np
import pytest
import rioxarray
import xarray as xr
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
        (foreign(np.concatenate([CLEAR[:3], CLEAR[3:] * 10_000])), "one usual scale"),
        (foreign(CLEAR * np.nan), "Every pixel"),
    ],
)
def test_what_is_no_cube_is_refused(array, message):
    with pytest.raises(InputError, match=message):
        as_cube(array)
