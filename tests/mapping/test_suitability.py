"""A saved model needs only the new files, and refuses those that it cannot map."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from farmland import DATES, Scene, command, ndvi_of, pixels, refusal, true_crops, write_raster, write_series

import sits_clean

NEXT_YEAR = DATES + pd.DateOffset(years=1)


def classify(folder, model, *flags):
    return ["classify", folder / "new", "--model", model, "--out", folder / "map.tif", *flags]


def test_a_missing_composite_and_other_dates_need_no_retraining(results, tmp_path):
    write_series(
        tmp_path / "new", np.delete(ndvi_of(true_crops(), 1), 3, 0), NEXT_YEAR.delete(3) + pd.Timedelta(days=6)
    )
    command(*classify(tmp_path, results / "model.npz"))
    assert (pixels(tmp_path / "map.tif") == true_crops() + 1).mean() > 0.99


@pytest.mark.parametrize("kept", [[0, 1, 2, 3], [0, 1, 6, 7], [3, 4, 5, 6, 7]])
def test_part_of_a_season_is_refused(results, tmp_path, kept):
    write_series(tmp_path / "new", ndvi_of(true_crops(), 1)[kept], NEXT_YEAR[kept])
    assert "lacks part of the model's season" in refusal(*classify(tmp_path, results / "model.npz"))


@pytest.mark.parametrize("change", [lambda ndvi: (ndvi + 1) / 2, lambda ndvi: ndvi / 3, lambda ndvi: 1 - ndvi])
def test_imagery_unlike_the_training_data_is_refused(results, tmp_path, change):
    write_series(tmp_path / "new", change(ndvi_of(true_crops(), 1)), NEXT_YEAR)
    assert "unlike the model's training data" in refusal(*classify(tmp_path, results / "model.npz"))
    assert not (tmp_path / "map.tif").exists()


def test_crops_in_a_corner_of_a_desert_are_mapped(results, tmp_path):
    ndvi = ndvi_of(true_crops(), 1)
    ndvi[:, 12:] = np.random.default_rng(0).normal(0.05, 0.01, ndvi[:, 12:].shape)
    write_series(tmp_path / "new", ndvi, NEXT_YEAR)
    command(*classify(tmp_path, results / "model.npz"))
    assert np.array_equal(pixels(tmp_path / "map.tif")[:12], true_crops()[:12] + 1)


def test_the_model_remembers_bands_step_and_masking(scene, tmp_path):
    for folder, dates in (("old", DATES), ("new", NEXT_YEAR)):
        ndvi = ndvi_of(true_crops())
        write_series(tmp_path / folder, ndvi, dates)
        for day, image in zip(dates, ndvi, strict=True):
            write_raster(tmp_path / folder / f"swir1_{day:%Y%m%d}.tif", (1 - image).astype("float32"))
            mask = np.where(np.arange(48)[:, None] // 6 == day.month - 3, 7, 5) * np.ones((48, 48))
            write_raster(tmp_path / f"{folder}_masks/{day:%Y%m%d}.tif", mask.astype("uint8"))
    flags = ["--masks", tmp_path / "old_masks", "--mask-rule", "drop 7", "--extra-bands", "swir1", "--step", 10]
    command(
        "run",
        tmp_path / "old",
        *flags,
        "--parcels",
        scene.parcels,
        "--label",
        "crop",
        "--no-accuracy",
        "--out",
        tmp_path / "run",
    )
    model = tmp_path / "run/model.npz"
    assert "--masks" in refusal(*classify(tmp_path, model))
    command(*classify(tmp_path, model, "--masks", tmp_path / "new_masks"))
    assert np.array_equal(pixels(tmp_path / "map.tif"), pixels(tmp_path / "run/landcover.tif"))


def test_gdal_finds_the_class_names(results, tmp_path):
    rasterio.shutil.copy(results / "landcover.tif", tmp_path / "map.vrt", driver="VRT")
    described = (tmp_path / "map.vrt").read_text()
    assert "<Category>maize</Category>" in described and "<F>soy</F>" in described


def test_a_pixel_that_lacks_most_of_the_season_is_not_mapped(scene, results, tmp_path):
    ndvi = ndvi_of(true_crops(), 1)
    ndvi[3:, :, 24:] = np.nan
    write_series(tmp_path / "new", ndvi, NEXT_YEAR)
    command(*classify(tmp_path, results / "model.npz"))
    assert np.array_equal(pixels(tmp_path / "map.tif"), (true_crops() + 1) * (np.arange(48) < 24))
    with pytest.raises(sits_clean.InputError, match="lacks part of the model's season"):
        sits_clean.classify(
            scene.cube.where(scene.cube["time"] < DATES[3]), sits_clean.load_model(results / "model.npz")
        )


def test_gaps_that_the_training_data_had_are_mapped_across(tmp_path):
    ndvi = ndvi_of(true_crops())
    ndvi[3:, :, 24:] = np.nan
    Scene.write(tmp_path, ndvi=ndvi).run(tmp_path / "out", "--no-accuracy", "--no-report")
    assert (pixels(tmp_path / "out/landcover.tif") == true_crops() + 1).mean() > 0.9
