"""Ranges, the cache, faults, signatures, and what a server may not bring about."""

import json
import logging
import time
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from itertools import count

import numpy as np
import pytest
from farmland import LEFT, TOP, write_raster
from imagery.rasters import assert_cube
from remote.providers import TILED, item, save

from sits_clean import InputError, inspect_inputs, open_cube

DAYS = [date(2024, 3, 4) + timedelta(10 * step) for step in range(4)]
STORED = np.random.default_rng(0).integers(500, 9000, (4, 512, 768)).astype("int16")
STORED[:, :9, :9] = 1234
EXPECTED = np.where(STORED == 1234, np.nan, STORED * 1e-4)
CORNER = (LEFT, TOP - 1000, LEFT + 1000, TOP)


def publish(server, dates=1, stored=STORED, **options):
    names = [f"ndvi_{day:%Y%m%d}.tif" for day in DAYS[:dates]]
    for name, values in zip(names, stored, strict=False):
        write_raster(server.folder / name, values, 1234, **TILED | options)
    return [f"{server.url}/{name}" for name in names]


def an_item(server, href):
    return item("a", "own", DAYS[0], server.folder / "ndvi_20240304.tif", {"ndvi": {"href": href, "roles": ["data"]}})


def sent(server):
    return sum(request.sent for request in server.log)


def assert_read(rasters, dates=1, **settings):
    assert_cube(open_cube(rasters, **settings), EXPECTED[:dates], DAYS[:dates], atol=1e-6)


def test_urls_s3_and_gdal_paths_give_the_values_of_the_files(server, tmp_path):
    import zipfile

    urls = publish(server, 4)
    with zipfile.ZipFile(server.folder / "a.zip", "w") as archive:
        archive.write(server.folder / "ndvi_20240403.tif", "ndvi_20240403.tif")
    (server.folder / "bucket").symlink_to(server.folder)
    others = [
        f"/vsicurl/{urls[1]}",
        "s3://bucket/ndvi_20240324.tif",
        f"/vsizip//vsicurl/{server.url}/a.zip/ndvi_20240403.tif",
    ]
    assert_read([urls[0], *others], 4)


def test_only_the_tiles_of_the_area_are_fetched_and_each_once(server):
    urls = publish(server, 4)
    whole = sum(path.stat().st_size for path in server.folder.iterdir())
    assert_cube(open_cube(urls, aoi=CORNER), EXPECTED[:, :100, :100], DAYS, atol=1e-6)
    assert sent(server) < whole / 4
    assert_read(urls, 4, block_pixels=20_000)
    assert whole < sent(server) < 1.2 * whole  # GDAL rounds each range to 16 kB
    server.log.clear()
    assert_read(urls, 4)
    assert [request.sent for request in server.log] == [2] * 4


@pytest.mark.parametrize(("scheme", "compress"), [("http", None), ("s3", None), ("s3", "deflate")])
def test_a_file_that_changed_is_fetched_again(server, scheme, compress):
    (server.folder / "bucket").symlink_to(server.folder)
    [url] = publish(server, stored=STORED[1:], compress=compress)
    url = url if scheme == "http" else url.replace(server.url, "s3://bucket")
    open_cube(url).to_numpy()
    publish(server, compress=compress)
    assert_read(url)


