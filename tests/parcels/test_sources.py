import gzip
import http.server
import shutil
import struct
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import shapely
from farmland import CROPS, CRS, LEFT, TOP, parcel_table, register
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from sits_clean import InputError, read_parcels
from sits_clean.formats import layers
from sits_clean.imagery.grid import grid_of


@pytest.fixture(scope="module")
def grid(scene):
    return grid_of(scene.cube)


def assert_is_the_register(parcels):
    centres = parcels.centroid
    found = parcels.iloc[np.lexsort((centres.x.round(), -centres.y.round()))].reset_index(drop=True)
    assert found["label"].tolist() == register()["crop"].tolist()
    assert (found.symmetric_difference(register()).area < 20).all()
    assert found["parcel_id"].is_unique


def test_several_files_a_folder_an_archive_and_layers(grid, tmp_path):
    (folder := tmp_path / "districts").mkdir()
    north, south = register()[:32], register()[32:].to_crs(2154).rename(columns={"crop": "CROP"})
    north.to_file(folder / "north.shp")
    south.astype({"field": str}).to_file(folder / "south.gpkg")
    (folder / "codes.csv").write_text("crop,name\nsoy,soya\n")
    register()[["geometry"]].dissolve().to_file(folder / "outline.gpkg")
    archives = [shutil.make_archive(tmp_path / "all", kind, folder) for kind in ("zip", "gztar")]
    for source in ([folder / "north.shp", folder / "south.gpkg", folder / "north.shp"], folder, *archives):
        parcels = read_parcels(source, "crop", grid)
        assert_is_the_register(parcels)
        assert parcels["layer"].tolist() == ["north"] * 32 + ["south"] * 32
    assert "lack of the column 'crop'" in parcels.attrs["notes"][1] and "outline" in parcels.attrs["notes"][1]
    assert parcels["parcel_id"][32:].tolist() == read_parcels(south, "crop", grid)["parcel_id"].tolist()

    north.to_file(tmp_path / "both.gpkg", layer="north")
    south.to_file(tmp_path / "both.gpkg", layer="south")
    for layer in ("*", ["North", "south"]):
        assert_is_the_register(read_parcels(tmp_path / "both.gpkg", "crop", grid, layer=layer))
    for layer, cause in ((None, 'several layers: north, south.*layer="\\*"'), (["north", "suoth"], "no layer 'suoth'")):
        with pytest.raises(InputError, match=cause):
            read_parcels(tmp_path / "both.gpkg", "crop", grid, layer=layer)


def test_one_file_a_class_is_asked_about(grid, tmp_path):
    for crop, fields in register().groupby("crop"):
        fields[["geometry"]].to_file(tmp_path / f"{crop}.shp")
    with pytest.raises(InputError, match='label="layer"'):
        read_parcels(tmp_path, "crop", grid)
    assert_is_the_register(read_parcels(tmp_path / "*.shp", "layer", grid))


def test_years_in_one_folder_are_asked_about(grid, tmp_path):
    for year in (2020, 2021):
        register().to_file(tmp_path / f"crops_{year}.gpkg")
    with pytest.raises(InputError, match="cover the same ground: crops_2020, crops_2021"):
        read_parcels(tmp_path, "crop", grid)
    assert_is_the_register(read_parcels(tmp_path, "crop", grid, layer="*2021"))


def curved(folder):
    shapes = [struct.pack("<BII", 1, 12, 1) + shape for shape in shapely.to_wkb(register().geometry, byte_order=1)]
    fields = [register()["crop"].to_numpy(object)]
    pyogrio.raw.write(folder / "p.gpkg", np.array(shapes, object), fields, ["crop"], geometry_type="Unknown", crs=CRS)
    return folder / "p.gpkg"


def earth_engine(folder):
    shapes = shapely.to_geojson(register().to_crs(4326).geometry.to_numpy())
    pd.DataFrame({"crop": register()["crop"], ".geo": shapes}).to_csv(folder / "p.csv", index=False)
    return folder / "p.csv"


