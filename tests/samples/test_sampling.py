import numpy as np
import pandas as pd
import pytest
import shapely
from farmland import LEFT, SIZE, TOP, Scene, box, ndvi_of, parcel_table, true_crops
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window

from sits_clean import BlockRunner, extract_samples, open_cube, rasterize_parcels, read_parcels
from sits_clean.imagery.grid import grid_of
from sits_clean.parcels.footprints import Footprints
from sits_clean.samples.sampling import PRIORITY_BITS, _lowest
from sits_clean.samples.table import table_info


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
def test_contested_pixels_are_nobodys_in_any_order(scene, order):
    shapes = np.array([box(0, 0, 4, 3), box(3, 1, 3, 3), box(0.6, 0, 1, 1)])[order]
    parcels = read_parcels(parcel_table(shapes, np.array([7, 8, 7])[order]), "crop", scene.cube)
    rasters = rasterize_parcels(scene.cube.chunk(y=3, x=5), parcels)
    owners = rasters["parcel"].to_numpy()[:4, :6]
    assert rasters["code"].to_numpy()[1, :8].tolist() == [7, 7, 7, 0, 8, 8, 0, 0]
    assert np.array([*order, 9])[owners].tolist() == [
        [0, 2, 0, 0, 9, 9],
        [0, 0, 0, 9, 1, 1],
        [0, 0, 0, 9, 1, 1],
        [9, 9, 9, 1, 1, 1],
    ]


@given(st.integers(0, 10_000), st.integers(0, 20), st.integers(0, 20))
def test_a_pixel_belongs_to_the_shape_that_holds_its_centre(scene, seed, left, top):
    rng = np.random.default_rng(seed)
    shape = shapely.convex_hull(shapely.multipoints(rng.uniform(-100, 500, (5, 2)) * (1, -1) + (LEFT, TOP)))
    shape = shapely.segmentize(shape, 0.3 if seed % 2 else 1000)
    window = Window(left, top, 25, 25)
    row, column = np.mgrid[top : top + 25, left : left + 25] + 0.5
    expected = shapely.contains_xy(shape, LEFT + 10 * column, TOP - 10 * row)
    near = Footprints(grid_of(scene.cube), np.array([shape])).in_block(window)
    assert np.array_equal(near.owners(window) == 0 if near else np.zeros_like(expected), expected)


def test_limits_spread_over_parcels_and_weights_restore_the_priors(scene):
    shapes = [
        box(0, 0, 40, 20),
        box(0, 20, 2, 1),
        box(2, 20, 10, 10),
        *(box(at, 40, 1, 2) for at in range(40)),
    ]
    parcels = read_parcels(parcel_table(shapes, ["a"] * 3 + ["b"] * 40), "crop", scene.cube)
    samples = extract_samples(scene.cube, parcels, samples_per_class=30)
    a, b = (samples[samples["label"] == label] for label in "ab")
    assert sorted(a["parcel_id"].value_counts()) == [2, 14, 14]
    assert len(b) == b["parcel_id"].nunique() == 30
    assert samples.groupby("label")["weight"].sum().tolist() == pytest.approx([902, 80])


def test_samples_hold_their_pixels_values(scene):
    samples = extract_samples(scene.cube, read_parcels(scene.parcels, "crop", scene.cube), samples_per_class=20)
    row, column = ((TOP - samples["y"]) // 10).astype(int), ((samples["x"] - LEFT) // 10).astype(int)
    np.testing.assert_allclose(samples.filter(like="ndvi_"), ndvi_of(true_crops())[:, row, column].T, atol=6e-5)


def test_samples_depend_on_the_seed_alone(scene, monkeypatch):
    monkeypatch.setattr("sits_clean.samples.sampling.SPARE_CANDIDATES", 5)
    parcels = read_parcels(scene.parcels, "crop", scene.cube)

    def draw(seed, block_pixels, jobs):
        cube = open_cube(scene.rasters, block_pixels=block_pixels)
        return extract_samples(cube, parcels, samples_per_class=70, seed=seed, runner=BlockRunner(jobs))

    pd.testing.assert_frame_equal(draw(0, None, 1), draw(0, 100, 3))
    assert not draw(0, None, 1).equals(draw(1, None, 1))


def test_only_blocks_with_parcels_are_read(scene):
    parcels = read_parcels(parcel_table([box(0, 0, 2, 2), box(2, 0, 2, 2)], ["a", "b"]), "crop", scene.cube)
    totals = []
    cube = scene.cube.chunk(y=12, x=12)
    extract_samples(cube, parcels, runner=BlockRunner(progress=lambda stage, done, total: totals.append(total)))
    assert set(totals) == {1}


def test_every_unused_parcel_has_its_reason(tmp_path):
    ndvi = ndvi_of(true_crops())
    ndvi[2:, 30:, 30:] = np.nan
    cases = [
        (box(0, 0, 4, 4), "a", ""),
        (box(4, 0, 8, 8), "b", ""),
        (box(5, 1, 2, 2), "a", "overlaps a parcel with another label"),
        (box(20, 0.6, 3, 0.3), "a", "holds no pixel centre of the imagery"),
        (box(32, 32, 4, 4), "a", "too few clear observations"),
        (box(SIZE + 5, 0, 4, 4), "a", "outside the imagery"),
        (box(0, 0, 4, 4), " ", "no label"),
        (shapely.Polygon(), "a", "no shape"),
        (None, "a", "no shape"),
        (box(0, 10, 4, 4).exterior, "a", ""),
        (box(0, 20, 2, 2), "b", ""),
        (box(0, 20, 2.2, 2), "b", "covered by another parcel with the same label"),
    ]
    shapes, labels, reasons = zip(*cases, strict=True)
    cube = Scene.write(tmp_path, ndvi=ndvi).cube
    parcels = read_parcels(parcel_table(shapes, labels), "crop", cube)
    assert parcels["parcel_id"].map(table_info(extract_samples(cube, parcels)).unsampled).fillna(
        parcels["reason"]
    ).tolist() == list(reasons)
    assert (
        "over its class's sample limit"
        in table_info(extract_samples(cube, parcels, samples_per_class=1)).unsampled.values()
    )


def test_regular_steps_know_which_values_were_observed(scene):
    cube = open_cube(scene.rasters, step=10)
    samples = extract_samples(cube, read_parcels(scene.parcels, "crop", cube), samples_per_class=5)
    # The images are 25 days apart, and each counts for the step nearest to it.
    assert set(samples["observed"]) == {"oxoxxoxoxxoxoxxoxo"}
    expected = cube.to_numpy().reshape(18, -1).T[samples["sample_id"] - 1]
    assert np.array_equal(samples.filter(like="ndvi_"), expected)


@given(st.integers(0, 999), st.integers(0, 2000), st.sampled_from([0, 0.9]))
def test_each_parcel_gives_its_lowest_priorities_however_high_they_are(seed, pixels, least):
    rng = np.random.default_rng(seed)
    parcel, caps = rng.geometric(0.4, pixels).clip(max=8), rng.integers(1, 12, 10)
    priority = (rng.uniform(least, 1, pixels) * 2**PRIORITY_BITS).astype(np.int64)
    expected = pd.Series(priority).groupby(parcel).rank() <= caps[parcel]
    assert np.array_equal(_lowest(parcel, priority, np.bincount(parcel, minlength=10), caps), np.flatnonzero(expected))
