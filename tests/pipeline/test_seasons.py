"""Labels and imagery of several years. The crops rotate, so a label is right only in its own season."""

import numpy as np
import pandas as pd
import pytest
from farmland import CROPS, DATES, command, ndvi_of, pixels, refusal, register, reviewed, true_crops, write_series

import sits_clean
from sits_clean.accuracy.holdout import shared_places

YEARS = (2019, 2020, 2021)


def crops_in(year):
    return (true_crops() + year) % 3


def write_years(folder, months_later=0):
    for year in YEARS:
        dates = DATES + pd.DateOffset(years=year - 2021, months=months_later, days=year % 3)
        lacking = [4] * (year == 2020)
        write_series(folder / "ndvi", np.delete(ndvi_of(crops_in(year), year), lacking, 0), dates.delete(lacking))
    return pd.concat(
        [register(np.roll(CROPS, -year), wrong=()).assign(year=year) for year in (2016, *YEARS)], ignore_index=True
    )


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    folder = tmp_path_factory.mktemp("years")
    write_years(folder).to_file(folder / "parcels.gpkg")
    return folder


def arguments(folder, *more):
    return [folder / "ndvi", "--parcels", folder / "parcels.gpkg", "--label", "crop", "--samples-per-class", 300, *more]


def test_one_model_learns_all_seasons_and_maps_each(years, tmp_path):
    command("run", *arguments(years, "--out", tmp_path / "run", "--no-accuracy"))
    for year in YEARS:
        assert np.array_equal(pixels(tmp_path / f"run/landcover_{year}.tif"), crops_in(year) + 1)
    assert np.array_equal(pixels(tmp_path / "run/landcover.tif"), crops_in(2021) + 1)
    parcels = reviewed(tmp_path / "run")
    assert parcels.groupby("year")["verdict"].unique().map(list).tolist() == [["unused"], *[["kept"]] * 3]
    score = command(
        "assess", tmp_path / "run/landcover_2020.tif", "--parcels", years / "parcels.gpkg", "--label", "crop"
    )
    assert "Overall accuracy 100.0%" in score and "192 trusted labels hold for another time" in score


def test_train_takes_a_table_for_each_year(years, tmp_path):
    for year in YEARS[:2]:
        period = ["--start", f"{year}-01-01", "--end", f"{year}-12-31"]
        assert "192 (its label holds for another time" in command(
            "sample", *arguments(years, *period, "--out", tmp_path / f"{year}.csv")
        )
    command("train", tmp_path / "2019.csv", tmp_path / "2020.csv", "--out", tmp_path / "model.npz")
    command("classify", years / "ndvi", "--model", tmp_path / "model.npz", "--out", tmp_path / "map.tif")
    for year in YEARS:
        assert np.array_equal(pixels(tmp_path / f"map_{year}.tif"), crops_in(year) + 1)


def test_a_season_across_new_year_needs_its_first_day(tmp_path):
    parcels = write_years(tmp_path, months_later=7)
    parcels["start_date"], parcels["end_date"] = (
        parcels["year"].map("{}-10-01".format),
        (parcels["year"] + 1).map("{}-04-30".format),
    )
    parcels.drop(columns="year").to_file(tmp_path / "parcels.gpkg")
    assert "--season" in refusal("sample", *arguments(tmp_path, "--out", tmp_path / "samples.csv"))
    command("sample", *arguments(tmp_path, "--season", "09-01", "--out", tmp_path / "samples.csv"))
    samples = pd.read_csv(tmp_path / "samples.csv")
    assert sorted(set(samples["season"])) == list(YEARS)
    assert (samples["code"] == (true_crops().ravel()[samples["sample_id"] - 1] + samples["season"]) % 3 + 1).all()
    assert (samples.filter(like="ndvi_").to_numpy().argmax(axis=1) - 1 - 2 * (samples["code"] - 1)).between(
        0, 1
    ).mean() > 0.85


def test_a_field_is_one_place_in_all_years(years):
    cube = sits_clean.open_cube(years / "ndvi")
    parcels = sits_clean.read_parcels(years / "parcels.gpkg", "crop", cube)
    samples = sits_clean.extract_samples(cube, parcels, samples_per_class=100)
    field = samples["parcel_id"].map(parcels.set_index("parcel_id")["field"])
    assert np.array_equal(pd.factorize(shared_places(samples, parcels, 10))[0], pd.factorize(field)[0])


def test_labels_without_a_year_are_not_spread_over_seasons(years, tmp_path):
    flags = ["--where", "year = 2019", "--period", "none", "--season", "01-01", "--out", tmp_path / "samples.csv"]
    assert "do not say for which" in refusal("sample", *arguments(years, *flags))