def test_the_cache_keeps_to_its_size_and_survives_damage(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SITS_CLEAN_CACHE_GB", "0.002")
    urls = publish(server, 4)
    assert_read(urls, 4)
    entries = list((tmp_path / "cache").rglob("*.block"))
    assert 1e6 < sum(path.stat().st_size for path in entries) <= 2e6
    for path in entries:
        path.write_bytes(path.read_bytes()[:200])
    assert_read(urls, 4)


def test_inspect_foretells_the_bytes(server):
    urls = publish(server, 4)
    [note] = [note for note in inspect_inputs(urls).notes if "remote files" in note]
    whole = sum(path.stat().st_size for path in server.folder.iterdir())
    assert f"about {whole / 1e6:.1f} MB of 4 remote files" in note
    assert_read(urls, 4)
    assert any("0.0 MB is still" in note for note in inspect_inputs(urls).notes)


FAULTS = {
    "busy": lambda request: request.reply(429, headers={"Retry-After": 0}),
    "failing": lambda request: request.reply(503),
    "dropped at once": lambda request: setattr(request, "close_connection", True),
    "dropped early": lambda request: request.send_file(cut=0.015),
    "dropped late": lambda request: request.send_file(cut=0.9),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_any_request_changes_no_value(server, tmp_path, monkeypatch, fault):
    """The nodata tag is added afterwards, which moves the header to the end of the file."""
    import rasterio

    # After a fault, rasterio may read without releasing the interpreter, which this server needs to answer.
    monkeypatch.setattr("sits_clean.imagery.remote.http.TIMEOUT", 1)
    [url] = publish(server, stored=STORED[:, :256, :512])
    for late_header in (False, True):
        if late_header:
            with rasterio.open(server.folder / "ndvi_20240304.tif", "r+") as raster:
                raster.update_tags(history="x" * 30_000)
        for faulty in count():
            monkeypatch.setenv("SITS_CLEAN_CACHE", str(tmp_path / f"cache-{late_header}-{faulty}"))
            numbers = count()
            server.answer = lambda request, at=faulty, numbers=numbers: (
                FAULTS[fault](request) if next(numbers) == at else request.send_file()
            )
            assert_cube(open_cube(url), EXPECTED[:1, :256, :512], DAYS[:1], atol=1e-6)
            if next(numbers) <= faulty:
                break
        assert faulty >= 4


def test_a_silent_server_is_asked_again(server, monkeypatch):
    monkeypatch.setattr("sits_clean.imagery.remote.http.TIMEOUT", 1)
    [url], silent = publish(server), ["bytes=0-1", "bytes=0-16383"]

    def answer(request):
        if request.headers["Range"] in silent:
            silent.remove(request.headers["Range"])
            time.sleep(30)
        request.send_file()

    server.answer = answer
    assert_read(url)
    assert not silent


@pytest.mark.parametrize("fault", ["failing", "dropped late", "gone", "cut short"])
def test_an_asset_that_stays_unreadable_is_named_without_its_token(server, fault, caplog, capfd):
    caplog.set_level(logging.INFO)
    urls = [f"{url}?sig=SECRET".replace("//", "//user:SECRET@") for url in publish(server, 2)]
    path = server.folder / "ndvi_20240314.tif"
    if fault == "gone":
        path.unlink()
    elif fault == "cut short":
        path.write_bytes(path.read_bytes()[:-50_000])
    else:
        server.answer = lambda request: (
            FAULTS[fault](request)
            if "0314" in request.path and request.headers.get("Range", "bytes=0-")[6] != "0"
            else request.send_file()
        )
    with pytest.raises(InputError, match=f"{server.url}/ndvi_20240314.tif: ") as raised:
        open_cube(urls).to_numpy()
    assert "SECRET" not in f"{raised.value}{raised.value.__context__}{caplog.text}{capfd.readouterr()}"


def test_an_expired_signature_is_renewed_from_the_item(server):
    [url], valid = publish(server), ["sig=first"]
    server.answer = lambda request: (
        request.send_file() if request.name.endswith(".json") or request.query in valid else request.reply(403)
    )
    save(server.folder / "item.json", an_item(server, f"{url}?sig=first"))
    cube = open_cube(f"{server.url}/item.json")
    valid[0] = "sig=second"
    save(server.folder / "item.json", an_item(server, f"{url}?sig=second"))
    assert_cube(cube, EXPECTED[:1], DAYS[:1], atol=1e-6)
    assert Counter(request.query for request in server.log if request.sent > 50_000).keys() == {
        "sig=first",
        "sig=second",
    }


def test_the_planetary_computer_signs_its_assets(server, monkeypatch):
    from planetary_computer import sas, settings

    monkeypatch.setattr(sas, "BLOB_STORAGE_DOMAIN", server.url.removeprefix("http://"))
    monkeypatch.setattr(settings.Settings, "get", lambda: settings.Settings(sas_url=f"{server.url}/token"))
    (server.folder / "container").symlink_to(server.folder)
    url = publish(server)[0].replace("/ndvi", "/container/ndvi")

    def answer(request):
        if request.name.startswith("/token"):
            expiry = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
            request.reply(200, json.dumps({"msft:expiry": expiry, "token": "se=1&sig=fresh"}).encode())
        else:
            request.send_file() if request.name.endswith(".json") or "fresh" in request.query else request.reply(409)

    server.answer = answer
    save(server.folder / "planetarycomputer/item.json", an_item(server, f"{url}?se=0&sig=expired"))
    assert_read(f"{server.url}/planetarycomputer/item.json")


def test_a_login_by_redirect_and_cookie(server):
    def answer(request):
        if request.name == "/login":
            request.reply(302, headers={"Location": request.query, "Set-Cookie": "session=1; Path=/"})
        elif request.headers["Cookie"]:
            request.send_file()
        else:
            request.reply(302, headers={"Location": f"/login?{request.name}"})

    server.answer = answer
    assert_read(publish(server))


@pytest.mark.parametrize("link", ["asset", "item", "next"])
@pytest.mark.parametrize(
    "way", ["file://{}", "{}", "../../../../../..{}", "/vsizip/{}", "/vsisubfile/0,{}", "redirect"]
)
def test_a_remote_catalogue_cannot_name_a_local_file(server, tmp_path, way, link):
    publish(server)
    local = write_raster(tmp_path / "private.tif", STORED[0, :8, :8])
    if link != "asset":
        local = save(tmp_path / "private.json", an_item(server, str(local)))
    href = way.format(local)
    if way == "redirect":
        server.answer = lambda request: (
            request.reply(302, headers={"Location": local.as_uri()})
            if "redirect" in request.name
            else request.send_file()
        )
    links = [{"rel": link, "href": href}]
    documents = {
        "asset": an_item(server, href),
        "item": {"type": "Catalog", "id": "a", "stac_version": "1.0.0", "links": links},
        "next": {"type": "FeatureCollection", "features": [an_item(server, "ndvi_20240304.tif")], "links": links},
    }
    save(server.folder / "stac.json", documents[link])
    with pytest.raises(InputError, match=r"may not make this program read local|404|leads to none"):
        open_cube(f"{server.url}/stac.json")


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_remote_vrt_is_refused(server, tmp_path, scheme):
    import rasterio.shutil

    local = write_raster(tmp_path / "private.tif", STORED[0, :8, :8])
    (server.folder / "bucket").mkdir()
    rasterio.shutil.copy(local, server.folder / "bucket/ndvi_20240304.tif", driver="VRT")
    with pytest.raises(InputError, match="no GeoTIFF or JPEG 2000"):
        open_cube(f"{server.url + '/' if scheme == 'http' else 's3://'}bucket/ndvi_20240304.tif")
