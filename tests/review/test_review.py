import shutil
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from farmland import LEFT, TOP, WRONG, Scene, parcel_table, refusal, register, reviewed

import sits_clean
from sits_clean.review.decisions import gather_decisions
from sits_clean.review.matching import match_rows
from sits_clean.review.review_file import described_rows

QUICK = ("--overwrite", "--no-accuracy", "--no-report")


@pytest.fixture
def out(results, tmp_path):
    return shutil.copytree(results, tmp_path / "out")


def decide(path, decisions):
    parcels = gpd.read_file(path, layer="parcels")
    parcels["decision"] = parcels["field"].map(decisions).astype("string").fillna(parcels["decision"])
    parcels.to_file(path, layer="parcels")


def decisions_in(out):
    return reviewed(out).set_index("field")["decision"].dropna().to_dict()


def set_aside(out):
    return gpd.read_file(out / "review.gpkg", layer="decisions_set_aside")[["decision", "why"]].to_numpy().tolist()


def test_decisions_in_the_output_folder_bind_and_stay(scene, out):
    decisions = {WRONG[0]: "Keep ", WRONG[1]: "SOY", 0: "remove"}
    decide(out / "review.gpkg", decisions)
    for _ in range(2):
        assert "Decisions applied: 3" in scene.run(out, "--overwrite")
        parcels = reviewed(out).set_index("field")
        assert parcels["verdict"][[*WRONG, 0]].tolist() == ["kept", "kept", "removed", "removed"]
        assert parcels.loc[WRONG[1], ["label", "original_label"]].tolist() == ["soy", "barley"]
        assert decisions_in(out) == {field: text.strip() for field, text in decisions.items()}
    labels = pd.read_csv(out / "training.csv").groupby("parcel_id")["label"].agg(list)
    assert labels[parcels["parcel_id"][WRONG[0]]] == ["soy"] * 36
    assert parcels["parcel_id"][0] not in labels


def test_a_decision_without_a_parcel_is_reported_kept_and_applied_later(scene, out):
    decide(out / "review.gpkg", {60: "remove"})
    for _ in range(2):
        assert "matches no parcel" in scene.run(out, *QUICK, "--where", "field < 50")
        assert set_aside(out) == [["remove", "matches no parcel"]]
    scene.run(out, *QUICK)
    assert decisions_in(out) == {60: "remove"}
    assert "decisions_set_aside" not in pyogrio.list_layers(out / "review.gpkg")


def test_decisions_follow_the_ground_when_ids_change(scene, out, tmp_path):
    decide(out / "review.gpkg", {5: "remove"})
    scene.run(out, *QUICK, "--id", "field")
    renumbered = register().assign(number=lambda parcels: 63 - parcels["field"]).to_crs(2154)
    Scene.write(tmp_path, renumbered).run(out, *QUICK, "--id", "number")
    assert decisions_in(out) == {5: "remove"}


def test_the_flag_wins_and_the_other_decision_is_kept(scene, out, tmp_path):
    ids = reviewed(out)["parcel_id"]
    decide(out / "review.gpkg", {1: "remove", 2: "remove"})
    (tmp_path / "mine.csv").write_text(f"Parcel ID;Decision\n{ids[1]};keep\n{ids[3]};remove\n{ids[4]};\n")
    for flags in (["--review", tmp_path / "mine.csv"], []):
        scene.run(out, *QUICK, *flags)
        assert decisions_in(out) == {1: "keep", 2: "remove", 3: "remove"}
        assert set_aside(out) == [["remove", "replaced by another decision"]]


def test_a_decision_labels_an_unlabelled_parcel(tmp_path):
    parcels = register()
    parcels.loc[3, "crop"] = None
    scene = Scene.write(tmp_path, parcels)
    scene.run(tmp_path / "out", *QUICK)
    decide(tmp_path / "out/review.gpkg", {3: "barley"})
    scene.run(tmp_path / "out", "--overwrite")
    assert reviewed(tmp_path / "out").loc[3, ["verdict", "label", "code", "samples"]].tolist() == [
        "kept",
        "barley",
        1,
        36,
    ]


def test_a_decision_made_while_the_run_goes_on_is_saved(scene, out):
    def progress(stage, done, total):
        if (stage, done) == ("Mapping", 0):
            decide(out / "review.gpkg", {7: "remove"})

    result = sits_clean.run(
        scene.rasters, scene.parcels, "crop", out, overwrite=True, accuracy=False, progress=progress
    )
    assert decisions_in(out) == {7: "remove"}
    assert (result["review"]["applied"], result["review"]["made_during_the_run"]) == (0, 1)


