import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from farmland import DATES, WRONG, command, ndvi_of, register, reviewed, true_crops, write_series

import sits_clean
from sits_clean import InputError, plot_map, plot_parcel, plot_profiles
from sits_clean.cleaning.result import REASONS
from sits_clean.export import pictures
from sits_clean.imagery.blocks import decoded_once
from sits_clean.imagery.opening import in_blocks_of
from sits_clean.review.evidence import gather_evidence
from sits_clean.review.sentences import FINDINGS


@pytest.fixture(scope="module")
def parcels(scene):
    return sits_clean.read_parcels(register(), "crop", scene.cube, id="field")


@pytest.fixture(scope="module")
def cleaned(scene, parcels):
    return sits_clean.clean_samples(sits_clean.extract_samples(scene.cube, parcels), details=True)


def test_every_reason_has_its_sentence():
    assert set(REASONS) <= set(FINDINGS)


def test_ids_that_differ_only_in_spelling_stay_apart(cleaned):
    renamed = cleaned.assign(parcel_id=cleaned["parcel_id"].replace({"0": "007", "1": "a", "2": "A"}))
    assert {"007", "7", "a", "A"} <= set(gather_evidence(renamed).parcels.index)


def test_the_band_that_tells_most_is_shown(cleaned):
    ndvi = pd.DataFrame(cleaned.filter(like="ndvi_"))
    noise = pd.DataFrame(
        np.random.default_rng(0).normal(0, 900, ndvi.shape), columns=ndvi.columns.str.replace("ndvi", "b2")
    )
    telling = (3000 * ndvi).rename(columns=lambda name: name.replace("ndvi", "b11"))
    table = pd.concat([pd.DataFrame(cleaned), noise, telling], axis=1)
    assert [axes.get_ylabel() for axes in plot_parcel(table, WRONG[0]).axes] == ["NDVI", "B11"]


def test_pictures_come_from_a_parcels_own_season(tmp_path):
    write_series(tmp_path / "ndvi", ndvi_of(true_crops()), DATES - pd.DateOffset(years=1))
    cube = sits_clean.open_cube(write_series(tmp_path / "ndvi", ndvi_of(true_crops())))
    parcels = sits_clean.read_parcels(register().assign(year=[2020, 2021] * 32), "crop", cube)
    evidence = gather_evidence(sits_clean.extract_samples(cube, parcels))
    found = pictures.parcel_pictures(cube, parcels, evidence, 1)
    assert [{int(day[:4]) for day in own.planes} for own in found] == [{year} for year in parcels["year"]]


@pytest.mark.parametrize("foreign", [False, True])
def test_pictures_show_the_pixels_around_a_parcel(scene, parcels, cleaned, foreign, monkeypatch):
    monkeypatch.setattr(pictures, "SMALLEST_TILE", 1)
    cube = scene.cube.chunk(y=10, x=13) if foreign else scene.cube
    [found] = pictures.parcel_pictures(cube, parcels[parcels["field"] == 10], gather_evidence(cleaned), 2)
    padded = scene.cube.drop_vars(["x", "y"]).pad(y=12, x=12)
    assert len(found.planes) == 3 and set(re.findall(r"[\d.]+", found.outline)) == {"9.0", "15.0"}
    for day, plane in found.planes.items():
        assert np.array_equal(plane, padded.sel(time=day)[9:33, 15:39], equal_nan=True)


def test_pictures_stop_at_their_budget(scene, parcels, cleaned, monkeypatch):
    evidence = gather_evidence(cleaned)
    assert len(pictures.parcel_pictures(scene.cube, parcels, evidence, 1)) == 64
    monkeypatch.setattr(pictures, "BUDGET_VALUES", 1)
    assert len(pictures.parcel_pictures(scene.cube, parcels, evidence, 1)) == pictures.FEWEST_PARCELS


