import json
import os
import re
import shutil
import sqlite3
import subprocess
from base64 import b64decode
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from farmland import CRS, Scene, command, ndvi_of, pixels, register, reviewed, true_crops
from PIL import Image
from rio_cogeo import cog_validate

from sits_clean import load_model, open_cube, write_map
from sits_clean.export.charts import Chart
from sits_clean.export.vectors import short_names
from sits_clean.review.sentences import sentences

NAMES = ('<b>&"é', "=1+1", "d'hiver [% 1+1 %] \\")
# Another QGIS can be tested by naming a program that starts its Python.
QGIS_PYTHON = os.environ.get("QGIS_PYTHON", "/usr/bin/python3")


def in_qgis(out):
    if "QGIS_PYTHON" not in os.environ and not Path("/usr/lib/python3/dist-packages/qgis").exists():
        pytest.skip("needs the system package python3-qgis")
    environment = {"QT_QPA_PLATFORM": "offscreen", "HOME": str(out.parent), "PATH": os.defpath, "LANG": "C.UTF-8"}
    script = Path(__file__).with_name("in_qgis.py")
    opened = subprocess.run([QGIS_PYTHON, script, out], capture_output=True, text=True, env=environment)
    assert opened.stdout, opened.stderr
    assert "GeoPackage" not in opened.stderr
    return json.loads(opened.stdout)


@pytest.fixture(scope="module")
def odd_scene(tmp_path_factory):
    parcels = register(NAMES).assign(
        surveyed=pd.Timestamp("2021-05-04 10:00"), a_very_long_name_1=1, a_very_long_name_2=2
    )
    return Scene.write(tmp_path_factory.mktemp("odd"), parcels)


@pytest.fixture(scope="module")
def out(odd_scene):
    """A run with awkward class names and every optional output, moved after it was written."""
    folder = odd_scene.parcels.parent
    odd_scene.run(
        folder / "out",
        "--formats",
        "shapefile,geoparquet",
        "--probabilities",
        "--parcel-classes",
        "--majority",
        3,
    )
    return (folder / "out").rename(folder / "handed on")


def test_results_open_styled_in_qgis_and_its_edits_apply(odd_scene, out, tmp_path):
    out = shutil.copytree(out, tmp_path / "out")
    seen = in_qgis(out)
    files, legend = seen["files"], load_model(out / "model.npz").legend
    assert files["landcover"]["classes"] == legend.to_numpy().tolist()
    assert legend["label"].tolist() == list(NAMES)
    assert files["confidence"]["renderer"] == "singlebandpseudocolor"
    for layer in ("training samples", "training parcels"):
        assert files[layer]["classes"] == legend.astype(str).to_numpy().tolist()
    assert {entry[0] for entry in files["review parcels"]["classes"]} == {
        "kept",
        "removed",
        "unsure",
        "unused",
    }
    assert files["review parcels"]["decision"] == ["ValueMap", ["(undecided)", "keep", "remove", *NAMES]]
    assert all(layer["valid"] and layer["crs"] == CRS for layer in files.values())
    assert sorted(map(str, seen["project"].values())) == sorted(map(str, files.values()))
    assert seen["crs"] == CRS
    drawn = np.asarray(Image.open(out / "qgis.png").convert("RGB"))
    assert ["#" + bytes(drawn[48, 48 + 96 * field]).hex() for field in range(3)] == legend["color"].tolist()

    odd_scene.run(out, "--overwrite", "--no-accuracy")
    assert reviewed(out).loc[0, ["verdict", "decision"]].tolist() == ["removed", "remove"]


def test_qgis_shows_the_evidence_of_every_parcel(tmp_path):
    ndvi, parcels, out = ndvi_of(true_crops()), register(NAMES), tmp_path / "out"
    ndvi[2, 6:12, 12:18] = ndvi[:, :6, :6] = np.nan  # a date of field 10, and all of field 0
    parcels["name"] = [f"<i>{field}'[% 2 %]" for field in parcels["field"]]
    scene, flags = Scene.write(tmp_path, parcels, ndvi), ["--id", "name", "--no-accuracy", "--no-report", "--overwrite"]
    scene.run(out, *flags)
    edited = reviewed(out).assign(note="seen")
    edited.loc[29, "decision"] = parcels["truth"][29]
    edited.to_file(out / "review.gpkg", layer="parcels")
    scene.run(out, *flags)
    found = reviewed(out)
    expected = sentences(found, 8, probabilities=True)
    assert f"Declared as {NAMES[2]}, but its profile looks like {NAMES[1]}." in expected[10]

    for shown in in_qgis(out)["evidence"].values():
        assert "another run" in shown["stale"] and "<img" not in shown["stale"]
        assert shown["editable"] == ["decision", "note"]
        assert set(shown["order"][:2]) == set(parcels["name"][[10, 51]])
        assert shown["order"][-2:] == list(parcels["name"][[29, 0]])
        assert shown["form"][0].startswith(shown["tips"][shown["order"][0]]["html"]) and shown["fits"]
        for name, sentence in zip(found["parcel_id"], expected, strict=True):
            assert name in shown["tips"][name]["text"] and sentence in shown["tips"][name]["text"]
        svg = ElementTree.fromstring(
            b64decode(re.search('base64,(.*?)"', shown["tips"][parcels["name"][10]]["html"])[1])
        )
        assert [dot.get("fill") == "#fff" for dot in svg.findall(".//{*}circle")] == [at == 2 for at in range(8)]
        declared, rival, own = (
            (Chart.bottom - np.array(re.findall(r",(\d+)", line.get("points")), float)) / 198
            for line in svg.findall("{*}polyline")
        )
        typical = [np.nanmedian(ndvi[:, true_crops() == crop], axis=1) for crop in (2, 1)]
        assert np.allclose([declared, rival], typical, atol=0.03)
        assert np.allclose(np.delete(own - ndvi[:, 6:12, 12:18].mean(axis=(1, 2)), 2), 0, atol=0.01)


