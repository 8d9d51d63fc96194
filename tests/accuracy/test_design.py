import geopandas as gpd
import numpy as np
import pytest
from farmland import LEFT, TOP, command, refusal, write_raster

from sits_clean import assess_map, design_sample

RNG = np.random.default_rng(0)
# One large class that is mapped well, and two small ones that are mapped badly.
MAP = RNG.choice([1, 2, 3], (600, 40), p=[0.9, 0.06, 0.04]).astype("uint8")
TRUTH = np.where(RNG.random(MAP.shape) < np.where(MAP == 1, 0.1, 0.6), MAP % 3 + 1, MAP)


def labelled(points):
    row, column = ((TOP - points.geometry.y) // 10).astype(int), ((points.geometry.x - LEFT) // 10).astype(int)
    assert np.array_equal(MAP[row, column], points["stratum"])
    return points.assign(label=TRUTH[row, column])


@pytest.fixture
def landcover(tmp_path):
    return write_raster(tmp_path / "map.tif", MAP)


def test_the_intervals_hold_the_truth_and_are_as_narrow_as_asked(landcover):
    found = [
        assess_map(landcover, labelled(design_sample(landcover, seed=seed)), "label")["areas"] for seed in range(12)
    ]
    errors = np.array([areas["overall_accuracy"] for areas in found]) - np.mean(MAP == TRUTH)
    margins = np.array([areas["overall_accuracy_margin"] for areas in found])
    assert margins.max() <= 0.05 and (np.abs(errors) <= margins).sum() >= 10 and abs(errors.mean()) < 0.015
    assert np.mean([areas["classes"][1]["hectares"] for areas in found]) == pytest.approx(
        (TRUTH == 2).sum() / 100, rel=0.12
    )


def test_the_sample_also_scores_a_later_map(landcover, tmp_path):
    later = write_raster(tmp_path / "later.tif", np.ones_like(MAP))
    areas = assess_map(later, labelled(design_sample(landcover, margin=0.03, min_points=400)), "label")["areas"]
    assert areas["overall_accuracy"] == pytest.approx(np.mean(TRUTH == 1), abs=0.03)


def test_from_the_map_to_the_estimate_through_the_commands(landcover, tmp_path):
    out = tmp_path / "points.gpkg"
    command("design", landcover, "--out", out, "--min-points", 100)
    points = gpd.read_file(out, layer="points")
    assert points["label"].isna().all() and points["stratum"].value_counts().min() == 100
    labelled(points).to_file(out, layer="points")
    first = command("assess", landcover, "--parcels", out, "--label", "label").splitlines()[0]
    assert float(first.split()[3].rstrip("%")) == pytest.approx(100 * np.mean(MAP == TRUTH), abs=4)
    assert "you have labelled" in refusal("design", landcover, "--out", out, "--overwrite")


@pytest.mark.parametrize(
    "part", [MAP[:200], MAP * (np.arange(600) < 200)[:, None].astype("uint8")], ids=["cut", "blank"]
)
def test_the_areas_of_a_smaller_map_are_for_the_ground_that_it_covers(landcover, tmp_path, part):
    smaller = write_raster(tmp_path / "part.tif", part)
    found = [assess_map(smaller, labelled(design_sample(landcover, margin=0.02, seed=s)), "label") for s in range(40)]
    hectares, margins = (
        np.array([[row[key] for row in one["areas"]["classes"]] for one in found])
        for key in ("hectares", "hectares_margin")
    )
    truth = np.bincount(TRUTH[:200].ravel())[1:] / 100
    assert np.allclose(hectares.mean(axis=0), truth, rtol=0.1) and (np.abs(hectares - truth) <= margins).mean() > 0.85
    assert "lie off this map" in found[0]["notes"][0]
