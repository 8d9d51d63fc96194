import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.neighbors import LocalOutlierFactor

from sits_clean.cleaning.pelletier import neighbours
from sits_clean.cleaning.pelletier.detectors import detect, kth_distance, local_outlier_factor
from sits_clean.cleaning.pelletier.neighbours import find_neighbours
from sits_clean.errors import InputError
from sits_clean.settings.choices import DETECTORS


def fields():
    """Three distinct classes of 20 tight parcels, of which the first of each class is mislabelled."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 8)
    truth = groups // 20
    x = 6 * truth[:, None] + rng.normal(size=(60, 5))[groups] + rng.normal(0, 0.2, (480, 5))
    return x.astype("f4"), np.where(groups % 20 == 0, (truth + 1) % 3, truth), groups, truth


def slow_distances(x, groups):
    return np.where(groups[:, None] == groups, np.inf, cdist(x, x))


@given(st.lists(st.sampled_from([1, 2, 9, 140]), min_size=1, max_size=5), st.integers(1, 12))
def test_neighbours_equal_brute_force(sizes, k):
    rng = np.random.default_rng(k)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = rng.normal(5000, 1, (len(groups), 3)).astype("f4")
    found, distances = find_neighbours(x, groups, k, 0, 1), slow_distances(x, groups)
    expected = np.sort(distances)[:, :k]
    np.testing.assert_allclose(np.nan_to_num(found.distance, nan=np.inf, posinf=np.inf), expected, 1e-5)
    reached = np.where(found.index < 0, np.inf, np.take_along_axis(distances, found.index, 1))
    np.testing.assert_allclose(reached, expected)


def test_a_subset_of_candidates_still_finds_wrong_parcels(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_CANDIDATES", 200)
    x, labels, groups, truth = fields()
    np.testing.assert_array_equal(detect("enn", x, labels, groups, n_neighbors=15).keep, labels == truth)


def test_knn_and_lof_equal_scikit_learn_without_parcels():
    x = np.random.default_rng(0).normal(size=(200, 4))
    near, model = find_neighbours(x, np.arange(200), 30, 0, 1), LocalOutlierFactor(7).fit(x)
    np.testing.assert_allclose(local_outlier_factor(near, 7), -model.negative_outlier_factor_, 1e-5)
    np.testing.assert_allclose(kth_distance(near, 7), model.kneighbors()[0][:, -1], 1e-5)


@pytest.mark.parametrize(("method", "sizes"), [("enn", [4]), ("allknn", [1, 2, 3, 4])])
def test_editing_equals_the_plain_rule(method, sizes):
    rng = np.random.default_rng(0)
    x, labels, groups = rng.normal(size=(150, 3)), rng.integers(0, 3, 150), rng.integers(0, 30, 150)
    expected = [
        all((votes := np.bincount(near[:k], minlength=3))[label] == votes.max() for k in sizes)
        for label, near in zip(labels, labels[np.argsort(slow_distances(x, groups))], strict=True)
    ]
    assert detect(method, x, labels, groups, n_neighbors=4).keep.tolist() == expected


@pytest.mark.parametrize("method", DETECTORS)
def test_wrong_parcels_cannot_vouch_for_themselves(method):
    x, labels, groups, truth = fields()
    wrong = labels != truth
    found = detect(method, x, labels, groups)
    assert not found.keep[wrong].any()
    assert found.keep[~wrong].mean() > 0.85
    np.testing.assert_array_equal(found.suggested, truth)
    assert (~detect(method, x, labels, groups, remove=0.025).keep).sum() == 12


@settings(max_examples=15)
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["knn", "lof", "enn", "allknn"])
@given(st.integers(1, 30), st.integers(0, 99), st.booleans())
def test_no_class_disappears(method, n, seed, greedy):
    rng = np.random.default_rng(seed)
    x, labels, groups = rng.integers(0, 3, (n, 2)).astype("f4"), rng.integers(0, 4, n), rng.integers(0, n, n)
    found = detect(method, x, labels, groups, remove=n - 1 if greedy else None)
    assert set(labels[found.keep]) == set(labels)
    assert np.isfinite(found.score).all()


@pytest.mark.parametrize("method", ["knn", "lof", "enn", "allknn"])
def test_a_class_of_one_parcel_is_kept(method):
    x, labels, groups, _ = fields()
    labels[groups == 5] = 3
    assert detect(method, x, labels, groups).keep[groups == 5].all()


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="allknn"):
        detect("svm", *fields()[:3])
    with pytest.raises(InputError, match="0 neighbours"):
        detect("knn", *fields()[:3], n_neighbors=0)