def workbook(folder):
    with pd.ExcelWriter(folder / "p.xlsx") as book:
        pd.DataFrame({"About": ["A simulated register"]}).to_excel(book, sheet_name="Read me", index=False)
        register().to_wkt().to_excel(book, sheet_name="Fields", index=False, startrow=2)
    return folder / "p.xlsx"


def gzipped(folder):
    (folder / "p.geojson.gz").write_bytes(gzip.compress(register().to_json(to_wgs84=True).encode()))
    return folder / "p.geojson.gz"


def swapped_axes(folder):
    parcels = register().to_crs(3035)
    parcels.set_geometry(parcels.transform(lambda xy: xy[:, ::-1])).to_file(folder / "p.gml")
    return folder / "p.gml"


def exclaimed(folder):
    register().to_file(folder / "p.shp")
    for path in list(folder.iterdir()):
        path.rename(path.with_stem("new!"))
    return folder / "new!.shp"


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("save", [curved, earth_engine, workbook, gzipped, swapped_axes, exclaimed])
@pytest.mark.filterwarnings("ignore:Non-linear")
def test_files_as_other_programs_write_them(grid, tmp_path, monkeypatch, save, large):
    monkeypatch.setattr(layers, "READ_WHOLE", 1 if large else 100)
    assert_is_the_register(read_parcels(save(tmp_path), "crop", grid))


@pytest.fixture
def service(monkeypatch):
    """The address of a server on this machine, which must get no request."""
    calls = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
    assert calls == []


def test_inspire_gml_from_a_service_is_read_offline_and_leaves_no_file(grid, tmp_path, service):
    members = "".join(
        f'<wfs:member><a:use gml:id="f{at}"><a:code>1.{"1" + "0" * (at % 2)}</a:code><a:year>2021</a:year>'
        f'<a:crop xlink:href="{service}/{crop}" xlink:title="{crop}"/><a:shape><gml:Polygon srsName="{CRS}">'
        f"<gml:exterior><gml:LinearRing><gml:posList>{' '.join(map(str, shapely.get_coordinates(shape).ravel()))}"
        "</gml:posList></gml:LinearRing></gml:exterior></gml:Polygon></a:shape></a:use></wfs:member>"
        for at, (crop, shape) in enumerate(register()[["crop", "geometry"]].to_numpy())
    )
    (tmp_path / "p.xml").write_text(
        '<wfs:FeatureCollection xmlns:wfs="http://www.opengis.net/wfs/2.0" xmlns:gml="http://www.opengis.net/gml/3.2" '
        'xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xmlns:a="urn:a" xsi:schemaLocation="urn:a {service}/wfs?service=WFS&amp;version=2.0.0&amp;'
        f'request=DescribeFeatureType&amp;typeName=a:use">{members}</wfs:FeatureCollection>'
    )
    assert_is_the_register(read_parcels(tmp_path / "p.xml", "crop_title", grid, where="year = 2021"))
    assert set(read_parcels(tmp_path / "p.xml", "code", grid)["label"]) == {"1.1", "1.10"}
    assert [path.name for path in tmp_path.iterdir()] == ["p.xml"]


VECTOR_VRT = (
    '<OGRVRTDataSource><OGRVRTLayer name="p"><SrcDataSource relativeToVRT="1">URL</SrcDataSource></OGRVRTLayer>'
    "</OGRVRTDataSource>"
)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.vrt", VECTOR_VRT, "no local file"),
        ("p.vrt", "<VRTDataset><SourceFilename>/vsicurl/URL</SourceFilename></VRTDataset>", "no local file"),
        ("p.xml", "<OGRWFSDataSource><URL>URL</URL></OGRWFSDataSource>".replace("<URL>", "<url>"), "a service"),
        ("p.geojson", '{"type": "Feature", "crs": {"type": "link", "properties": {"href": "URL"}}}', "links to"),
    ],
)
def test_a_local_file_that_needs_a_server_is_refused(grid, tmp_path, service, name, text, cause):
    (tmp_path / name).write_text(text.replace("</URL>", "</url>").replace("URL", f"{service}/p.gpkg"))
    with pytest.raises(InputError, match=cause):
        read_parcels(tmp_path / name, "crop", grid)


