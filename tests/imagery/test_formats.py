"""Raster formats: whole, cut short, packed, and naming other files."""

import gzip
import http.server
import shutil
import threading

import numpy as np
import pytest
import rasterio.shutil
import xarray as xr
from imagery.rasters import CRS, DAYS, PLACE, assert_cube, scene, stored, write, write_series

from sits_clean import BlockRunner, InputError, open_cube
from sits_clean.imagery.blocks import decoded_once
from sits_clean.imagery.grid import grid_of
from sits_clean.imagery.reading.rasters import RasterSource

NDVI, CLOUD = scene()
INT = stored(NDVI)
FORMATS = {"GTiff": "tif", "ENVI": "dat", "EHdr": "bil", "AAIGrid": "asc", "RST": "rst", "SAGA": "sdat", "HFA": "img"}
FORMATS |= {"netCDF": "nc", "PNG": "png", "GPKG": "gpkg", "JP2OpenJPEG": "jp2"}


def converted(folder, driver):
    (folder / "!copy").mkdir()
    options = {"reversible": "YES", "quality": 100} if driver == "JP2OpenJPEG" else {}
    for path in write_series(folder / "first", INT.astype("uint16") if driver == "PNG" else INT):
        rasterio.shutil.copy(path, folder / "!copy" / f"{path.stem}.{FORMATS[driver]}", driver=driver, **options)
    return folder / "!copy"


@pytest.mark.parametrize("driver", FORMATS)
def test_a_format_is_read_whole_and_refused_when_cut_short(tmp_path, driver):
    folder = converted(tmp_path, driver)
    assert_cube(open_cube(folder), NDVI)
    path = folder / f"ndvi_20210315.{FORMATS[driver]}"
    path.write_bytes(path.read_bytes()[: int(0.9 * path.stat().st_size)])
    # This format keeps its position at its end, and has no length to check.
    cause = "not georeferenced.*end has been lost" if driver == "HFA" else "is truncated"
    with pytest.raises(InputError, match=f"{path.name}: {cause}"):
        open_cube(folder)


@pytest.mark.parametrize("driver", ["ENVI", "AAIGrid", "JP2OpenJPEG"])
def test_zipped_formats(tmp_path, driver):
    assert_cube(open_cube(shutil.make_archive(str(tmp_path / "a!b"), "zip", converted(tmp_path, driver))), NDVI)