@pytest.mark.skipif(not shutil.which("otbcli_TrainVectorClassifier"), reason="needs the system package otb-bin")
def test_orfeo_toolbox_trains_on_the_training_vectors(results, tmp_path):
    features = list(pd.read_csv(results / "training.csv").filter(like="ndvi_"))
    arguments = [
        "-io.vd",
        results / "training.gpkg",
        "-cfield",
        "code",
        "-feat",
        *features,
        "-classifier",
        "rf",
    ]
    trained = subprocess.run(
        ["otbcli_TrainVectorClassifier", *arguments, "-io.out", tmp_path / "rf"],
        capture_output=True,
        text=True,
    )
    assert float(re.search(r"Kappa index: ([\d.]+)", trained.stdout)[1]) > 0.99


def test_rasters_are_cloud_optimized(scene, results, tmp_path):
    with rasterio.open(results / "landcover.tif") as raster:
        assert (raster.nodata, raster.dtypes[0], raster.transform) == (
            0,
            "uint8",
            rasterio.Affine(10, 0, 5e5, 0, -10, 4.8e6),
        )
        assert "#" + bytes(raster.colormap(1)[1][:3]).hex() == pd.read_csv(results / "legend.csv")["color"][0]
    cube = open_cube(scene.rasters, resolution=0.8)
    write_map(cube, load_model(results / "model.npz"), tmp_path / "map.tif", confidence=True, probabilities=True)
    for path in [*tmp_path.glob("*.tif"), *results.glob("*.tif")]:
        assert cog_validate(path, strict=True, quiet=True) == (True, [], [])
    with rasterio.open(tmp_path / "map.tif", overview_level=0) as overview:
        assert np.unique(overview.read()).tolist() == [1, 2, 3]


def test_geopackages_are_version_1_2(results):
    with closing(sqlite3.connect(results / "review.gpkg")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (10200,)


def test_optional_outputs(out):
    parcels = reviewed(out)
    assert parcels["mapped"].tolist() == parcels["truth"].tolist()
    assert parcels["mapped_share"].between(0.8, 1).all()
    assert (pixels(out / "probabilities.tif").argmax(axis=0) == true_crops()).mean() > 0.99

    fields = pd.read_csv(out / "training_fields.csv")
    for layer in ("samples", "parcels"):
        whole = gpd.read_parquet(out / f"training_{layer}.parquet")
        names = fields[fields["layer"] == layer].set_index("field")["name"]
        short = gpd.read_file(out / f"training_{layer}.shp").rename(columns=names)
        assert set(short) == set(whole) and short["label"].tolist() == whole["label"].tolist()
    assert "nd20210326" in fields["field"].tolist()


def test_short_names_are_distinct_and_keep_dates():
    names = ["ndvi_20210301", "ndwi_20210301", "original_label", "original_l", "Original_lab", "récolte"]
    assert list(short_names(names).values()) == [
        "nd20210301",
        "n120210301",
        "original_1",
        "original_l",
        "Original_2",
        "r_colte",
    ]


def test_class_names_survive_the_tables(out, tmp_path):
    assert "'=1+1" in pd.read_csv(out / "legend.csv")["label"].tolist()
    command("clean", out / "training.csv", "--out", tmp_path / "again.csv")
    command("train", tmp_path / "again.csv", "--out", tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").legend.equals(load_model(out / "model.npz").legend)


@pytest.mark.parametrize("name", ["p.parquet", "p.gpkg"])
def test_attributes_of_any_type_survive(scene, tmp_path, name):
    parcels = register().assign(big=pd.array([None, *range(10**17, 10**17 + 63)], "Int64"), photo=b"\xff\xd8")
    if name == "p.parquet":
        parcels.assign(centre=parcels.centroid, age=pd.Timedelta(days=3), tags=[["a"]] * 64).to_parquet(tmp_path / name)
    else:
        parcels.to_file(tmp_path / name, use_arrow=True)
    Scene(scene.rasters, tmp_path / name).run(
        tmp_path / "out", "--id", "big", "--no-accuracy", "--formats", "shapefile"
    )
    with closing(sqlite3.connect(tmp_path / "out/review.gpkg")) as database:
        row = database.execute("SELECT big, parcel_id, photo FROM parcels WHERE field = 2").fetchone()
    assert row == (10**17 + 1, str(10**17 + 1), b"\xff\xd8")


def test_a_new_map_drops_the_old_ones_companions(scene, results, tmp_path):
    arguments = ["classify", scene.rasters, "--model", results / "model.npz", "--out", tmp_path / "m.tif"]
    command(*arguments, "--confidence", "--probabilities")
    command(*arguments, "--overwrite")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.qml", "m.tif", "m.tif.aux.xml"]


def test_small_integers_are_plain_integers_in_a_shapefile(out):
    assert gpd.read_file(out / "training_samples.shp")["sample_id"].dtype == "int32"
