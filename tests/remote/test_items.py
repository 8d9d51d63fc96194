"""What items state, for each provider."""

from datetime import date, timedelta

import numpy as np
import pytest
from farmland import LEFT, TOP, TRANSFORM, write_raster
from imagery.rasters import assert_cube
from rasterio.transform import Affine
from rasterio.warp import transform
from remote import providers
from remote.providers import earth_search, save

from sits_clean import InputError, inspect_inputs, open_cube
from sits_clean.imagery.remote.links import followed

DAYS = [date(2024, 3, 4) + timedelta(31 * month) for month in range(3)]
RNG = np.random.default_rng(0)
NDVI = RNG.integers(5, 92, (3, 24, 32)) / 100
CLOUD = (RNG.random((3, 12, 16)) < 0.25).repeat(2, 1).repeat(2, 2)
EXPECTED = np.where(CLOUD, np.nan, NDVI)


def series(provider, server, url=None, **options):
    return [
        provider(server.folder, url or server.url, *each, **options) for each in zip(DAYS, NDVI, CLOUD, strict=True)
    ]


@pytest.mark.parametrize(
    "name",
    ["earth_search", "earth_search_c1", "planetary_computer", "copernicus", "landsat", "hls", "own_ndvi", "own_stack"],
)
def test_items_give_the_true_ndvi_and_so_does_their_record(server, tmp_path, name):
    url = "s3://eodata" if name == "copernicus" else server.url
    items = series(getattr(providers, name), server, url)
    if name == "copernicus":
        server.folder.rename(tmp_path / "eodata")
        server.folder = tmp_path
    cube = open_cube(save(tmp_path / "items.json", items))
    assert_cube(cube, EXPECTED, DAYS, atol=2e-4)

    from sits_clean.imagery.cube import describe

    assert_cube(open_cube(save(tmp_path / "record.json", describe(cube).remote.items)), cube, DAYS)


@pytest.mark.parametrize("provider", [providers.earth_search_c1, providers.landsat, providers.hls])
def test_assets_with_meaningless_file_names_go_by_the_item(server, tmp_path, provider):
    items = series(provider, server, ".")
    for number, asset in enumerate(asset for item in items for asset in item["assets"].values()):
        if (server.folder / asset["href"]).exists():
            asset["href"] = (server.folder / asset["href"]).rename(tmp_path / f"{number}.tif").name
    assert_cube(open_cube(save(tmp_path / "items.json", items)), EXPECTED, DAYS, atol=2e-4)
    assert not server.log


@pytest.mark.parametrize("added", [0, 1000])
def test_the_pixels_decide_where_earth_search_denies_having_applied_the_offset(server, tmp_path, added):
    items = series(earth_search, server, flag=False, added=added)
    assert_cube(open_cube(save(tmp_path / "items.json", items)), EXPECTED, DAYS, atol=2e-4)


def test_a_stated_offset_that_the_pixels_contradict_is_refused(server, tmp_path):
    items = series(earth_search, server)
    for item in items:
        del item["properties"]["earthsearch:boa_offset_applied"]
    path = save(tmp_path / "items.json", items)
    with pytest.raises(InputError, match="applied already"):
        open_cube(path)
    assert_cube(open_cube(path, offset=0), EXPECTED, DAYS, atol=2e-4)


def test_of_two_processings_the_later_is_used(server, tmp_path):
    old = [
        earth_search(server.folder, server.url, day, NDVI[0] / 2, CLOUD[0], copy=1, baseline="04.00") for day in DAYS
    ]
    cube = open_cube(save(tmp_path / "items.json", old + series(earth_search, server) * 2))
    assert_cube(cube, EXPECTED, DAYS, atol=2e-4)
    assert not any("_1_L2A" in request.path for request in server.log)


def test_tiles_parts_of_a_tile_and_another_utm_zone_are_joined(server, tmp_path):
    clear, items = np.zeros((24, 32), bool), []
    (x,), (y,) = transform("EPSG:32631", "EPSG:32632", [LEFT + 700], [TOP + 100])
    for day in DAYS:
        for value, place in (
            (0.3, {}),
            (0.5, {"copy": 1, "transform": TRANSFORM * Affine.translation(32, 0)}),
            (0.7, {"tile": "32TKP", "crs": "EPSG:32632", "transform": Affine(10, 0, x, 0, -10, y)}),
        ):
            items.append(earth_search(server.folder, server.url, day, clear + value, clear, **place))
    cube = open_cube(save(tmp_path / "items.json", items))
    row = cube.sel(x=[LEFT + 100, LEFT + 500, LEFT + 850], y=TOP - 30, method="nearest")
    np.testing.assert_allclose(row, [[0.3, 0.5, 0.7]] * 3, atol=2e-4)


