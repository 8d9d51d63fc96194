"""The binned grower against an exhaustive search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sits_clean.trees.binning import bin_features
from sits_clean.trees.cuts import best_of_some
from sits_clean.trees.forest import _count_below
from sits_clean.trees.grower import grow_tree
from sits_clean.trees.walk import class_votes


def purity(goes_left, labels, weights):
    sides = [np.bincount(labels[side], weights[side]) for side in (goes_left, ~goes_left)]
    return sum((side**2).sum() / side.sum() for side in sides)


@pytest.mark.parametrize(("quick", "most"), [(False, 60), (True, 16)])
@given(st.integers(0, 59), st.integers(1, 4), st.integers(1, 4), st.integers(2, 8), st.integers(0, 999))
def test_every_node_takes_the_best_cut_or_is_a_leaf_with_its_class_shares(
    quick, most, n, features, classes, min_split, seed
):
    n = 1 + n % most
    rng = np.random.default_rng(seed)
    x = rng.integers(0, rng.integers(1, 30), (n + 5, features)).astype(np.float32)
    labels, weights, rows = rng.integers(0, classes, n + 5), rng.integers(1, 9, n + 5), rng.permutation(n + 5)[:n]
    options = {"max_features": features, "min_split": min_split, "quick": quick}
    tree = grow_tree(bin_features(x), rows, labels[rows], weights[rows], classes, rng, **options)
    waiting = [(0, rows)]
    while waiting:
        node, own = waiting.pop()
        cuts = [column <= value for column in x[own].T for value in np.unique(column)[:-1]]
        assert tree.is_leaf[node] == (not cuts or len(set(labels[own])) == 1 or len(own) < min_split)
        if tree.is_leaf[node]:
            shares = np.bincount(labels[own], weights[own], classes) / weights[own].sum()
            assert class_votes(tree, x[own[:1]])[0] == pytest.approx(shares, abs=1e-4)
        else:
            left = x[own, tree.feature[node]] <= tree.threshold[node]
            best = max(purity(cut, labels[own], weights[own]) for cut in cuts)
            assert purity(left, labels[own], weights[own]) == pytest.approx(best)
            waiting += [(tree.left[node], own[left]), (tree.left[node] + 1, own[~left])]


@given(st.integers(1, 300), st.integers(1, 5), st.integers(1, 256), st.integers(0, 999))
def test_the_quick_search_takes_the_best_of_its_candidates(n, classes, values, seed):
    rng = np.random.default_rng(seed)
    column, rows = rng.integers(0, values, n).astype(np.uint8), rng.permutation(n).astype(np.uint32)
    labels, weights = np.sort(rng.integers(0, classes, n)), rng.integers(1, 500, n).astype(np.float32)
    ends, candidates = np.searchsorted(labels, np.arange(labels.max() + 2)).astype(np.uint32), rng.choice(rows, 16)
    found = best_of_some(column, rows, weights, ends, np.bincount(labels, weights), candidates, np.empty(16, "f4"))
    cuts = {cut: purity(column[rows] <= cut, labels, weights) for cut in column[candidates] if cut < column.max()}
    assert found[0] == pytest.approx(max(cuts.values(), default=-1), rel=1e-5)
    assert found[0] == pytest.approx(cuts.get(found[1], -1), rel=1e-5)


def test_a_quick_tree_fits_every_row_of_large_and_rare_classes():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 200, (20_000, 2)).astype(np.float32)
    labels = np.where((x < 3).all(axis=1), 2, x[:, 0] > x[:, 1])
    assert 0 < (labels == 2).sum() < 10
    tree = grow_tree(bin_features(x), np.arange(len(x)), labels, 1, 3, rng, quick=True)
    assert np.array_equal(class_votes(tree, x).argmax(axis=1), labels)


@given(st.lists(st.integers(0, 9)), st.lists(st.integers(0, 9), min_size=1))
def test_draws_fall_between_their_limits(points, limits):
    points, limits = np.sort(points).astype(float), np.sort(limits).astype(float)
    expected = [((low <= points) & (points < high)).sum() for low, high in zip([-1, *limits], limits, strict=False)]
    assert _count_below(points, limits).tolist() == expected


@pytest.mark.parametrize(("rows", "most"), [(1, 256), (50, 256), (3000, 256), (3000, 64), (3000, 50)])
def test_bins_and_edges_agree_even_between_neighbouring_floats(rows, most, monkeypatch):
    monkeypatch.setattr("sits_clean.trees.binning.VALUES_AT_A_TIME", 1000)
    rng = np.random.default_rng(0)
    close = 1 + np.finfo(np.float32).eps * rng.integers(0, 9, rows)
    x = np.column_stack([rng.normal(size=rows), close, np.zeros(rows)]).astype(np.float32)
    binned = bin_features(x, most, n_jobs=2)
    assert np.array_equal(x.T[:, :, None] <= binned.edges[:, None], binned.bins[:, :, None] <= np.arange(256))
    assert len(set(binned.bins[1])) == len(set(x[:, 1]))
    assert np.bincount(binned.bins[0]).max() <= 2 + rows / most


def test_features_are_drawn_at_random_and_constant_ones_do_not_count():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.zeros((40, 5)), rng.normal(size=(40, 3))])
    labels, rows = rng.integers(0, 2, 40), np.arange(40)
    trees = [grow_tree(bin_features(x), rows, labels, np.ones(40), 2, rng, max_features=1) for _ in range(30)]
    assert {tree.feature[0] for tree in trees} == {5, 6, 7}
    assert all(np.array_equal(class_votes(tree, x).argmax(axis=1), labels) for tree in trees)
