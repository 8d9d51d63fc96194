from dataclasses import replace

import numpy as np
import pytest
from farmland import DATES, pixels, write_series
from hypothesis import given, settings
from hypothesis import strategies as st

from sits_clean import BlockRunner, classify, load_model, open_cube, write_map
from sits_clean.mapping import smoothing
from sits_clean.mapping.classification import STEPS
from sits_clean.mapping.smoothing import MARGIN, PLANES, RANKS


def plain_mean(values, link):
    """Along axis 0: the mean weighted by the products of the links in between."""
    out = np.empty_like(values)
    for row in range(len(values)):
        weights = np.array([link[min(row, other) : max(row, other)].prod(axis=0) for other in range(len(values))])
        out[row] = (weights * values).sum(axis=0) / weights.sum(axis=0)
    return out


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([2, 7, 300]))
def test_the_filter_equals_plain_weighted_means(seed, n_classes):
    rng, side = np.random.default_rng(seed), 2 * MARGIN + 16
    mapped = np.flatnonzero(rng.random(side**2) < 0.9)
    votes, planes = np.zeros((len(mapped), n_classes)), np.zeros((PLANES, side**2), np.uint16)
    votes[:, -20:] = rng.random(votes[:, -20:].shape) ** 4
    x, axes = rng.random((len(mapped), 5), np.float32), rng.random((5, 4), np.float32)
    smoothing.summarise(x, votes, axes, mapped, planes)
    np.testing.assert_allclose(planes[RANKS:-1, mapped].T / smoothing.STEPS_PER_DEVIATION, x @ axes, atol=1e-3)
    planes = planes.reshape(PLANES, side, side)
    among_the_best = votes[:, -1] >= np.sort(votes)[:, -min(RANKS, n_classes)]
    expected = np.zeros(side**2)
    expected[mapped] = among_the_best * votes[:, -1] / votes.sum(axis=1)
    expected, (down, across) = expected.reshape(side, side), smoothing.links(planes)
    mean = expected
    for _ in range(smoothing.PASSES):
        mean = plain_mean(plain_mean(mean, down).T, across.T).T
    expected = mean + smoothing.OWN_WEIGHT * (expected - mean)
    winner, share, shares = smoothing.smoothed(planes, n_classes, every_class=True)
    np.testing.assert_allclose(shares[-1], expected[MARGIN:-MARGIN, MARGIN:-MARGIN], atol=0.005)
    assert np.array_equal(winner, shares.argmax(axis=0)) and np.array_equal(share, shares.max(axis=0))


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """Two fields over several tiles, a strip of the third crop one pixel wide, and noise that confuses some pixels."""
    crops = np.zeros((300, 270), int)
    crops[:, 140:], crops[250, :] = 1, 2
    time, rng = np.arange(len(DATES))[:, None, None], np.random.default_rng(0)
    ndvi = 0.2 + 0.6 * np.exp(-((time - 1.5 - 2 * crops) ** 2) / 2) + rng.normal(0, 0.16, (len(DATES), *crops.shape))
    return open_cube(write_series(tmp_path_factory.mktemp("noisy"), ndvi.clip(-0.9, 1))), crops + 1


@pytest.fixture(scope="module")
def model(results):
    """The scene is far noisier than the training data, so the model is told to take any profile."""
    model = load_model(results / "model.npz")
    return replace(model, envelope=replace(model.envelope, radius=1e6))


def test_speckle_goes_and_a_thin_strip_stays(noisy, model):
    cube, truth = noisy
    raw, smooth = (classify(cube, model, smoothing=choice)["landcover"].to_numpy() for choice in ("none", None))
    assert (raw != truth).mean() > 0.004 and (smooth != truth).mean() < (raw != truth).mean() / 3
    assert (smooth[250] == 3).mean() > 0.95


def test_blocks_threads_and_the_place_of_the_tiles_change_nothing(noisy, model, tmp_path):
    cube = noisy[0]
    whole = classify(cube, model).compute()
    write_map(
        cube.chunk(y=70, x=101), model, tmp_path / "map.tif", confidence=True, probabilities=True, runner=BlockRunner(3)
    )
    assert np.array_equal(pixels(tmp_path / "map.tif"), whole["landcover"])
    assert np.array_equal(pixels(tmp_path / "map_confidence.tif"), whole["confidence"])
    assert np.array_equal(pixels(tmp_path / "map_probabilities.tif").argmax(axis=0) + 1, whole["landcover"])
    # Without its first 96 rows, the cube has no edge of a tile at row 256.
    moved = classify(cube[:, 96:], model)["confidence"][100:]
    np.testing.assert_allclose(moved, whole["confidence"][196:], atol=1 / STEPS)
    assert np.abs(moved - whole["confidence"][196:]).mean() < 1e-5
