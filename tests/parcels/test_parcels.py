import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from farmland import CROPS, CRS, LEFT, TOP, box, parcel_table, register, true_crops, write_raster
from rasterio.crs import CRS as RasterCRS
from rasterio.transform import from_bounds

from sits_clean import InputError, extract_samples, read_parcels
from sits_clean.formats import layers
from sits_clean.imagery.grid import Grid


def zipped(parcels, folder):
    parcels.to_file(folder / "p.shp")
    with zipfile.ZipFile(folder / "p.zip", "w") as archive:
        for path in folder.glob("p.[sdpc]*"):
            archive.write(path, f"export/{path.name}")
        archive.writestr("__MACOSX/export/._p.shp", "")
    return folder / "p.zip"


def saved_as(name, change=lambda parcels: parcels, **options):
    def save(parcels, folder):
        parcels = change(parcels)
        (parcels.to_parquet if name.endswith("parquet") else parcels.to_file)(folder / name, **options)
        return folder / name

    return save


def with_other_layer(parcels, folder):
    parcels[["geometry"]].to_file(folder / "p.gpkg", layer="blocks")
    return saved_as("p.gpkg", layer="fields")(parcels, folder)


def as_wkt(parcels, folder):
    parcels.to_wkt().to_csv(folder / "p.csv", sep=";", index=False)
    return folder / "p.csv"


SAVERS = [
    zipped,
    with_other_layer,
    as_wkt,
    saved_as("p.shp", lambda p: p.rename(columns=str.upper).set_geometry("GEOMETRY").sample(frac=1, random_state=0)),
    saved_as("p.geojson", lambda p: p.to_crs(4326)),
    saved_as("p.gpkg", lambda p: p.set_geometry(p.force_3d(7)).to_crs(2154), promote_to_multi=True),
    saved_as("p.parquet"),
    saved_as("p.parquet", write_covering_bbox=True),
    saved_as("p.gpkg", lambda p: p.assign(crop=p["crop"].mask(p["field"] % 7 == 0, p["crop"].str.upper() + " "))),
]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("save", SAVERS)
def test_every_way_of_saving_gives_the_same_samples(scene, tmp_path, monkeypatch, save, large):
    monkeypatch.setattr(layers, "READ_WHOLE", 1 if large else 100)
    far = parcel_table([box(9000, 0, 5, 5)], ["rice"], field=[100], truth=["rice"])
    path = save(pd.concat([register(), far], ignore_index=True), tmp_path)
    parcels = read_parcels(path, "crop", scene.cube)
    assert len(parcels) == (64 if large and save is not as_wkt else 65)
    expected, found = (
        extract_samples(scene.cube, p, samples_per_class=99)
        for p in (read_parcels(register(), "crop", scene.cube), parcels)
    )
    pd.testing.assert_frame_equal(found.drop(columns="parcel_id"), expected.drop(columns="parcel_id"))


def test_both_engines_read_the_same(scene):
    pytest.importorskip("fiona")
    one, other = (
        read_parcels(scene.parcels, "crop", scene.cube, engine=name, where="field < 9") for name in ("pyogrio", "fiona")
    )
    pd.testing.assert_frame_equal(one[other.columns].astype(other.dtypes), other)
    assert len(one) == 9


@pytest.mark.parametrize("save", [as_wkt, saved_as("p.parquet"), saved_as("p.shp"), saved_as("p.gpkg")])
def test_where(scene, tmp_path, save):
    path = save(register(), tmp_path)
    assert len(read_parcels(path, "crop", scene.cube, where="field < 10 AND crop <> 'soy'")) == 7
    with pytest.raises(InputError, match="`where`"):
        read_parcels(path, "crop", scene.cube, where="yield > 3")


def test_ids_survive_reordering_and_formats(scene, tmp_path):
    def ids(parcels):
        return parcels.set_index("field")["parcel_id"].sort_index()

    original = ids(read_parcels(scene.parcels, "crop", scene.cube))
    assert original.is_unique
    assert ids(read_parcels(zipped(register()[::-1], tmp_path), "crop", scene.cube)).equals(original)


def test_repeated_and_blank_ids_become_distinct(scene):
    table = parcel_table([box(at, 0, 1, 1) for at in (0, 1, 2, 3, 3)], list("ababa"), name=["x", "y", "y", None, None])
    forward, backward = (
        read_parcels(t, "crop", scene.cube, id="NAME")["parcel_id"].tolist() for t in (table, table[::-1])
    )
    assert forward[0] == "x" and len(set(forward)) == 5
    assert forward == backward[::-1]


def test_clashing_columns_get_a_prefix(scene):
    table = register().assign(Score=1, LABEL="x", fid=2, src_Score=3)
    assert {"src_Score", "src_LABEL", "src_fid", "src_src_Score"} < set(read_parcels(table, "crop", scene.cube))


def test_invalid_shapes_are_repaired(scene):
    corners = shapely.get_coordinates(box(0, 0, 8, 8))
    bow_tie = shapely.Polygon(corners[[0, 2, 1, 3]])
    mixed = shapely.GeometryCollection([box(10, 0, 2, 2), shapely.LineString(corners)])
    parcels = read_parcels(parcel_table([bow_tie, mixed], ["a", "a"]), "crop", scene.cube)
    assert parcels.area.tolist() == [3200, 400]