def test_a_review_file_that_is_unclear_open_or_damaged_stops_the_run(scene, out):
    with closing(sqlite3.connect(out / "review.gpkg")) as editor:
        editor.execute("PRAGMA journal_mode=WAL")
        editor.execute("SELECT * FROM parcels").fetchall()
        assert "being edited" in refusal(*scene.arguments(out, *QUICK))
    decide(out / "review.gpkg", {7: "remvoe"})
    assert "'remvoe'" in refusal(*scene.arguments(out, *QUICK))
    (out / "review.gpkg").write_bytes(b"damaged")
    assert "may hold decisions" in refusal(*scene.arguments(out, *QUICK))
    assert (out / "review.gpkg").read_bytes() == b"damaged"


def test_a_decision_does_not_jump_to_a_twin_or_to_a_like_id(tmp_path):
    parcels = pd.concat([register(), register()[:1].assign(field=100, crop="soy")], ignore_index=True)
    parcels["name"] = parcels["field"].astype(str).replace({"2": "01"})
    scene, out = Scene.write(tmp_path, parcels), tmp_path / "out"
    scene.run(out, *QUICK, "--id", "name")
    decide(out / "review.gpkg", {0: "keep", 100: "remove"})
    (tmp_path / "mine.csv").write_text("parcel_id,decision\n01,remove\n")
    scene.run(out, *QUICK, "--id", "name", "--where", "field > 0", "--review", tmp_path / "mine.csv")
    assert decisions_in(out) == {2: "remove", 100: "remove"}
    scene.run(out, *QUICK, "--id", "name")
    assert decisions_in(out) == {0: "keep", 2: "remove", 100: "remove"}


def test_notes_and_class_decisions_outlast_a_new_class_table(scene, out, tmp_path):
    parcels = reviewed(out)
    parcels.loc[WRONG[0], ["decision", "note"]] = "maize", "seen in June"
    parcels.to_file(out / "review.gpkg", layer="parcels")
    (tmp_path / "classes.csv").write_text("code,name\nmaize,corn\n")
    scene.run(out, *QUICK, "--classes", tmp_path / "classes.csv")
    assert reviewed(out).loc[WRONG[0], ["label", "decision", "note"]].tolist() == ["corn", "maize", "seen in June"]


def annotate(out, **columns):
    parcels = reviewed(out)
    parcels.assign(**{name: parcels["field"].map(cells) for name, cells in columns.items()}).to_file(
        out / "review.gpkg", layer="parcels"
    )


def test_notes_outlast_runs_that_do_not_read_their_parcel(scene, out):
    annotate(out, note={2: "pond", 60: "seen in June"}, visits={60: 2.5})
    for _ in range(2):
        assert "Decisions not applied" not in scene.run(out, *QUICK, "--where", "field < 50")
    scene.run(out, *QUICK)
    parcels = reviewed(out).set_index("field")
    assert parcels["note"].dropna().to_dict() == {2: "pond", 60: "seen in June"}
    assert parcels["visits"].dropna().to_dict() == {60: 2.5}
    assert "decisions_set_aside" not in pyogrio.list_layers(out / "review.gpkg")


def test_notes_on_removed_samples_move_to_a_layer_of_their_own(scene, out):
    path, places = out / "review.gpkg", []
    for note in ("a barn", "a pond"):
        samples = gpd.read_file(path, layer="samples")
        samples.assign(note=pd.Series({len(places): note})).to_file(path, layer="samples")
        places.append(samples.geometry[len(places)])
        scene.run(out, *QUICK)
    scene.run(out, *QUICK)
    names = [name for name, _ in pyogrio.list_layers(path) if name.startswith("sample_notes")]
    kept = pd.concat(gpd.read_file(path, layer=name) for name in sorted(names))
    assert kept["note"].tolist() == ["a barn", "a pond"] and kept.geometry.tolist() == places


def test_an_added_column_with_a_name_that_the_program_now_uses_is_kept(scene, out):
    before = list(reviewed(out).columns)
    reviewed(out).drop(columns="color").to_file(out / "review.gpkg", layer="parcels")
    annotate(out, color={2: "reddish"}, valid_to={3: "next visit"})
    for _ in range(2):
        scene.run(out, *QUICK)
        parcels = reviewed(out)
        assert set(parcels.columns) - set(before) == {"src_color", "src_valid_to"}
        assert (parcels["src_color"][2], parcels["src_valid_to"][3]) == ("reddish", "next visit")


def test_a_copy_of_the_parcels_in_a_layer_of_the_analyst_decides_nothing(scene, out):
    reviewed(out)[:2].assign(decision="remove").to_file(out / "review.gpkg", layer="visits")
    parcels = sits_clean.read_parcels(scene.parcels, "crop", scene.cube)
    assert gather_decisions([out / "review.gpkg"], parcels).cells.isna().all()