def test_a_vrt_of_local_files_is_read(grid, tmp_path):
    register().to_file(tmp_path / "p.gpkg")
    (tmp_path / "p.vrt").write_text(VECTOR_VRT.replace("URL", "p.gpkg"))
    assert_is_the_register(read_parcels(tmp_path / "p.vrt", "crop", grid))


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize(
    "suffix",
    ["shp", "shx", "dbf", "gpkg", "geojson", "geojsonl", "fgb", "gml", "kml", "sqlite", "parquet", "zip", "xlsx"],
)
def test_a_truncated_file_is_refused(grid, tmp_path, suffix, share):
    path = tmp_path / f"p.{'shp' if suffix in ('shx', 'dbf', 'zip') else suffix}"
    if suffix == "xlsx":
        workbook(tmp_path)
    elif suffix == "parquet":
        register().to_parquet(path)
    else:
        pyogrio.write_dataframe(register(), path, driver={"kml": "KML", "sqlite": "SQLite"}.get(suffix))
    if suffix == "zip":
        path = tmp_path / shutil.make_archive(tmp_path.with_suffix(".all"), "zip", tmp_path)
    part = path.with_suffix(f".{suffix}")
    part.write_bytes(part.read_bytes()[: int(share * part.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read_parcels(path, "crop", grid)


@pytest.mark.parametrize(("start", "kind"), [(b"7z\xbc\xaf\x27\x1c", "7z"), (b"Rar!\x1a\x07", "RAR")])
def test_other_archives_must_be_unpacked(grid, tmp_path, start, kind):
    (tmp_path / "register.001").write_bytes(start + bytes(100))
    with pytest.raises(InputError, match=f"is a {kind} archive.*Unpack"):
        read_parcels(tmp_path / "register.001", "crop", grid)


@pytest.mark.parametrize("name", ["p.shp", "p.csv"])
def test_an_undeclared_encoding_is_named_and_can_be_corrected(grid, tmp_path, name):
    names, path = ("ячмень", "кукуруза", "соя"), tmp_path / name
    if name == "p.shp":
        register(names).to_file(path, encoding="cp1251")
        (tmp_path / "p.cpg").unlink()
    else:
        register(names).to_wkt().to_csv(path, encoding="cp1251")
    assert "read as cp1252" in read_parcels(path, "crop", grid).attrs["notes"][0]
    (tmp_path / "classes.csv").write_text("code,name\nсоя,соя культурная\n", encoding="utf-8")
    parcels = read_parcels(path, "crop", grid, encoding="windows-1251", classes=tmp_path / "classes.csv")
    assert set(parcels["label"]) == {"ячмень", "кукуруза", "соя культурная"}
    assert not any("encoding" in note for note in parcels.attrs["notes"])


def test_dotted_codes_and_ids_of_a_table_stay_as_written(grid, tmp_path):
    table = register(("1.1", "1.10", "2.50")).to_wkt().assign(field=[f"7.{at}0" for at in range(64)])
    table.to_csv(tmp_path / "p.csv", index=False)
    parcels = read_parcels(tmp_path / "p.csv", "crop", grid, id="field")
    assert parcels[["label", "parcel_id"]].to_numpy().tolist() == table[["crop", "field"]].to_numpy().tolist()
    assert set(read_parcels(tmp_path / "p.csv", "crop", grid, where="crop <> '1.10'")["label"]) == {"1.1", "2.50"}


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40), st.sampled_from(CROPS[:2])), min_size=1, max_size=60))
def test_groups_are_the_chains_of_all_near_pairs(grid, points):
    x, y, labels = map(np.array, zip(*points, strict=True))
    table = parcel_table(shapely.points(LEFT + 5 + 10 * x, TOP - 5 - 10 * y), labels)
    near = (10 * np.hypot(x - x[:, None], y - y[:, None]) <= 100) & (labels == labels[:, None])
    groups = pd.factorize(read_parcels(table, "crop", grid)["parcel_id"])[0]
    assert groups.tolist() == pd.factorize(connected_components(near)[1])[0].tolist()


