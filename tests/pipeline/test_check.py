import json
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
from farmland import WRONG, Scene, command, ndvi_of, pixels, refusal, register, reviewed, true_crops

from sits_clean.review.verdicts import VERDICT_COLUMNS


def test_check_judges_every_parcel_and_makes_no_map(tmp_path):
    ndvi = ndvi_of(true_crops())
    ndvi[-2:, :6, :6] = np.nan
    scene, out = Scene.write(tmp_path, ndvi=ndvi), tmp_path / "out"
    command("check", *scene.arguments(out, "--id", "field", "--samples-per-class", 5, "--parcel-classes")[1:])
    verdicts, parcels = pd.read_csv(out / "verdicts.csv"), reviewed(out)
    assert list(verdicts) == VERDICT_COLUMNS and set(VERDICT_COLUMNS) <= set(parcels)
    assert len(verdicts) == 64 and verdicts["score"].is_monotonic_decreasing
    assert sorted(verdicts["parcel_id"][:3]) == list(WRONG) and (verdicts["pixels"] == 36).all()
    assert verdicts.set_index("parcel_id")["clear_dates"].sort_index().tolist() == [6] + [8] * 63
    assert parcels["mapped"].tolist()[1:] == parcels["truth"].tolist()[1:]
    assert not list(out.glob("*.tif")) and not (out / "model.npz").exists() and (out / "report.html").exists()


def test_a_parcels_mapped_class_does_not_echo_its_label(tmp_path):
    parcels = register().assign(crop=np.random.default_rng(0).choice(list("abcd"), 64))
    Scene.write(tmp_path, parcels).run(tmp_path / "out", "--method", "none", "--parcel-classes", "--no-accuracy")
    found = reviewed(tmp_path / "out")
    assert (found["mapped"] == found["label"]).mean() < 0.45


def test_the_recipe_repeats_the_run_after_a_move(tmp_path):
    scene = Scene.write(tmp_path / "a")
    scene.run(tmp_path / "a/out", "--seed", 3, "--samples-per-class", 50, "--no-accuracy", "--end", "2021-08-01")
    moved = shutil.copytree(tmp_path / "a", tmp_path / "b") / "out"
    before = pixels(moved / "confidence.tif")
    shutil.rmtree(tmp_path / "a")
    with (moved / "recipe.toml").open("a") as file:
        file.write("# mine\n")
    command("run", moved / "recipe.toml", "--overwrite")
    assert np.array_equal(pixels(moved / "confidence.tif"), before) and "# mine" in (moved / "recipe.toml").read_text()


def test_a_recipe_of_the_users_own_is_left_alone(scene, tmp_path):
    (tmp_path / "recipe.toml").write_text("# mine")
    scene.run(tmp_path, "--no-accuracy", "--no-report")
    assert (tmp_path / "recipe.toml").read_text() == "# mine" and (tmp_path / "run.toml").exists()


def test_a_decided_parcel_keeps_its_score_and_added_layers_stay(scene, results, tmp_path):
    out = shutil.copytree(results, tmp_path / "out")
    before = reviewed(out)
    before.loc[list(WRONG), "decision"] = ["remove", "keep", before["truth"][WRONG[2]]]
    before.to_file(out / "review.gpkg", layer="parcels")
    before.head(2).to_file(out / "training.gpkg", layer="visits")
    command("check", *scene.arguments(out, "--overwrite", "--no-report")[1:])
    assert reviewed(out)["score"][list(WRONG)].tolist() == before["score"][list(WRONG)].tolist()
    assert len(gpd.read_file(out / "training.gpkg", layer="visits")) == 2 and (out / "landcover.tif").exists()


def test_a_table_replaces_only_its_own_layer(results, tmp_path):
    register().to_file(tmp_path / "all.gpkg", layer="fields")
    command("clean", results / "training.gpkg", "--method", "none", "--out", tmp_path / "all.gpkg", "--overwrite")
    assert set(pyogrio.list_layers(tmp_path / "all.gpkg")[:, 0]) == {"fields", "samples"}