@pytest.mark.parametrize("name", ["review.gpkg", "decisions.csv", "decisions.xlsx"])
def test_a_decision_on_a_feature_binds_the_pieces_that_it_is_now_judged_in(scene, tmp_path, name):
    dissolved = register(wrong=()).dissolve("crop").reset_index()
    whole = sits_clean.read_parcels(dissolved, "crop", scene.cube, piece_area=0)
    pieces = sits_clean.read_parcels(dissolved, "crop", scene.cube)
    rows = pd.concat([whole[:1].assign(decision="remove"), pieces[:1].assign(decision="keep")])
    if name.endswith("gpkg"):
        rows.to_file(tmp_path / name, layer="parcels")
    else:
        table = pd.DataFrame(rows[["parcel_id", "decision"]])
        (table.to_csv if name.endswith("csv") else table.to_excel)(tmp_path / name, index=False)
    review = gather_decisions([tmp_path / name], pieces)
    assert review.cells.fillna("").tolist() == ["keep", *["remove"] * 21, *[""] * 42]
    assert review.set_aside.empty


def test_a_decision_keeps_to_its_year(scene, tmp_path):
    table = pd.concat([register().assign(year=year) for year in (2020, 2021)], ignore_index=True)
    earlier = sits_clean.read_parcels(table, "crop", scene.cube, where="year = 2021")
    earlier[:1].assign(decision="remove").to_file(tmp_path / "review.gpkg", layer="parcels")
    for where, rows in ((None, [64]), ("year = 2020", [])):
        parcels = sits_clean.read_parcels(table, "crop", scene.cube, where=where)
        assert gather_decisions([tmp_path / "review.gpkg"], parcels).cells.dropna().index.tolist() == rows


@pytest.mark.parametrize("shapes", [True, False])
def test_the_points_of_one_group_are_matched_in_few_pairs(scene, shapes):
    x, y = np.indices((40, 40)).reshape(2, -1)
    table = parcel_table(shapely.points(LEFT + 5 + 10 * x, TOP - 5 - 10 * y), ["soy"] * 1600)
    parcels = sits_clean.read_parcels(table, "crop", scene.cube)
    pairs = match_rows(described_rows(parcels if shapes else pd.DataFrame(parcels), parcels.crs), parcels)
    assert pairs["at"].nunique() == pairs["row"].nunique() == 1600 and len(pairs) < 2 * 1600


def test_keep_and_remove_lapse_when_the_register_changes_the_label(scene, tmp_path):
    out, flags = tmp_path / "out", (*QUICK, "--id", "field")
    scene.run(out, *flags)
    decisions = {0: "keep", WRONG[0]: "remove", WRONG[1]: "remove"}
    decide(out / "review.gpkg", decisions)
    for _ in range(2):
        Scene.write(tmp_path / str(_), register(wrong=(0, *WRONG[1:]))).run(out, *flags)
        parcels = reviewed(out)
        assert parcels["verdict"][[0, *WRONG[:2]]].tolist() == ["removed", "kept", "removed"]
        assert parcels["suggested"][WRONG[1]] == parcels["truth"][WRONG[1]]
        assert set_aside(out) == [["keep", "made on another label"], ["remove", "made on another label"]]
    scene.run(out, *flags)
    assert decisions_in(out) == decisions


def test_keep_and_remove_outlast_a_class_table(scene, out, tmp_path):
    decide(out / "review.gpkg", {1: "keep", 4: "remove"})
    (tmp_path / "classes.csv").write_text("code,name\nmaize,corn\n")
    for flags in (["--classes", tmp_path / "classes.csv"], []):
        scene.run(out, *QUICK, *flags)
        assert decisions_in(out) == {1: "keep", 4: "remove"}


def test_a_decision_waits_while_its_class_is_not_read(scene, out):
    decide(out / "review.gpkg", {0: "soy"})
    for _ in range(2):
        scene.run(out, *QUICK, "--where", "crop <> 'soy'")
        assert set_aside(out) == [["soy", "names a class that was not read"]]
    scene.run(out, *QUICK)
    assert decisions_in(out) == {0: "soy"}


def test_notes_follow_a_review_file_into_a_new_folder(scene, out, tmp_path):
    annotate(out, note={2: "pond"})
    scene.run(tmp_path / "new", *QUICK, "--review", out / "review.gpkg")
    assert reviewed(tmp_path / "new")["note"].dropna().to_dict() == {2: "pond"}


def test_a_point_is_decided_by_its_own_id_and_na_is_no_decision(scene, tmp_path):
    places = shapely.points(LEFT + np.array([5, 15, 205]), TOP - 5)
    parcels = sits_clean.read_parcels(parcel_table(places, ["soy"] * 3, no=list("abc")), "crop", scene.cube, id="no")
    assert parcels[["parcel_id", "own_id"]].to_numpy().tolist() == [["a", "a"], ["a", "b"], ["c", "c"]]
    (tmp_path / "visits.csv").write_text("parcel_id,decision\nb,remove\nc,NA\n")
    assert gather_decisions([tmp_path / "visits.csv"], parcels).per_parcel(parcels).tolist() == ["remove", "remove", ""]
    (tmp_path / "visits.csv").write_text("parcel_id,decision\na,keep\nb,remove\n")
    with pytest.raises(sits_clean.InputError, match="different decisions"):
        gather_decisions([tmp_path / "visits.csv"], parcels).per_parcel(parcels)
