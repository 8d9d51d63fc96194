import gc
import json
import pickle
from datetime import date, timedelta

import geopandas
import numpy as np
import psutil
import pytest
import rasterio
import rioxarray
import shapely
from dask.array.core import slices_from_chunks
from imagery.rasters import CRS, DAYS, PLACE, assert_cube, days_of, scene, stored, write, write_series
from pyproj import Transformer
from rasterio.transform import Affine

from sits_clean.errors import InputError
from sits_clean.features.schema import elapsed_days
from sits_clean.imagery.cube import describe
from sits_clean.imagery.grid import grid_of
from sits_clean.imagery.opening import during, open_cube, unstepped
from sits_clean.imagery.reading import handles, reader
from sits_clean.runtime.threads import in_threads

NDVI, CLOUD = scene()
INT = stored(NDVI)


def test_the_cube_is_labelled_as_other_libraries_expect(tmp_path):
    place = Affine(9.99479222007154, 0, 465181.0522318204, 0, -9.997448467363668, 5080254.63349641)
    write_series(tmp_path, INT, transform=place)
    cube = open_cube(tmp_path)
    assert (cube.dims, cube.dtype) == (("time", "y", "x"), np.float32)
    assert grid_of(cube).transform == place
    assert cube.rio.crs == grid_of(cube).crs == CRS
    assert json.loads(json.dumps(cube.attrs)) == cube.attrs
    assert elapsed_days(cube["time"].to_numpy()).tolist() == [0, 11, 19, 45, 60, 102]
    assert describe(cube).schema.names[0] == "ndvi_20210304"
    part = grid_of(cube.isel(x=slice(3, 4), y=slice(5, None, 2)))
    expected = (place.a, 0, place.c + 3 * place.a, 0, 2 * place.e, place.f + 4.5 * place.e)
    assert part.transform[:6] == pytest.approx(expected, abs=1e-6)


def test_a_date_with_one_clear_pixel_stays_and_an_empty_one_goes(tmp_path):
    ndvi, cloud = scene(600, 700)
    cloud[1:3] = True
    cloud[2, 599, 0] = False
    write_series(tmp_path, stored(ndvi))
    write_series(tmp_path, cloud.astype("uint8"), "mask_{}.tif")
    cube = open_cube(tmp_path)
    assert cube.attrs["dropped_dates"] == [str(DAYS[1])]
    assert_cube(cube, np.delete(np.where(cloud, np.nan, ndvi), 1, axis=0), DAYS[:1] + DAYS[2:])


def test_acquisitions_of_one_day_keep_their_own_masks_and_are_averaged(tmp_path):
    for time, ndvi, cloud in zip(("100409", "101125"), INT, CLOUD, strict=False):
        write(tmp_path / f"ndvi_20210304T{time}.tif", ndvi)
        write(tmp_path / f"clm_20210304T{time}.tif", cloud.astype("uint8"))
    expected = np.ma.array(NDVI[:2], mask=CLOUD[:2]).mean(axis=0).filled(np.nan)
    assert_cube(open_cube(tmp_path), [expected], DAYS[:1], atol=1e-7)


def nearest(values, transform, crs, grid):
    """The slow twin of the warp: project every pixel centre. Also says which fall on an edge."""
    rows, cols = np.mgrid[: grid.height, : grid.width] + 0.5
    t = grid.transform
    x, y = Transformer.from_crs(grid.crs, crs, always_xy=True).transform(t.c + cols * t.a, t.f + rows * t.e)
    s = ~transform
    col, row = s.a * x + s.b * y + s.c, s.d * x + s.e * y + s.f
    inside = (row >= 0) & (row < values.shape[0]) & (col >= 0) & (col < values.shape[1])
    picked = values[row.astype(int).clip(0, values.shape[0] - 1), col.astype(int).clip(0, values.shape[1] - 1)]
    return np.where(inside, picked, np.nan), np.minimum(abs(row - row.round()), abs(col - col.round())) < 0.002


def corner_in(crs):
    return Transformer.from_crs(CRS, crs, always_xy=True).transform(PLACE.c + 95, PLACE.f - 45)