def test_period_cloud_cover_and_area_select_items(server, tmp_path):
    items = series(earth_search, server)
    items[1]["properties"]["eo:cloud_cover"] = 80
    path = save(tmp_path / "items.json", items)
    assert_cube(open_cube(path, max_cloud="50%"), EXPECTED[::2], DAYS[::2], atol=2e-4)
    assert_cube(open_cube(path, start=DAYS[1]), EXPECTED[1:], DAYS[1:], atol=2e-4)
    assert_cube(open_cube(path, aoi=(LEFT, TOP - 100, LEFT + 100, TOP)), EXPECTED[:, :10, :10], DAYS, atol=2e-4)
    with pytest.raises(InputError, match="at least 5% of cloud"):
        open_cube(path, max_cloud=1)
    with pytest.raises(InputError, match="no item in 10"):
        open_cube(path, aoi="10,10,11,11")


@pytest.mark.parametrize("place", ["disk", "server"])
def test_a_static_catalogue_with_relative_links_and_a_loop(server, place):
    def catalogue(**links):
        found = [{"rel": rel, "href": href} for rel, hrefs in links.items() for href in hrefs]
        return {"type": "Catalog", "stac_version": "1.0.0", "id": "a", "description": "b", "links": found}

    names = [save(server.folder / f"2024/{item['id']}.json", item).name for item in series(earth_search, server, "..")]
    save(server.folder / "2024/year", catalogue(item=names, child=["../catalog.json"]))
    save(server.folder / "catalog.json", catalogue(child=["./2024/year"]))
    root = server.url if place == "server" else server.folder
    assert_cube(open_cube(f"{root}/catalog.json"), EXPECTED, DAYS, atol=2e-4)
    assert_cube(open_cube(f"{root}/2024/year"), EXPECTED, DAYS, atol=2e-4)
    assert_cube(open_cube([f"{root}/2024/{name}" for name in names]), EXPECTED, DAYS, atol=2e-4)


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        ('{"type": "FeatureCollection", "features": [{"type": "Feature", "properties": {}}]}', "no valid STAC"),
        ('{"type": "FeatureCollection", "features": []}', "no item"),
        ('{"type": "Featu', "no valid JSON"),
        ("3", "no valid STAC"),
    ],
)
def test_other_json_is_refused(tmp_path, text, finding):
    (tmp_path / "items.json").write_text(text)
    assert finding in inspect_inputs(tmp_path / "items.json").problems[0]


def test_level_1_items_are_not_mixed_with_level_2(server, tmp_path):
    items = series(earth_search, server)
    # Earth Search links to Level 1 by names that say nothing of the product.
    names = {"red": "B04.tif", "nir": "B08.tif"}
    for key, name in names.items():
        (server.folder / items[0]["assets"][key]["href"].removeprefix(f"{server.url}/")).rename(tmp_path / name)
    items[0] |= {"id": items[0]["id"].replace("L2A", "L1C"), "assets": {key: {"href": names[key]} for key in names}}
    with pytest.raises(InputError, match="top of the atmosphere"):
        open_cube(save(tmp_path / "items.json", items), mask_rule="none")


def test_a_saved_selection_of_items_whose_one_asset_has_no_telling_name(tmp_path):
    items = []
    for day, values in zip(DAYS, EXPECTED, strict=True):
        path = write_raster(tmp_path / str(day) / "ndvi.tif", values.astype("float32"))
        item = providers.item(str(day), "own", day, path, {"asset": {"href": "ndvi.tif", "eo:bands": [{"name": "b1"}]}})
        items.append(item | {"links": [{"rel": "self", "href": str(path.with_name("item.json"))}]})
    assert_cube(open_cube(save(tmp_path / "picked.json", items)), EXPECTED, DAYS, atol=1e-6)


@pytest.mark.parametrize("name", ["token", "key", "auth"])
def test_a_token_goes_only_to_links_on_its_own_server(name):
    base = f"http://127.0.0.1:1/items.json?{name}=secret&page=2"
    assert followed(base, "a.tif") == f"http://127.0.0.1:1/a.tif?{name}=secret"
    assert followed(base, "http://127.0.0.1:2/a.tif") == "http://127.0.0.1:2/a.tif"
