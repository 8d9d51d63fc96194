from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from farmland import DATES, Scene, box, ndvi_of, parcel_table, pixels, true_crops, write_raster, write_series
from hypothesis import given
from hypothesis import strategies as st

from sits_clean import (
    BlockRunner,
    InputError,
    classify,
    extract_samples,
    load_model,
    open_cube,
    read_parcels,
    train_model,
    write_map,
)
from sits_clean.features import alignment
from sits_clean.features.legend import make_legend
from sits_clean.mapping import majority
from sits_clean.model.envelope import Envelope


@pytest.fixture(scope="module")
def model(results):
    return load_model(results / "model.npz")


def agreement(cube, model):
    return (classify(cube, model)["landcover"].to_numpy() == true_crops() + 1).mean()


@pytest.mark.parametrize("batch", [1000, 10**6])
def test_blocks_equal_one_plain_prediction(scene, model, tmp_path, monkeypatch, batch):
    monkeypatch.setattr("sits_clean.mapping.classification.VALUES_PER_BATCH", batch)
    model, rows = model.smoothed("none"), pd.DataFrame(scene.cube.to_numpy().reshape(8, -1).T, columns=model.features)
    expected = model.predict_proba(rows).to_numpy().T.reshape(3, 48, 48)
    cube = scene.cube.chunk(y=17, x=35)
    write_map(cube, model, tmp_path / "map.tif", confidence=True, probabilities=True, runner=BlockRunner(3))
    assert np.array_equal(pixels(tmp_path / "map.tif"), expected.argmax(axis=0) + 1)
    np.testing.assert_allclose(pixels(tmp_path / "map_probabilities.tif"), expected, rtol=1e-6)
    np.testing.assert_allclose(pixels(tmp_path / "map_confidence.tif"), expected.max(axis=0), rtol=1e-6)
    assert np.array_equal(classify(cube, model)["landcover"], pixels(tmp_path / "map.tif"))


def test_lakes_and_towns_get_confidence_0_and_clouds_no_class(model, tmp_path):
    ndvi = ndvi_of(true_crops(), seed=5)
    ndvi[:, :6], ndvi[:, 6:12], ndvi[2:, 12:18] = -0.1, 0.12, np.nan
    counts = write_map(Scene.write(tmp_path, ndvi=ndvi).cube, model, tmp_path / "map.tif", confidence=True)
    confidence, landcover = pixels(tmp_path / "map_confidence.tif"), pixels(tmp_path / "map.tif")
    assert (confidence[:12] == 0).all() and (confidence[18:] > 0).mean() > 0.99
    assert (landcover[12:18] == 0).all() and np.isnan(confidence[12:18]).all()
    assert counts["unlike_training_share"] == pytest.approx(12 / 42, abs=0.01)


@given(st.integers(0, 1000), st.floats(0.1, 2))
def test_the_envelope_equals_plain_distances(seed, radius):
    x, prototypes, scale = np.split(np.random.default_rng(seed).random((60, 5), np.float32), [50, 59])
    nearest = np.linalg.norm((x[:, None] - prototypes) * scale, axis=2).min(axis=1)
    assert np.array_equal(Envelope(prototypes, scale[0], radius).covers(x), nearest <= radius)


def test_map_within(scene, model, tmp_path):
    write_map(scene.cube.chunk(y=12), model, tmp_path / "map.tif", map_within=parcel_table([box(3, 5, 10, 4)], [0]))
    assert np.argwhere(pixels(tmp_path / "map.tif"))[[0, -1]].tolist() == [[5, 3], [8, 12]]


@given(st.integers(0, 1000), st.sampled_from([3, 5]), st.integers(1, 9))
def test_the_majority_filter_has_no_seams(tmp_path_factory, seed, size, rows):
    codes = np.random.default_rng(seed).integers(4, size=(9, 7)).astype("uint8")
    expected, reach = codes.copy(), size // 2
    for row, column in np.argwhere(codes):
        around = codes[max(0, row - reach) : row + reach + 1, max(0, column - reach) : column + reach + 1]
        counts = Counter(around[around > 0].tolist())
        expected[row, column] = max(counts, key=lambda code: (counts[code], code == codes[row, column], -code))
    with (
        pytest.MonkeyPatch.context() as patch,
        rasterio.open(write_raster(tmp_path_factory.mktemp("m") / "m.tif", codes)) as raster,
    ):
        patch.setattr("sits_clean.imagery.grid.STRIP_ROWS", rows)
        assert np.array_equal(np.vstack([strip for _, strip in majority.majority_strips(raster, size)]), expected)