@pytest.mark.parametrize(
    ("crs", "pixel"),
    [
        ("EPSG:32630", (10, 0, 0, -10)),
        ("EPSG:4326", (1e-4, 0, 0, -1e-4)),
        ("+proj=aea +lat_1=40 +lat_2=50 +lon_0=10 +ellps=GRS80", (3, 0, 0, -3)),
        (CRS, (23.3, 0, 0, -23.3)),
        (CRS, (9, 2.01, 2.01, -9)),
    ],
)
def test_warping_equals_projecting_each_pixel_for_any_block_size(tmp_path, monkeypatch, crs, pixel):
    ndvi = scene(90, 110, dates=3)[0]
    x, y = corner_in(crs)
    transform = Affine(pixel[0], pixel[1], x, pixel[2], pixel[3], y)
    files = write_series(tmp_path, stored(ndvi[:2]), days=DAYS[:2])
    write_series(tmp_path, stored(ndvi[2:]), days=DAYS[2:3], crs=crs, transform=transform)
    cube = open_cube(tmp_path, grid=files[0])
    values = cube.to_numpy()
    expected, on_edge = nearest(ndvi[2], transform, crs, grid_of(cube))
    np.testing.assert_array_equal(values[2][~on_edge], expected[~on_edge].astype("float32"))
    assert on_edge.mean() < 0.05 and np.isfinite(expected).mean() > 0.05
    assert any("Warped" in note for note in cube.attrs["notes"])
    monkeypatch.setattr(reader, "_MAX_DECODED", 4000)
    for block_pixels in (700, 10_000):
        np.testing.assert_array_equal(open_cube(tmp_path, grid=files[0], block_pixels=block_pixels), values)


def test_a_reprojected_date_does_not_change_the_grid(tmp_path):
    files = write_series(tmp_path, INT)
    rioxarray.open_rasterio(files[0]).load().rio.reproject("EPSG:2154").rio.to_raster(files[0])
    grid = grid_of(open_cube(tmp_path))
    assert (grid.transform, grid.width, grid.height) == (PLACE, 32, 24)


def test_tiles_with_different_dates_line_up_on_a_regular_step(tmp_path):
    start = date(2021, 3, 1)
    for tile, offsets in enumerate([(0, 9, 21, 40), (0, 15, 33, 40)]):
        growth = np.array([0.2 + 0.01 * days + 0.001 * NDVI[0] for days in offsets], "float32")
        place = Affine(10, 0, PLACE.c + 320 * tile, 0, -10, PLACE.f)
        days = [start + timedelta(days) for days in offsets]
        write_series(tmp_path / f"tile{tile}", growth, days=days, transform=place)
    assert open_cube(tmp_path).shape == (6, 24, 64)
    cube = open_cube(tmp_path, start="1 March 2021", step=10)
    expected = [np.tile(0.2 + 0.1 * n + 0.001 * NDVI[0], 2) for n in range(5)]
    assert_cube(cube, expected, [start + timedelta(10 * n) for n in range(5)], atol=1e-6)


def test_period_area_crs_and_resolution(tmp_path):
    write_series(tmp_path / "ndvi", INT)
    assert_cube(open_cube(tmp_path, start=DAYS[1], end=str(DAYS[3])), NDVI[1:4], DAYS[1:4])
    box = (600_055, 4_799_805, 600_195, 4_799_965)
    geopandas.GeoSeries([shapely.box(*box)], crs=CRS).to_crs(4326).to_file(tmp_path / "area.geojson")
    raster = write(tmp_path / "area.tif", INT[0, 3:20, 5:20], transform=Affine(10, 0, 600_050, 0, -10, 4_799_970))
    for aoi in (box, ", ".join(map(str, box)), tmp_path / "area.geojson", raster):
        assert_cube(open_cube(tmp_path / "ndvi", aoi=aoi), NDVI[:, 3:20, 5:20])
    assert_cube(open_cube(tmp_path / "ndvi", resolution=5), NDVI.repeat(2, 1).repeat(2, 2))
    grid = grid_of(open_cube(tmp_path / "ndvi", crs=2154))
    assert (grid.crs, grid.transform.a, grid.transform.c % 10) == ("EPSG:2154", 10, 0)


