import json
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from farmland import (
    CROPS,
    DATES,
    WRONG,
    Scene,
    box,
    command,
    invoke,
    parcel_table,
    pixels,
    refusal,
    register,
    reviewed,
    true_crops,
)

import sits_clean
from sits_clean.pipeline import resources
from sits_clean.settings.choices import METHODS

ROOT = Path(__file__).parents[2]


def record(out):
    return json.loads((out / "run.json").read_text(encoding="utf-8"))


def test_a_run_finds_the_wrong_parcels_and_maps_the_truth(results):
    parcels = reviewed(results)
    removed = parcels[parcels["verdict"] == "removed"]
    assert tuple(removed["field"]) == WRONG
    assert removed["suggested"].tolist() == removed["truth"].tolist()
    assert parcels["decision"].isna().all()
    assert (pixels(results / "landcover.tif") == true_crops() + 1).mean() > 0.998

    training = pd.read_csv(results / "training.csv")
    assert list(training) == [
        "sample_id",
        "parcel_id",
        "label",
        "code",
        "weight",
        "x",
        "y",
        *DATES.strftime("ndvi_%Y%m%d"),
    ]
    assert set(training["parcel_id"]) == set(gpd.read_file(results / "training.gpkg", layer="parcels")["parcel_id"])
    assert len(training) + len(gpd.read_file(results / "review.gpkg", layer="samples")) == 48 * 48
    assert pd.read_csv(results / "legend.csv")["label"].tolist() == list(CROPS)
    assert sorted(path.name for path in results.iterdir()) == sorted(record(results)["outputs"])


def test_accuracy_counts_the_parcels_that_cleaning_removed(results):
    accuracy = record(results)["accuracy"]["cleaned"]
    assert accuracy["parcels"] == 64
    assert accuracy["overall_accuracy"] == pytest.approx(61 / 64, abs=0.003)


@pytest.mark.parametrize(("suffix", "flags"), [(".csv", []), (".gpkg", ["--relabel"])])
def test_the_four_stages_give_the_runs_map(tmp_path, suffix, flags):
    data = ROOT / "sample_data"
    imagery = [data / "ndvi", "--masks", data / "clouds"]
    sampling = [
        *imagery,
        "--parcels",
        data / "parcels.shp",
        "--label",
        "crop",
        "--samples-per-class",
        300,
        "--seed",
        4,
    ]
    command("run", *sampling, *flags, "--no-accuracy", "--out", tmp_path / "run")
    command("sample", *sampling, "--out", tmp_path / f"samples{suffix}")
    command("clean", tmp_path / f"samples{suffix}", *flags, "--seed", 4, "--out", tmp_path / f"clean{suffix}")
    command("train", tmp_path / f"clean{suffix}", "--seed", 4, "--out", tmp_path / "model.npz")
    command("classify", *imagery, "--model", tmp_path / "model.npz", "--out", tmp_path / "map.tif")
    assert np.array_equal(pixels(tmp_path / "map.tif"), pixels(tmp_path / "run/landcover.tif"))
    assert (tmp_path / "map.qml").read_text() == (tmp_path / "run/landcover.qml").read_text()


def test_blocks_threads_and_row_order_change_nothing(scene, results, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "SMALLEST_BLOCK", 16)
    monkeypatch.setattr("sits_clean.pipeline.inputs.table_bytes", lambda *counts: 0)
    other = Scene.write(tmp_path, register().sample(frac=1, random_state=0))
    other.run(tmp_path / "out", "--jobs", 3, "--memory", resources.FIXED_BYTES + 200_000)
    assert resources.within_memory(other.cube, resources.FIXED_BYTES + 200_000, 3)[0].data.npartitions > 4
    for name in ("training.csv", "model.npz"):
        assert (tmp_path / "out" / name).read_bytes() == (results / name).read_bytes()
    for name in ("landcover.tif", "confidence.tif"):
        assert np.array_equal(pixels(tmp_path / "out" / name), pixels(results / name))
    assert record(tmp_path / "out")["accuracy"] == record(results)["accuracy"]


def test_on_the_demo_cleaning_brings_the_map_closer_to_the_truth(tmp_path):
    def agreement(method):
        command(
            "run",
            ROOT / "pipelines/demo.toml",
            "--method",
            method,
            "--no-accuracy",
            "--out",
            tmp_path / method,
        )
        return (pixels(tmp_path / method / "landcover.tif") == pixels(ROOT / "sample_data/truth.tif")).mean()

    assert agreement("vote") > agreement("none") + 0.03


@pytest.mark.parametrize("method", [method for method in METHODS if method != "vote"])
def test_every_method_runs(scene, tmp_path, method):
    result = sits_clean.run(
        scene.rasters, scene.parcels, "crop", tmp_path, method=method, samples_per_class=100, accuracy=False
    )
    assert (result["counts"]["samples"]["removed"] > 0) == (method != "none")
    assert result == record(tmp_path)