def test_a_folder_and_a_table_give_the_same_plots(scene, results, cleaned):
    stored, direct = plot_parcel(results, reviewed(results)["parcel_id"][10]), plot_parcel(cleaned, 10)
    truth = scene.cube[:, 6:12, 12:18].mean(["y", "x"])
    for figure in (stored, direct):
        assert np.allclose(figure.axes[0].lines[0].get_ydata(), truth, atol=0.005)
        assert figure.axes[0].get_title("left").startswith("Declared as soy, but its profile looks like maize.")
        assert figure._repr_png_().startswith(b"\x89PNG")
    for source in (results, cleaned):
        peaks = [(axes.lines[-1].get_ydata().argmax() + 1) // 2 for axes in plot_profiles(source).axes]
        assert peaks == [1, 2, 3]
    with pytest.raises(InputError, match="Parcel 'x' has no samples"):
        plot_parcel(results, "x")


def test_a_table_from_elsewhere_is_plotted():
    table = pd.DataFrame(sits_clean.synthetic_table(2, parcels_per_class=5)).filter(regex="ndvi|^label")
    table["label"] = "_$\\bad$ " + table["label"]
    assert plot_profiles(table)._repr_png_() and plot_parcel(table, 3)._repr_png_()


def test_maps_are_plotted_from_every_source(scene, results, tmp_path):
    model = sits_clean.load_model(results / "model.npz")
    mapped = sits_clean.classify(scene.cube, model)
    sits_clean.check(scene.rasters, scene.parcels, "crop", tmp_path, report=False)
    changed = (mapped.sortby("y"), mapped.where(mapped["y"] > mapped["y"].mean()), mapped["landcover"].T)
    figures = [plot_map(source, model) for source in (mapped, *changed)]
    for figure in (*figures, *map(plot_map, (results, results / "landcover.tif", tmp_path))):
        image = figure.axes[0].images[0].get_array()
        drawn = [image[len(image) // 16, len(image) * (2 * field + 1) // 16] for field in range(3)]
        assert ["#" + bytes(color[:3]).hex() for color in drawn] == model.legend["color"].tolist()


def test_the_expected_numbers_of_wrong_labels_come_true(tmp_path):
    command("simulate", "--out", tmp_path, "--size", 256, "--parcel-pixels", 30, "--noise", 0.1)
    printed = command("check", tmp_path / "recipe.toml", "--no-report", "--samples-per-class", 2000)
    truth = sits_clean.read_parcels(tmp_path / "truth.gpkg", "CROP", sits_clean.open_cube(tmp_path / "ndvi"))
    wrong = truth.set_index(truth["ID_PARCEL"].astype(int))["wrong"]
    found = wrong[pd.read_csv(tmp_path / "results/verdicts.csv")["parcel_id"]].cumsum().to_numpy()
    promised = re.findall(r"(\d+) among the first ([\d,]+\d)", printed)
    assert [count for _, count in promised] == ["10", "100", "1,000"]
    for number, count in promised:
        assert found[int(count.replace(",", "")) - 1] == pytest.approx(int(number), rel=0.15, abs=1)


def test_the_how_to_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/checking.md").read_text(encoding="utf-8")
    printed = ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if language == "python":
            exec(code, {})
            continue
        for program, *arguments in map(shlex.split, code.replace("--size 384", "--size 192").splitlines()):
            if program == "printf":
                Path(arguments[-1]).write_text(arguments[0].replace("\\n", "\n"))
            else:
                printed = command(*arguments)
    assert "to 2021-12-17" in printed and "Decisions applied: 2" in printed and Path("evidence.png").exists()


def test_pictures_from_held_blocks_equal_those_from_files(scene, parcels, cleaned, tmp_path, monkeypatch):
    evidence, held = gather_evidence(cleaned), decoded_once(in_blocks_of(scene.cube, 10**6), tmp_path)
    held.compute()
    expected = pictures.parcel_pictures(scene.cube, parcels, evidence, 1)
    monkeypatch.setattr(pictures, "read_day", None)
    found = pictures.parcel_pictures(held, parcels, evidence, 1)
    np.testing.assert_equal([own.planes for own in found], [own.planes for own in expected])