def test_files_compressed_one_by_one(tmp_path):
    for path in write_series(tmp_path, INT):
        path.with_suffix(".tif.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert_cube(open_cube(tmp_path), NDVI)


@pytest.mark.parametrize(("name", "message"), [("ndvi_20210304.tif", "web page"), ("ndvi.7z", "Unpack it")])
def test_what_is_not_damaged_is_not_called_so(tmp_path, name, message):
    (tmp_path / name).write_text("<html>Please log in</html>")
    with pytest.raises(InputError, match=message):
        open_cube(tmp_path / name)


def dataset(time):
    coords = {"time": time, "y": PLACE.f - 5 - 10.0 * np.arange(24), "x": PLACE.c + 5 + 10.0 * np.arange(32)}
    layers = {"NDVI": INT, "NDVI_unc": INT // 9, "SCL": np.where(CLOUD, 9, 4).astype("int16")}
    mapped = {name: (("time", "y", "x"), values, {"grid_mapping": "crs"}) for name, values in layers.items()}
    return xr.Dataset(mapped | {"crs": ((), 0, {"crs_wkt": rasterio.CRS.from_string(CRS).to_wkt()})}, coords)


@pytest.mark.parametrize(
    ("units", "per_day", "first", "calendar"),
    [
        ("milliseconds since 2021-03-04 10:56:19.024", 86_400_000, 0, "proleptic_gregorian"),
        ("microseconds since 2021-03-04T10:56:19", 86_400e6, 0, "standard"),
        ("hours since 2021-1-1 0:0:0", 24, 62, "gregorian"),
        ("days since 0001-01-01", 1, 2020 * 365 + 62, "noleap"),
    ],
)
def test_netcdf_as_xarray_writes_it(tmp_path, units, per_day, first, calendar):
    numbers = [float((first + (day - DAYS[0]).days) * per_day) for day in DAYS]
    dataset(("time", numbers, {"units": units, "calendar": calendar})).to_netcdf(tmp_path / "a.nc", engine="scipy")
    assert_cube(cube := open_cube(tmp_path), np.where(CLOUD, np.nan, NDVI))
    assert grid_of(cube).transform == PLACE


def test_netcdf_with_x_before_y_is_not_swapped(tmp_path):
    dataset(np.array(DAYS, "datetime64[ns]")).transpose("time", "x", "y").to_netcdf(tmp_path / "a.nc", engine="scipy")
    with pytest.raises(InputError, match="not in the order time, y, x"):
        open_cube(tmp_path)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_zarr(tmp_path):
    dataset(np.array(DAYS, "datetime64[ns]")).to_zarr(tmp_path / "cube.zarr")
    for path in (tmp_path, tmp_path / "cube.zarr"):
        assert_cube(open_cube(path), np.where(CLOUD, np.nan, NDVI))


@pytest.mark.parametrize(("driver", "name"), [("netCDF", "ndvi_20210304_20211231.nc"), ("Zarr", "ndvi.zarr")])
def test_numbered_variables_are_in_order(tmp_path, driver, name):
    rasterio.shutil.copy(write(tmp_path / "a.tif", np.concatenate([INT, INT[::-1]])), tmp_path / name, driver=driver)
    assert_cube(open_cube(tmp_path / name), [*NDVI, *NDVI[::-1]], days=None)


def vrt(path, source):
    path.write_text(
        f'<VRTDataset rasterXSize="32" rasterYSize="24"><SRS>{CRS}</SRS>'
        f"<GeoTransform>{','.join(map(str, PLACE.to_gdal()))}</GeoTransform>"
        f'<VRTRasterBand dataType="Int16" band="1"><SimpleSource><SourceFilename relativeToVRT="1">{source}'
        "</SourceFilename><SourceBand>1</SourceBand></SimpleSource></VRTRasterBand></VRTDataset>"
    )
    return path


def test_every_file_behind_a_vrt_is_listed(tmp_path):
    source = write(tmp_path / "a.tif", INT[0])
    (tmp_path / "a.tif.aux.xml").write_text("<PAMDataset/>")
    vrt(tmp_path / "inner.vrt", "a.tif")
    cube = open_cube(vrt(tmp_path / "ndvi.vrt", "inner.vrt"))
    assert_cube(cube, NDVI[:1], days=None)
    assert set(cube.attrs["files"]) == set(map(str, tmp_path.iterdir()))
    source.unlink()
    with pytest.raises(InputError, match=r"source a\.tif is missing"):
        open_cube(tmp_path / "ndvi.vrt")


def test_a_local_file_contacts_no_server(tmp_path):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.tif"
        service = tmp_path / "service.xml"
        service.write_text(f"<GDAL_WMTS><GetCapabilitiesUrl>{url}</GetCapabilitiesUrl></GDAL_WMTS>")
        direct, plain = vrt(tmp_path / "a.vrt", f"/vsicurl/{url}"), vrt(tmp_path / "b.vrt", url)
        for path in (direct, plain, vrt(tmp_path / "c.vrt", "a.vrt"), service, vrt(tmp_path / "d.vrt", service.name)):
            with pytest.raises(InputError, match=r"contact a server|online service"):
                open_cube(path)
        with pytest.raises(InputError, match="contact a server"):
            open_cube(write(tmp_path / "ndvi.tif", INT), grid=direct)
        server.shutdown()
    assert not requests


def test_jpeg_2000_is_decoded_once_for_two_stages(tmp_path, monkeypatch):
    write_series(tmp_path / "ndvi", INT, "ndvi_{}.jp2")
    cube = decoded_once(open_cube(tmp_path / "ndvi", block_pixels=256), tmp_path / "scratch", in_memory=False)
    reads, read = [], RasterSource.read
    monkeypatch.setattr(RasterSource, "read", lambda *arguments: reads.append(arguments[2]) or read(*arguments))
    monkeypatch.setattr("sits_clean.imagery.blocks.SPARE_DISK_BYTES", 0)
    for wanted in (lambda window: window.row_off == 0 or None, lambda window: True):
        for window, block in BlockRunner(1).run("Reading", cube, lambda values, *_: {"values": values}, wanted):
            np.testing.assert_array_equal(block["values"], NDVI[:, *window.toslices()].astype("float32"))
    assert len(reads) == 6 * cube.data.npartitions
    assert len(list(tmp_path.glob("scratch/*/*"))) == cube.data.numblocks[2] < cube.data.npartitions