def test_relabelling_keeps_the_original_label(scene, tmp_path):
    scene.run(tmp_path, "--relabel", "--classifier", "tree")
    parcels = reviewed(tmp_path)
    assert parcels["label"].tolist() == parcels["truth"].tolist()
    assert parcels["original_label"].tolist() == parcels["crop"].tolist()
    training = pd.read_csv(tmp_path / "training.csv")
    assert (training["label"] != training["original_label"]).sum() == 3 * 36
    assert (training["code"] == true_crops().ravel()[training["sample_id"] - 1] + 1).all()


def test_validation_parcels_on_training_parcels_are_not_scored(tmp_path):
    scene = Scene.write(tmp_path, register()[:48])
    register()[40:].to_file(tmp_path / "trusted.gpkg")
    scene.run(
        tmp_path / "out",
        "--validation",
        tmp_path / "trusted.gpkg",
        "--validation-label",
        "truth",
        "--no-accuracy",
    )
    validation = record(tmp_path / "out")["validation"]
    assert validation["parcels"] == 16 and validation["overall_accuracy"] > 0.99


def test_300_classes_of_one_parcel_each(tmp_path):
    parcels = parcel_table([box(at % 24 * 2, at // 24 * 2, 2, 2) for at in range(300)], range(1001, 1301))
    assert "Accuracy cannot be measured" in Scene.write(tmp_path, parcels).run(tmp_path / "out")
    assert pixels(tmp_path / "out/landcover.tif").max() > 255
    assert record(tmp_path / "out")["accuracy"] is None


def test_two_parcels_are_enough(tmp_path):
    assert "2 classes" in Scene.write(tmp_path, register()[:2]).run(tmp_path / "out")


def test_overwriting_is_asked_for_and_leaves_no_stale_files(scene, results, tmp_path):
    out = shutil.copytree(results, tmp_path / "out")
    assert "--overwrite" in refusal(*scene.arguments(out))
    (out / "notes.txt").touch()
    scene.run(out, "--overwrite", "--no-report", "--no-accuracy")
    assert not (out / "report.html").exists() and (out / "notes.txt").exists()


def test_inputs_are_never_replaced(scene, results, tmp_path):
    out = shutil.copytree(results, tmp_path / "out")
    arguments = [
        "run",
        scene.rasters,
        "--parcels",
        out / "review.gpkg",
        "--label",
        "crop",
        "--out",
        out,
        "--overwrite",
    ]
    assert "never replaced" in refusal(*arguments)
    assert "never replaced" in refusal("clean", out / "training.csv", "--out", out / "training.csv", "--overwrite")
    image = next(scene.rasters.iterdir())
    assert "never replaced" in refusal(
        "classify", scene.rasters, "--model", out / "model.npz", "--out", image, "--overwrite"
    )


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize(
    ("change", "flags", "words"),
    [
        (lambda p: p.rename(columns={"crop": "culture"}), [], ["no column 'crop'", "culture", "--label"]),
        (lambda p: p.set_crs(None, allow_override=True), [], ["no CRS", "--parcels-crs"]),
        (lambda p: p.set_crs(4326, allow_override=True), [], ["claims degrees", "--parcels-crs"]),
        (lambda p: p.set_geometry(p.translate(9e4)), [], ["overlaps the imagery", "same place"]),
        (lambda p: p.assign(crop="soy"), [], ["only one class, 'soy'", "two classes"]),
        (lambda p: p, ["--where", "field > 99"], ["--where"]),
        (lambda p: p, ["--layer", "fields"], ["no layer 'fields'", "parcels"]),
        (lambda p: p, ["--method", "best"], ["best", "choose from vote"]),
        (lambda p: p, ["--remove", "20%"], ["not for vote"]),
        (lambda p: p, ["--majority", "4"], ["odd number"]),
        (lambda p: p, ["--memory", "702MB"], ["too little", "703MB or more"]),
        (lambda p: p, ["--memory", "100MB"], ["too little", "MB or more"]),
    ],
)
def test_bad_input_names_the_cause_and_the_remedy(tmp_path, change, flags, words):
    message = refusal(*Scene.write(tmp_path, change(register())).arguments(tmp_path / "out", *flags))
    assert all(word in message for word in words), message
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("victim", ["ndvi/NDVI_20210326.tif", "parcels.gpkg"])
def test_a_truncated_file_is_named(tmp_path, victim):
    scene, path = Scene.write(tmp_path), tmp_path / victim
    path.write_bytes(path.read_bytes()[:3000])
    message = refusal(*scene.arguments(tmp_path / "out"))
    assert path.name in message and "again" in message


def test_inspect_shows_classes_and_all_problems_at_once(scene, tmp_path):
    shown = command("inspect", scene.rasters, "--parcels", scene.parcels, "--label", "truth")
    assert "2021-03-26" in shown and ["1", "barley", "22", "22", "792"] in [line.split() for line in shown.splitlines()]
    broken = Scene.write(tmp_path)
    for name in ("NDVI_20210301.tif", "NDVI_20210326.tif"):
        (broken.rasters / name).write_bytes(b"II*")
    result = invoke("inspect", broken.rasters, "--parcels", broken.parcels, "--label", "culture")
    assert result.exit_code and all(word in result.stderr for word in ("20210301", "20210326", "no column 'culture'"))
