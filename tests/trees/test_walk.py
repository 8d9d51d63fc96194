import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.forest import grow_compact_forest, grow_forest
from sits_clean.trees.rowsets import SET_SIZE
from sits_clean.trees.walk import class_probabilities, class_votes, leaves


def slow_leaf(trees, tree, row):
    node = trees.roots[tree]
    while trees.left[node] != node:
        node = trees.left[node] + (row[trees.feature[node]] > trees.threshold[node])
    return node


def slow_votes(trees, x):
    votes = np.zeros((len(x), trees.n_classes))
    for row, tally in zip(x, votes, strict=True):
        for tree in range(trees.n_trees):
            leaf = slow_leaf(trees, tree, row)
            for vote in range(trees.vote_start[leaf], trees.vote_start[leaf + 1]):
                tally[trees.vote_class[vote]] += trees.vote_weight[vote]
    return votes


def blobs(n, n_classes, rng, decimals=4):
    labels = rng.integers(n_classes, size=n)
    x = rng.normal(size=(n, 6)) + np.sin(labels[:, None] * np.arange(1, 7))
    return x.round(decimals).astype(np.float32), labels


@given(
    seed=st.integers(0, 999),
    n_train=st.sampled_from([1, 2, 30, 300]),
    n_rows=st.sampled_from([0, 1, 63, 64, 65, SET_SIZE + 1]),
    n_classes=st.integers(1, 9),
    decimals=st.sampled_from([0, 3]),
)
def test_kernels_equal_a_plain_walk(seed, n_train, n_rows, n_classes, decimals):
    rng = np.random.default_rng(seed)
    trees = grow_forest(*blobs(n_train, n_classes, rng, decimals), n_classes, n_trees=3, seed=seed)
    x, _ = blobs(n_rows, n_classes, rng, 1)
    x[rng.random(x.shape) < 0.02] = rng.choice([np.nan, np.inf, -np.inf])
    np.testing.assert_allclose(class_votes(trees, x), slow_votes(trees, x))
    assert leaves(trees, x).tolist() == [[slow_leaf(trees, t, row) for row in x] for t in range(3)]
    some = rng.permutation(n_rows)[: n_rows // 2]
    assert np.array_equal(leaves(trees, np.asfortranarray(x), some), leaves(trees, x)[:, some])


@pytest.mark.parametrize(
    "forest",
    [RandomForestClassifier(40), RandomForestClassifier(20, min_samples_leaf=5), ExtraTreesClassifier(20)],
)
def test_classes_equal_scikit_learns(forest):
    rng = np.random.default_rng(0)
    forest.set_params(random_state=0).fit(*blobs(4000, 5, rng))
    trees = FlatTrees.from_sklearn(forest)
    # Rows on and just above a threshold are where float32 rounding would show.
    on = np.repeat(trees.threshold[~trees.is_leaf][:2000, None], 6, axis=1)
    x = np.vstack([blobs(40_000, 5, rng)[0], on, np.nextafter(on, np.float32(9))])
    probabilities = class_probabilities(trees, x, n_jobs=2)
    np.testing.assert_allclose(probabilities, forest.predict_proba(x), atol=1e-12)
    assert np.array_equal(probabilities.argmax(axis=1), forest.predict(x))


def test_rows_with_too_few_features_are_refused():
    trees = grow_forest(*blobs(100, 2, np.random.default_rng(0)), 2, n_trees=5)
    with pytest.raises(ValueError, match="shape"):
        class_votes(trees, np.zeros((4, 2)))


def test_weights_move_the_forests_priors():
    rng = np.random.default_rng(0)
    x, labels = rng.random((2000, 3)), np.arange(2000) % 2
    trees = grow_compact_forest(x, labels, np.where(labels, 9.0, 1.0), 2, n_trees=30)
    assert class_probabilities(trees, rng.random((2000, 3)))[:, 1].mean() > 0.75


def test_compact_trees_are_smaller_and_still_map_a_rare_class():
    rng = np.random.default_rng(0)
    x, labels = blobs(12_000, 2, rng)
    x[:12], labels[:12] = rng.normal(0.5, 0.01, (12, 6)), 2
    full, compact = (
        grow_forest(x, labels, 3, n_trees=20),
        grow_compact_forest(x, labels, np.ones(len(x)), 3, n_trees=20),
    )
    assert len(compact.left) < 0.6 * len(full.left)
    fresh, truth = blobs(4000, 2, rng)
    accuracy = [np.mean(class_votes(trees, fresh).argmax(axis=1) == truth) for trees in (full, compact)]
    assert accuracy[1] >= accuracy[0] - 0.005
    assert class_probabilities(compact, np.full((1, 6), 0.5))[0, 2] > 0.8