def test_a_model_applies_to_another_year_with_spare_and_empty_dates(model, tmp_path):
    ndvi = ndvi_of(true_crops(), seed=1)
    ndvi[0] = np.nan
    write_series(tmp_path, ndvi, DATES + pd.DateOffset(years=3, days=2))
    write_series(tmp_path, ndvi[3:4], pd.DatetimeIndex(["2024-12-24"]))
    assert agreement(open_cube(tmp_path), model) > 0.99


@given(st.dates(date(1990, 1, 1), date(2040, 1, 1)), st.integers(-9, 9))
def test_a_season_moves_by_calendar_years(day, years):
    moved = alignment.years_later(np.array([day], "datetime64[D]"), years)
    assert moved[0] == pd.Timestamp(day) + pd.DateOffset(years=years)


def test_a_model_finds_its_bands_and_dates_among_others(scene):
    def banded(**bands):
        return xr.concat(list(bands.values()), pd.Index(list(bands), name="band"))

    cube = banded(ndvi=scene.cube, swir=1 - scene.cube).isel(time=slice(1, None))
    model = train_model(extract_samples(cube, read_parcels(scene.parcels, "truth", cube)))
    wider = banded(ndvi=scene.cube, blue=0 * scene.cube, swir=1 - scene.cube)
    assert classify(wider, model).equals(classify(cube, model))


def test_a_colour_changed_in_the_legend_reaches_the_map(scene, results, tmp_path):
    model = load_model(results / "model.npz")
    model.legend.loc[0, "color"] = "#010203"
    write_map(scene.cube, model, tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as raster:
        assert raster.colormap(1)[1] == (1, 2, 3, 255)


def test_undated_stacks_line_up_by_band_whichever_is_empty(scene, tmp_path):
    def without(band):
        ndvi = ndvi_of(true_crops(), seed=band).astype("float32")
        ndvi[band] = np.nan
        return open_cube(write_raster(tmp_path / f"stack_{'abcdefgh'[band]}.tif", ndvi))

    model = train_model(extract_samples(without(6), read_parcels(scene.parcels, "truth", scene.cube)))
    assert agreement(without(0), model) > 0.99


def test_regular_steps_line_up_other_dates(scene, tmp_path):
    cube = open_cube(scene.rasters, step=20, start="2021-03-01", end="2021-08-20")
    model = train_model(extract_samples(cube, read_parcels(scene.parcels, "truth", cube)))
    write_series(tmp_path, ndvi_of(true_crops(), seed=1), DATES + pd.DateOffset(years=1, days=-9))
    assert agreement(open_cube(tmp_path, step=20, start="2022-03-01", end="2022-08-20"), model) > 0.99


def test_a_cube_that_does_not_fit_says_why(scene, model, tmp_path):
    cube = scene.cube
    with pytest.raises(InputError, match=r"lacks part of the model's season.*2021-07-29, 2021-08-23"):
        classify(cube[:5], model)
    with pytest.raises(InputError, match="several years"):
        years = [cube.assign_coords(time=DATES + pd.DateOffset(years=years)) for years in (1, 2)]
        classify(xr.concat(years, "time"), model)
    with pytest.raises(InputError, match="trained on 8 dates, but the imagery has 5"):
        classify(open_cube(write_raster(tmp_path / "stack.tif", cube.to_numpy()[:5])), model)


def test_a_table_of_stored_integers_makes_a_model_for_the_cube(scene):
    values = scene.cube.to_numpy().reshape(8, -1).T
    table = pd.DataFrame(values).add_prefix("value_").assign(label=true_crops().ravel() + 1)
    assert agreement(scene.cube, train_model(table.apply(lambda c: c * (1 if c.name == "label" else 10_000)))) == 1
    saturated = table.apply(lambda column: column * (1 if column.name == "label" else 1000))
    saturated.iloc[0, 0] = 20_000
    assert agreement(scene.cube, train_model(saturated)) == 1
    with pytest.raises(InputError, match="unknown scale"):
        classify(scene.cube, train_model(table * 5))


def test_a_cube_from_rioxarray_goes_into_every_stage(scene, results):
    rioxarray = pytest.importorskip("rioxarray")
    images = [rioxarray.open_rasterio(path).squeeze("band", drop=True) for path in sorted(scene.rasters.glob("*.tif"))]
    cube = xr.concat(images, pd.Index(DATES, name="time")).sortby("y")
    assert agreement(cube, train_model(extract_samples(cube, read_parcels(scene.parcels, "truth", cube)))) == 1


def test_colours_are_distinct_and_stable():
    assert len({entry.color for entry in make_legend({f"class {code}": code for code in range(1, 601)})}) == 600
    few, more = (
        {label: code for code, label in enumerate(labels, 1)}
        for labels in (["oats", "water"], ["hops", "oats", "water"])
    )
    assert [entry.color for entry in make_legend(few)] == [entry.color for entry in make_legend(more)][1:]
