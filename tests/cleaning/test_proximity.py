import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from sits_clean.cleaning.pelletier import pair_sums
from sits_clean.cleaning.pelletier.proximity import PROXIMITIES, outlier_scores, proximity_scores
from sits_clean.cleaning.pelletier.ranking import scale_by_class
from sits_clean.errors import InputError
from sits_clean.trees.flat import FlatTrees


def slow_proximities(forest, x, proximity):
    """The whole matrix, from the paths that scikit-learn reports."""
    total = np.zeros((len(x), len(x)))
    for tree in forest.estimators_:
        path = tree.decision_path(x.astype(np.float32)).toarray()
        depth = path.sum(axis=1) - 1
        up = depth[:, None] - (path @ path.T - 1)  # edges from the row's leaf to the common ancestor
        if proximity == "binary":
            total += up + up.T == 0
        elif proximity == "nb-edges":
            total += 1 - (up + up.T) / np.maximum(depth[:, None] + depth, 1)
        else:
            total += 1 - np.maximum(up, up.T) / np.maximum(np.maximum(depth[:, None], depth), 1)
    return total / len(forest.estimators_)


def slow_scores(forest, x, y, groups, proximity):
    partners = (y[:, None] == y) & (groups[:, None] != groups)
    sums = (slow_proximities(forest, x, proximity) ** 2 * partners).sum(axis=1)
    raw = partners.sum(axis=1) / np.maximum(sums, 1e-12)
    scores = np.zeros(len(x))
    for label in set(y[raw > 0]):
        deviation = raw[y == label] - np.median(raw[y == label])
        deviation[abs(deviation) < 1e-12 * np.median(raw[y == label])] = 0
        scores[y == label] = deviation / (np.median(abs(deviation)) or np.mean(abs(deviation)) or 1)
    return scores


def blobs(n, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, n)
    return rng.normal(y[:, None], 1, (n, 4)), y, rng.integers(0, max(1, n // 12), n)


def test_published_five_sample_example():
    matrix = np.array(
        [
            [1.0, 0.8, 0.6, 0.1, 0.0],
            [0.8, 1.0, 0.5, 0.2, 0.0],
            [0.6, 0.5, 1.0, 0.3, 0.1],
            [0.1, 0.2, 0.3, 1.0, 0.0],
            [0.0, 0.0, 0.1, 0.0, 1.0],
        ]
    )
    # Ten trees whose shared leaves give that matrix: each string names the leaf of the five samples.
    trees = ["00001", "00012", "00012", "00012", "00012", "00112", "00112", "00121", "01012", "01234"]
    leaf = np.array([[int(digit) for digit in tree] for tree in trees])
    np.testing.assert_allclose((leaf[:, :, None] == leaf[:, None]).mean(axis=0), matrix)
    # Tree t is a chain that sends feature value v to its v-th leaf.
    left, threshold = np.array([1, 1, 3, 3, 5, 5, 7, 7, 8]), np.arange(9) / 2
    chains = [FlatTrees.from_nodes(left, np.full(9, t), threshold, np.ones((9, 1))) for t in range(10)]
    scores = outlier_scores(FlatTrees.join(chains), leaf.T, ["crop"] * 5)
    np.testing.assert_allclose(scores, [-1, -0.7964158, 0, 13.7071429, 235.6666667], atol=1e-7)


@pytest.mark.parametrize("proximity", PROXIMITIES)
@given(n=st.integers(1, 70), seed=st.integers(0, 99), depth=st.sampled_from([1, 3, None]))
def test_scores_equal_brute_force(proximity, n, seed, depth):
    x, y, groups = blobs(n, seed)
    forest = RandomForestClassifier(3, max_depth=depth, random_state=seed).fit(x, y)
    expected = slow_scores(forest, x, y, groups, proximity)
    np.testing.assert_allclose(outlier_scores(forest, x, y, groups, proximity), expected, 1e-7, 1e-7)


@pytest.mark.parametrize("proximity", PROXIMITIES)
def test_tasks_threads_and_flat_trees_change_nothing(proximity, monkeypatch):
    monkeypatch.setattr(pair_sums, "PAIRS_PER_TASK", 1000)
    x, y, groups = blobs(240)
    forest = ExtraTreesClassifier(25, random_state=0).fit(x, y)
    scores = outlier_scores(forest, x, y, groups, proximity, n_jobs=1)
    np.testing.assert_allclose(scores, slow_scores(forest, x, y, groups, proximity), 1e-7, 1e-7)
    flat = outlier_scores(FlatTrees.from_sklearn(forest), x, y, groups, proximity, n_jobs=3)
    np.testing.assert_array_equal(flat, scores)


@pytest.mark.parametrize("proximity", PROXIMITIES)
def test_very_deep_trees(proximity):
    x, y = np.arange(150.0)[:, None], np.arange(150) % 2
    forest = RandomForestClassifier(1, bootstrap=False).fit(x, y)
    forest.estimators_ += RandomForestClassifier(2, max_depth=2, random_state=0).fit(x, y).estimators_
    assert forest.estimators_[0].get_depth() > 100
    expected = slow_scores(forest, x, y, np.arange(150), proximity)
    np.testing.assert_allclose(outlier_scores(forest, x, y, proximity=proximity), expected, 1e-7, 1e-7)


def test_frames_text_labels_and_gaps():
    x, y, groups = blobs(150)
    x[::7, 1] = np.nan
    frame = pd.DataFrame(x, columns=list("abcd"), index=np.arange(150)[::-1])
    names = pd.Series(np.array(["maïs", "blé", "orge"])[y], index=frame.index)
    forest = RandomForestClassifier(10, random_state=0).fit(frame, names)
    scores = outlier_scores(forest, frame, names, [f"p{group}" for group in groups], "nb-edges")
    np.testing.assert_allclose(scores, slow_scores(forest, x, y, groups, "nb-edges"), 1e-7, 1e-7)


def test_a_row_without_a_group_is_its_own_parcel():
    x, y, _ = blobs(60)
    forest = RandomForestClassifier(5, random_state=0).fit(x, y)
    np.testing.assert_array_equal(outlier_scores(forest, x, y, [None] * 60), outlier_scores(forest, x, y))


def test_sampled_partners_rank_like_all_partners():
    x, y, groups = blobs(3000)
    forest = RandomForestClassifier(10, random_state=0).fit(x, y)
    exact = outlier_scores(forest, x, y, groups, "max-ancestor")
    sampled = proximity_scores(forest, x, y, groups, "max-ancestor", exact_rows=100)
    assert 0.97 < pd.Series(exact).corr(pd.Series(sampled), method="spearman") < 1


def test_scaling_survives_ties():
    raw, labels = np.array([2, 2, 2, 10, 5, 5, np.nan]), np.array([0, 0, 0, 0, 1, 1, 2])
    np.testing.assert_array_equal(scale_by_class(raw, labels), [0, 0, 0, 4, 0, 0, np.nan])


def test_bad_arguments_name_their_cause():
    x, y, _ = blobs(30)
    forest = RandomForestClassifier(2).fit(x, y)
    for arguments, message in [
        ((RandomForestClassifier(), x, y), "not a fitted forest"),
        ((forest, x, y[1:]), "29 values for 30 rows"),
        ((forest, x, [None, *y[1:]]), "no label in rows 0"),
        ((forest, x, y, None, "edges"), "nb-edges"),
    ]:
        with pytest.raises(InputError, match=message):
            outlier_scores(*arguments)
