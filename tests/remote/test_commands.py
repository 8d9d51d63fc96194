"""Whole commands against a real STAC API."""

import json
import os
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from farmland import DATES, LEFT, SIZE, TOP, command, ndvi_of, pixels, refusal, register, true_crops
from rasterio.transform import Affine
from remote.providers import earth_search
from remote.servers import FileServer, stac_api

from sits_clean import InputError, open_cube

MARGIN = 16
PERIOD = ["--start", "2021-01-01", "--end", "2021-12-31"]
SEARCH = ["--collection", "sentinel-2-l2a", *PERIOD]
QUICK = ["--label", "crop", "--no-accuracy", "--samples-per-class", 100]


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    """Scenes that reach beyond the parcels. The API is behind the file server, which so can add faults to it."""
    folder = tmp_path_factory.mktemp("provider")
    ndvi = np.pad(ndvi_of(true_crops()).clip(0.05, 0.95), [(0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)], "edge")
    clouds = np.random.default_rng(0).random(ndvi.shape) < 0.1
    place = Affine(10, 0, LEFT - 10 * MARGIN, 0, -10, TOP + 10 * MARGIN)
    register().to_file(folder / "parcels.gpkg")
    with FileServer(folder / "www") as server:
        items = [
            earth_search(server.folder, server.url, *each, transform=place)
            for each in zip(DATES, ndvi, clouds, strict=True)
        ]
        for asset in (asset for item in items for asset in item["assets"].values()):
            asset["href"] += "?X-Amz-Signature=SECRET1"
        with stac_api(items, folder, server.url) as api:

            def answer(request):
                if request.name.endswith(".tif"):
                    return request.send_file() if "SECRET1" in request.query else request.reply(403)
                return request.forward(api)

            server.answer = answer
            yield SimpleNamespace(server=server, url=server.url, answer=answer, parcels=folder / "parcels.gpkg")


@pytest.fixture(scope="module")
def on_disk(provider, tmp_path_factory):
    out, parcels = tmp_path_factory.mktemp("on-disk"), provider.parcels
    command("run", provider.server.folder, "--parcels", parcels, "--aoi", parcels, "--out", out, "--no-report", *QUICK)
    return pixels(out / "landcover.tif")


def test_a_run_from_an_api_equals_one_from_disk_keeps_no_token_and_repeats(provider, on_disk, tmp_path):
    url, out = f"{provider.url}?token=SECRET2".replace("//", "//user:SECRET3@"), tmp_path / "out"
    printed = command("run", url, *SEARCH, "--parcels", provider.parcels, "--out", out, *QUICK)
    assert on_disk.shape == (SIZE, SIZE) and np.array_equal(pixels(out / "landcover.tif"), on_disk)
    assert "SECRET" not in printed
    assert all("SECRET2" in request.query for request in provider.server.log if request.path == "/search")
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {"report.html", "run.json", "project.qgs"} <= {path.name for path in written}
    assert not [path for path in written if b"SECRET" in path.read_bytes() + os.fsencode(path)]
    with np.load(out / "model.npz") as model:
        assert not any(b"SECRET" in model[name].tobytes().replace(b"\0", b"") for name in model)

    assert tomllib.loads((out / "recipe.toml").read_text())["rasters"] == ["used-items.json"]
    assert len(json.loads((out / "used-items.json").read_text())["features"]) == len(DATES)
    provider.server.log.clear()
    command("run", out / "recipe.toml", "--overwrite", "--no-report")
    assert np.array_equal(pixels(out / "landcover.tif"), on_disk)
    assert all(request.sent <= 2 for request in provider.server.log if request.path.endswith(".tif"))
    assert "/search" not in {request.path for request in provider.server.log}


def test_the_map_is_the_same_on_a_cluster(provider, on_disk, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path / "dask")}
    # The worker has a cache of its own, as it would on another machine.
    options["env"] = {"SITS_CLEAN_CACHE": str(tmp_path / "elsewhere")}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        flags = ["--parcels", provider.parcels, "--scheduler", cluster.scheduler_address, "--no-report"]
        command("run", provider.url, *SEARCH, *flags, "--out", tmp_path / "out", *QUICK)
    assert np.array_equal(pixels(tmp_path / "out/landcover.tif"), on_disk)
    assert any((tmp_path / "elsewhere").rglob("*.block"))


def test_the_stages_take_an_api(provider, on_disk, tmp_path):
    inputs = [provider.url, *SEARCH, "--parcels", provider.parcels, "--label", "crop"]
    provider.server.log.clear()
    printed = command("inspect", *inputs)
    assert f"{SIZE} × {SIZE} pixels" in printed and "24 remote files" in printed
    assert len(list((tmp_path / "cache").rglob("*-1-0-0.block"))) == len(DATES) + 2 * 3  # the masks, and three images
    command("check", *inputs, "--out", tmp_path / "check", "--no-report")
    assert len(pd.read_csv(tmp_path / "check/verdicts.csv")) == 64
    command("sample", *inputs, "--out", tmp_path / "samples.csv", "--samples-per-class", 100)
    command("train", tmp_path / "samples.csv", "--out", tmp_path / "model.npz")
    flags = ["--model", tmp_path / "model.npz", "--out", tmp_path / "map.tif"]
    assert "needs an area" in refusal("classify", provider.url, *SEARCH, *flags)
    command("classify", provider.url, *SEARCH, "--aoi", provider.parcels, *flags)
    assert (pixels(tmp_path / "map.tif") == on_disk).mean() > 0.9


@pytest.mark.parametrize("path", ["", "/collections/sentinel-2-l2a"])
def test_pages_are_followed_through_faults(provider, monkeypatch, path):
    def answer(request):
        if request.name.endswith(("/search", "/items")) and (fault := next(faults, None)):
            return request.reply(200, b'{"features": []}', cut=0.5) if fault == "drop" else request.reply(fault)
        return provider.answer(request)

    faults = iter([429, None, 502, "drop", None, 503])
    monkeypatch.setattr("sits_clean.imagery.remote.stac.PAGE", 3)
    monkeypatch.setattr(provider.server, "answer", answer)
    box = ",".join(map(str, register().to_crs(4326).total_bounds))
    cube = open_cube(provider.url + path, collection="sentinel-2-l2a", start="2021-01-01", end="2021-12-31", aoi=box)
    assert list(cube["time"].to_numpy()) == list(DATES) and next(faults, None) is None
    assert "SECRET" not in f"{cube!r}{cube.attrs}{cube['provenance'].attrs}"


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"collection": None}, "Choose with `collection`: it has sentinel-2-l2a"),
        ({"collection": "sentinel2"}, "no collection 'sentinel2'"),
        ({"end": None}, "needs a period"),
        ({"aoi": None}, "needs an area"),
        ({"aoi": (LEFT, TOP - 100, LEFT + 100, TOP)}, "a box in metres needs `crs`"),
        ({"start": "2021-12-01"}, "no item in"),
    ],
)
def test_a_search_that_cannot_succeed_is_refused(provider, change, finding):
    settings = {"collection": "sentinel-2-l2a", "start": "2021-01-01", "end": "2021-12-31", "aoi": provider.parcels}
    with pytest.raises(InputError, match=finding):
        open_cube(provider.url, **settings | change)


def test_local_runs_load_no_library_for_servers():
    code = "import sys, sits_clean.pipeline.run; sys.exit(bool({'pystac', 'requests'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