def test_files_without_a_crs_take_the_one_given(tmp_path):
    write_series(tmp_path, INT, crs=None)
    assert_cube(cube := open_cube(tmp_path, crs=CRS), NDVI)
    assert grid_of(cube).crs == CRS


def test_bytes_need_their_scale(tmp_path):
    write_series(tmp_path, stored(NDVI + 1, 100, "uint8"))
    with pytest.raises(InputError, match="Give `scale` and `offset`"):
        open_cube(tmp_path)
    assert_cube(open_cube(tmp_path, scale=0.01, offset=-1), NDVI)


def test_tasks_pickle_and_run_in_threads_from_any_folder(tmp_path, monkeypatch):
    write_series(tmp_path / "ndvi", INT)
    monkeypatch.chdir(tmp_path)
    data = open_cube("ndvi", block_pixels=64).data
    tasks = pickle.dumps(list(data.to_delayed().ravel()))
    monkeypatch.chdir("/")
    blocks = in_threads(lambda task: task.compute(scheduler="synchronous"), pickle.loads(tasks), 4)
    for block, area in zip(blocks, slices_from_chunks(data.chunks), strict=True):
        np.testing.assert_array_equal(block, NDVI[area].astype("float32"))


def test_few_files_stay_open_and_none_once_the_cube_is_gone(tmp_path, monkeypatch):
    def open_files():
        return sum(str(tmp_path) in file.path for file in psutil.Process().open_files())

    gc.collect()
    monkeypatch.setattr(handles, "MAX_IDLE", len(handles._KEPT) + 4)
    write_series(tmp_path, INT)
    cube = open_cube(tmp_path, block_pixels=200)
    assert_cube(cube, NDVI)
    assert 0 < open_files() <= 4
    del cube
    gc.collect()
    assert open_files() == 0


@pytest.mark.parametrize("tiled", [False, True])
def test_chunks_follow_the_files_layout_even_in_an_area(tmp_path, tiled):
    options = {"tiled": True, "blockxsize": 512, "blockysize": 512} if tiled else {}
    profile = {
        "width": 10_980,
        "height": 10_980,
        "count": 1,
        "dtype": "int16",
        "crs": CRS,
        "transform": PLACE,
    }
    with rasterio.open(tmp_path / "ndvi_20210304.tif", "w", sparse_ok=True, nodata=-9999, **profile, **options) as file:
        file.write(np.tile(INT[0], (230, 20))[None], window=((100, 5620), (5000, 5640)))
    cube = open_cube(
        tmp_path,
        aoi=(601_000, 4_700_000, 709_000, 4_799_000),
        step=1,
        start=DAYS[0] - timedelta(34),
        end=DAYS[0] + timedelta(35),
    )
    _, heights, widths = cube.chunks
    assert len(days_of(cube)) == 70 and max(heights) * max(widths) * 70 * 4 < 160e6
    assert (heights[:2], widths[:2]) == ((412, 512), (412, 512)) if tiled else len(widths) == 1


@pytest.mark.parametrize("step", [None, 7])
def test_a_period_and_the_real_dates_of_a_cube(tmp_path, step):
    write_series(tmp_path, INT)
    write_series(tmp_path, INT // 2, "swir_{}.tif")
    cube = open_cube(tmp_path, step=step, extra_bands="swir")
    expected = cube.sel(time=slice(str(DAYS[1]), str(DAYS[4])))
    for whole in (cube, cube * 1):
        part = during(whole, DAYS[1], DAYS[4])
        assert part.equals(expected) and describe(part) == describe(expected)
    assert_cube(unstepped(cube), [NDVI, INT // 2])
    if not step:
        (tmp_path / "ndvi_20210304.tif").unlink()
        assert_cube(during(cube, DAYS[1], DAYS[4])[0], NDVI[1:5], DAYS[1:5])