def test_a_table_of_decisions_in_the_folder_is_not_replaced(scene, results, tmp_path):
    out = shutil.copytree(results, tmp_path / "out")
    pd.read_csv(out / "verdicts.csv").assign(decision="keep").to_csv(out / "verdicts.csv", index=False)
    assert "another name" in refusal(*scene.arguments(out, "--overwrite", "--review", out / "verdicts.csv"))


def test_a_repeated_flag_adds_files_or_is_refused(scene, tmp_path):
    register()[:32].to_file(tmp_path / "north.gpkg")
    register()[32:].to_file(tmp_path / "south.gpkg")
    arguments = [
        "check",
        scene.rasters,
        "--parcels",
        tmp_path / "north.gpkg",
        "--parcels",
        tmp_path / "south.gpkg",
        "--label",
        "crop",
    ]
    assert "--label is given 2 times" in refusal(*arguments, "--label", "truth", "--out", tmp_path / "out")
    command(*arguments, "--out", tmp_path / "out", "--no-report")
    assert json.loads((tmp_path / "out/run.json").read_text())["counts"]["parcels"]["read"] == 64


def test_clean_groups_codes_with_a_class_table(results, tmp_path):
    (tmp_path / "classes.csv").write_text("code,name\nbarley,cereal\nmaize,cereal\n")
    command("clean", results / "training.csv", "--classes", tmp_path / "classes.csv", "--out", tmp_path / "cleaned.csv")
    cleaned = pd.read_csv(tmp_path / "cleaned.csv")
    assert cleaned.groupby("source_label")["label"].first().to_dict() == {
        "barley": "cereal",
        "maize": "cereal",
        "soy": "soy",
    }


def test_a_check_leaves_the_legend_of_the_map_that_stays(scene, results, tmp_path):
    out = shutil.copytree(results, tmp_path / "out")
    command("check", *scene.arguments(out, "--overwrite", "--no-report", "--where", "crop <> 'barley'")[1:])
    assert (out / "legend.csv").read_text() == (results / "legend.csv").read_text()


def test_trusted_labels_of_another_year_are_refused_before_the_work(scene, tmp_path):
    register(wrong=()).assign(year=2018).to_file(tmp_path / "trusted.gpkg")
    flags = ("--validation", tmp_path / "trusted.gpkg", "--no-accuracy", "--no-report")
    assert "--period none" in refusal(*scene.arguments(tmp_path / "out", *flags))
    assert not (tmp_path / "out").exists()
    assert "Overall accuracy 100.0%" in scene.run(tmp_path / "out", *flags, "--period", "none")


@pytest.mark.parametrize("given", ["*.gpkg", "."])
def test_a_register_behind_a_pattern_or_a_folder_is_not_replaced(scene, tmp_path, given):
    register().to_file(tmp_path / "training.gpkg", layer="parcels")
    flags = ("--parcels", tmp_path / given, "--label", "crop", "--out", tmp_path, "--overwrite")
    assert "one of the inputs" in refusal("check", scene.rasters, *flags)
    assert len(gpd.read_file(tmp_path / "training.gpkg")) == 64


def test_results_inside_the_folder_of_parcels_are_not_read_as_parcels(scene, tmp_path):
    register().to_file(tmp_path / "fields.shp")
    command("check", scene.rasters, "--parcels", tmp_path, "--label", "crop", "--out", tmp_path / "out", "--no-report")
    assert "and 64 parcels" in command("check", tmp_path / "out/recipe.toml", "--overwrite")


def test_notes_typed_into_the_verdicts_are_not_erased(scene, results, tmp_path):
    out = shutil.copytree(results, tmp_path / "out")
    pd.read_csv(out / "verdicts.csv").assign(note="seen").to_csv(out / "verdicts.csv", sep=";", index=False)
    assert "columns of yours (note)" in refusal(*scene.arguments(out, "--overwrite"))


def test_two_codes_that_look_alike_are_not_said_to_be_too_small(tmp_path):
    said = Scene.write(tmp_path / "in", register().assign(crop=["a", "b"] * 32), ndvi_of(0 * true_crops())).run(
        tmp_path / "out"
    )
    assert "cannot tell these classes apart" in said and "Too few" not in said and "to expect" not in said
