import sqlite3
import subprocess
import sys
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
from farmland import register, write_raster

from sits_clean import InputError
from sits_clean.formats.geopackage import carry_over_layers, refuse_open, write_layer, write_styles
from sits_clean.formats.vectors import read_vector


def query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def result(path, rows):
    write_layer(register()[:rows].to_crs("+proj=laea +lat_0=43 +lon_0=3"), path, "parcels")
    write_styles(path, {"parcels": f"product {rows}"})
    return path


def test_all_that_a_user_added_is_carried_over(tmp_path):
    old, new = tmp_path / "old.gpkg", result(tmp_path / "new.gpkg", 9)
    picture = np.arange(64, dtype="uint8").reshape(8, 8)
    write_raster(old, picture, driver="GPKG", RASTER_TABLE="photo")
    result(old, 3)
    visits = register()[:5].to_crs("+proj=laea +lat_0=44 +lon_0=2")
    visits.to_file(old, layer='my "visits"')
    register()[:2].to_file(old, layer="obsolete")
    pyogrio.write_dataframe(pd.DataFrame({"who": ["surveyor"]}), old, layer="team")
    query(old, "CREATE TABLE qgis_projects (name TEXT PRIMARY KEY, content BLOB)")
    query(old, "INSERT INTO qgis_projects VALUES ('map', x'00ff')")
    style = "INSERT INTO layer_styles (f_table_name, styleQML, useAsDefault, update_time) VALUES"
    query(old, f"{style} ('team', 'plain', 1, NULL), ('parcels', 'mine', 1, '2024-05-01')")

    carry_over_layers(old, new, ["parcels", "obsolete"])

    assert set(pyogrio.list_layers(new)[:, 0]) - {"qgis_projects"} == {"parcels", "layer_styles", 'my "visits"', "team"}
    assert len(gpd.read_file(new, layer="parcels")) == 9
    carried = gpd.read_file(new, layer='my "visits"')
    assert carried.crs == visits.crs and carried.geom_equals(visits).all()
    corner = tuple(visits.geometry[0].centroid.buffer(1).bounds)
    assert gpd.read_file(new, layer='my "visits"', bbox=corner)["field"].tolist() == [0]
    visits[:1].to_file(new, layer='my "visits"', mode="a")
    assert len(gpd.read_file(new, layer='my "visits"', bbox=corner)) == 2
    with rasterio.open(new) as raster:
        assert np.array_equal(raster.read(1), picture)
    assert query(new, "SELECT * FROM qgis_projects") == [("map", b"\x00\xff")]
    styles = query(new, "SELECT styleQML, useAsDefault FROM layer_styles")
    assert styles == [("product 9", 0), ("plain", 1), ("mine", 1)]
    assert query(new, "PRAGMA integrity_check") == [("ok",)] and not query(new, "PRAGMA foreign_key_check")


def test_a_file_with_nothing_added_adds_nothing(tmp_path):
    old, new = result(tmp_path / "old.gpkg", 3), result(tmp_path / "new.gpkg", 9)
    before = query(new, "SELECT name FROM sqlite_master")
    carry_over_layers(old, new, ["parcels"])
    carry_over_layers(tmp_path / "absent.gpkg", new, ["parcels"])
    assert query(new, "SELECT name FROM sqlite_master") == before
    assert query(new, "SELECT styleQML FROM layer_styles") == [("product 9",)]


@pytest.mark.parametrize(
    "statements",
    [
        ["PRAGMA journal_mode=WAL", "SELECT count(*) FROM parcels"],
        ["PRAGMA journal_mode=WAL", "CREATE TABLE saved (a)"],
        ["BEGIN", "CREATE TABLE pending (a)"],
    ],
)
def test_a_file_that_is_being_edited_is_refused(tmp_path, statements):
    path = result(tmp_path / "p.gpkg", 3)
    with closing(sqlite3.connect(path)) as editor:
        for statement in statements:
            editor.execute(statement).fetchall()
        with pytest.raises(InputError, match="being edited"):
            refuse_open(path)
    refuse_open(path)


def test_the_log_of_an_editor_that_crashed_is_folded_in(tmp_path):
    path = result(tmp_path / "p.gpkg", 3)
    edit = "d.execute('PRAGMA journal_mode=WAL'); d.execute('CREATE TABLE saved (a)'); os._exit(0)"
    subprocess.run([sys.executable, "-c", f"import os, sqlite3; d = sqlite3.connect({str(path)!r}); {edit}"])
    assert (tmp_path / "p.gpkg-wal").stat().st_size
    refuse_open(path)
    assert not (tmp_path / "p.gpkg-wal").exists() and query(path, "SELECT * FROM saved") == []


@pytest.mark.parametrize("name", ["!GIS/p.gpkg", "GIS/new!.gpkg", "GIS/a;b.gpkg"])
def test_any_path_is_written_and_read(tmp_path, name):
    (path := tmp_path / name).parent.mkdir()
    result(path, 3)
    assert list(path.parent.iterdir()) == [path] and not path.is_symlink()
    assert read_vector(path)["field"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("rows", [0, 1, 25])
def test_points_written_in_parts_are_all_there(tmp_path, monkeypatch, rows):
    monkeypatch.setattr("sits_clean.formats.delimited.PART_CELLS", 20)
    names = pd.array([None] * 10 + ["blé"] * 15, "string")[:rows]
    table = pd.DataFrame({"x": 256.0 * np.arange(rows), "y": np.zeros(rows), "name": names})
    write_layer(table, tmp_path / "points.gpkg", "points", "EPSG:32631")
    found = gpd.read_file(tmp_path / "points.gpkg")
    assert found.crs == "EPSG:32631" and np.array_equal(found.get_coordinates(), table[["x", "y"]])
    assert found["name"].fillna("").tolist() == table["name"].fillna("").tolist()
