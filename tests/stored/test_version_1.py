"""Files that release 0.1.1 wrote from a simulated scene. They must open whole in every later release.

The archive holds the scene with its recipe, a results folder in which three parcels were decided and one was
annotated, and a cleaned sample table in two formats. It is never written again.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from farmland import command, pixels, reviewed

import sits_clean


@pytest.fixture
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version_1.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_model_maps_identically(stored):
    imagery = ["scene/ndvi", "--masks", "scene/clouds"]
    command("classify", *imagery, "--model", "reviewed/model.npz", "--out", "map.tif", "--confidence")
    assert np.array_equal(pixels("map.tif"), pixels("reviewed/landcover.tif"))
    assert np.array_equal(pixels("map_confidence.tif"), pixels("reviewed/confidence.tif"), equal_nan=True)


def test_the_model_maps_identically_after_it_is_saved_again(stored):
    sits_clean.save_model(sits_clean.load_model("reviewed/model.npz"), "again.npz")
    model = sits_clean.load_model("again.npz")
    landcover = sits_clean.classify(sits_clean.open_cube("scene/ndvi", masks="scene/clouds"), model)["landcover"]
    assert np.array_equal(landcover, pixels("reviewed/landcover.tif"))
    assert model.legend.to_dict("list") == pd.read_csv("reviewed/legend.csv").to_dict("list")


@pytest.mark.parametrize("name", ["samples.csv", "samples.parquet"])
def test_the_sample_table_opens_whole(stored, name):
    expected, samples = pd.read_csv("samples.csv"), sits_clean.read_samples(name)
    assert list(samples.columns) == list(expected.columns)
    assert np.allclose(samples.filter(like="ndvi_"), expected.filter(like="ndvi_"))
    assert samples["label"].tolist() == expected["label"].tolist()
    assert list(sits_clean.train_model(samples).features) == list(expected.filter(like="ndvi_"))


def test_the_recipe_runs_and_the_review_binds(stored):
    before = reviewed(stored / "reviewed").set_index("parcel_id")
    assert "Decisions applied: 3" in command("run", "scene/recipe.toml", "--out", "reviewed", "--overwrite")
    after = reviewed(stored / "reviewed").set_index("parcel_id").loc[before.index]
    for column in ("decision", "note"):
        assert after[column].dropna().to_dict() == before[column].dropna().to_dict()
    assert after["verdict"].iloc[:3].tolist() == ["removed", "kept", "kept"]
    assert after["label"].iloc[2] == "Silage corn"


def test_a_model_whose_steps_began_before_its_imagery_still_maps_that(stored):
    cube, model = sits_clean.open_cube("scene/ndvi", masks="scene/clouds"), sits_clean.load_model("reviewed/model.npz")
    with pytest.raises(sits_clean.InputError, match="lacks part"):
        sits_clean.classify(cube[2:], model)
    # Release 0.1.1 gave such steps the value of the first image.
    model.envelope.prototypes[:, :2] = model.envelope.prototypes[:, [2]]
    assert sits_clean.classify(cube[2:], model)["landcover"].any()