def test_a_folder_of_districts_in_several_formats(grid, tmp_path):
    for name, rows in (("north", slice(20)), ("south", slice(20, 40))):
        (tmp_path / name).mkdir()
        register()[rows].to_file(tmp_path / name / f"{name}.shp")
        shutil.make_archive(tmp_path / f"download_{name}", "zip", tmp_path / name)
    shutil.rmtree(tmp_path / "south")
    register()[40:].to_file(tmp_path / "east.json", driver="GeoJSON")
    assert_is_the_register(read_parcels(tmp_path, "crop", grid))


def test_a_kmz_and_shapes_as_postgis_writes_them(grid, tmp_path):
    (tmp_path / "in").mkdir()
    register().to_crs(4326).to_file(tmp_path / "in/doc.kml", driver="KML")
    shutil.move(shutil.make_archive(tmp_path / "p", "zip", tmp_path / "in"), tmp_path / "p.kmz")
    pd.DataFrame({"crop": register()["crop"], "geom": "SRID=32631;" + register().geometry.to_wkt()}).to_csv(
        tmp_path / "p.csv"
    )
    for name in ("p.kmz", "p.csv"):
        assert_is_the_register(read_parcels(tmp_path / name, "crop", grid))


def test_long_ids_and_single_precision_codes_stay_as_written(grid, tmp_path):
    table = register().assign(field=2021031555000000001 + np.arange(64), crop=np.float32([1.1, 2.3] * 32))
    table.to_file(tmp_path / "p.shp")
    assert read_parcels(tmp_path / "p.shp", "crop", grid, id="field")["parcel_id"].tolist() == list(
        map(str, table["field"])
    )
    assert set(read_parcels(table, "crop", grid)["label"]) == {"1.1", "2.3"}


def test_a_sheet_that_is_no_table_does_not_stop_the_others(grid, tmp_path):
    with pd.ExcelWriter(tmp_path / "p.xlsx") as book:
        register().to_wkt().to_excel(book, sheet_name="fields", index=False)
        pd.DataFrame([["a", 1, "b", 2]], columns=["code", "n"] * 2).to_excel(book, sheet_name="summary", index=False)
    assert_is_the_register(read_parcels(tmp_path / "p.xlsx", "crop", grid))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_where_compares_values_whatever_the_format(grid, tmp_path, suffix):
    columns = {"ha": [10.5, 0.25], "organic": [True, False], "commune": ["01053", "10387"], "month": ["02", "11"]}
    columns["seen"] = list(pd.to_datetime(["2021-06-01", "2021-03-01"]))
    table, path = register().assign(**{name: pair * 32 for name, pair in columns.items()}), tmp_path / f"p.{suffix}"
    {
        "csv": lambda: table.to_wkt().to_csv(path, sep=";", decimal=",", index=False),
        "xlsx": lambda: table.to_wkt().to_excel(path, index=False),
        "parquet": lambda: table.assign(ha=table["ha"].astype(str).map(Decimal)).to_parquet(path),
    }[suffix]()
    for where in (
        "ha > 9",
        "seen >= '2021-06-01 00:00:00'",
        "organic = true",
        "commune LIKE '01%'",
        "commune = 1053",
        "month < 6",
        "seen > '2021-03-01'",
    ):
        assert read_parcels(path, "crop", grid, where=where)["field"].tolist() == list(range(0, 64, 2)), where