def test_over_255_classes(scene):
    table = parcel_table([box(at % 40, at // 40, 1, 1) for at in range(300)], range(1000, 1300))
    assert read_parcels(table, "crop", scene.cube)["code"].tolist() == list(range(1, 301))


@pytest.mark.parametrize("columns", [("Longitude", "Latitude"), ("X", "Y")])
def test_nearby_points_of_a_class_are_one_parcel(scene, tmp_path, columns):
    points = gpd.GeoSeries(shapely.points(LEFT + np.array([5, 95, 185, 405, 15]), TOP - 5), crs=CRS)
    points = points if columns[0] == "X" else points.to_crs(4326)
    table = pd.DataFrame({columns[0]: points.x, columns[1]: points.y, "crop": list("aaaab")})
    table.to_csv(tmp_path / "p.csv", sep=";", decimal=",", index=False)
    parcels = read_parcels(tmp_path / "p.csv", "crop", scene.cube)
    assert pd.factorize(parcels["parcel_id"])[0].tolist() == [0, 0, 0, 1, 2]
    assert extract_samples(scene.cube, parcels)["sample_id"].tolist() == [1, 2, 10, 19, 41]
    assert read_parcels(tmp_path / "p.csv", "crop", scene.cube, group_distance=50)["parcel_id"].is_unique


def test_the_regions_of_an_old_map_are_parcels(scene, tmp_path):
    codes = (10 * true_crops() + 10).astype("uint32")
    codes[:6, :6] = 0
    (tmp_path / "classes.csv").write_text("code,name\n10,barley\n20,maize\n30,soy\n")
    parcels = read_parcels(
        write_raster(tmp_path / "old.tif", codes), None, scene.cube, classes=tmp_path / "classes.csv"
    )
    assert len(parcels) == 63 and (parcels.area == 3600).all()
    assert dict(zip(parcels["label"], parcels["code"], strict=True)) == dict(zip(CROPS, (10, 20, 30), strict=True))


@pytest.mark.parametrize(
    ("path", "label", "crs", "classes", "example"),
    [
        (
            "fr/PARCELLES_GRAPHIQUES.gpkg",
            "CODE_CULTU",
            2154,
            "fr/Codification_cultures_principales.csv",
            "Blé tendre d’hiver",
        ),
        ("fr/PARCELLES_GRAPHIQUES.gpkg", "code_cultu", 2154, "fr/fr_2018.csv", "Blé tendre d’hiver"),
        (
            "at/inspire_schlaege_2025-1_polygon.gpkg.zip",
            "snar_bezeichnung",
            31287,
            None,
            "MÄHWIESE/-WEIDE ZWEI NUTZUNGEN",
        ),
        ("dk/Marker_2026.zip", "Afgroede", 25832, None, "Vårbyg"),
        ("ec_lv/LV_2021.zip", "EC_hcat_c", 3059, None, 3302000000),
        ("es_cat/Cultius_DUN2023_GPKG.zip", "cultiu", 25831, None, "ALBERCOQUER"),
    ],
)
def test_national_registers(shared, path, label, crs, classes, example):
    folder = shared / "registers"
    grid = Grid(RasterCRS.from_epsg(crs), from_bounds(0, 0, 1.3e6, 7.2e6, 1000, 1000), 1000, 1000)
    parcels = read_parcels(folder / path, label, grid, classes=classes and folder / classes)
    assert len(parcels) == parcels["parcel_id"].nunique() == 100
    assert example in parcels["label"].dropna().tolist()


def test_the_class_table_makes_a_class_of_zero(scene, tmp_path):
    (tmp_path / "classes.csv").write_text("code,name\n0,water\n1,trees\n2,grass\n")
    old = write_raster(tmp_path / "old.tif", true_crops().astype("uint8"))
    assert set(read_parcels(old, None, scene.cube)["label"]) == {1, 2}
    parcels = read_parcels(old, None, scene.cube, classes=tmp_path / "classes.csv")
    assert set(parcels["label"]) == {"water", "trees", "grass"}


def test_where_applies_to_tables_and_old_maps_too(scene, tmp_path):
    assert len(read_parcels(register().set_index("field"), "crop", scene.cube, id="field", where="crop = 'soy'")) == 21
    old = write_raster(tmp_path / "old.tif", np.where(true_crops() == 0, -9999, true_crops()).astype("int16"))
    assert set(read_parcels(old, None, scene.cube)["label"]) == {1, 2}
    assert set(read_parcels(old, None, scene.cube, where="value > 1")["label"]) == {2}


@pytest.mark.parametrize("encoding", ["UTF-8", "CP1252"])
def test_a_shapefile_that_lost_its_cpg_keeps_its_accents(scene, tmp_path, encoding):
    names = ("blé d’hiver", "maïs", "soja")
    register(names).to_file(tmp_path / "p.shp", encoding=encoding)
    (tmp_path / "p.cpg").unlink()
    assert set(read_parcels(tmp_path / "p.shp", "crop", scene.cube)["label"]) == set(names)
