"""What LabelCleaner promises for every method and every form of input."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cleaning.crop_tables import judge
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from sits_clean.cleaning.estimator import LabelCleaner
from sits_clean.cleaning.parcels import Parcels
from sits_clean.cleaning.result import CleaningResult
from sits_clean.errors import InputError
from sits_clean.samples.cleaning import clean_samples
from sits_clean.settings.choices import METHODS

GROUPS = np.repeat(np.arange(60), 5)
TRUE = GROUPS % 3
WRONG = GROUPS % 7 == 0
LABELS = (TRUE + WRONG) % 3
X = np.sin(np.linspace(0, 4, 12) + 2 * TRUE[:, None]) + np.random.default_rng(0).normal(0, 0.2, (300, 12))
NAMES = np.array(["wheat", "maïs", "barley"])


def clean(x=X, y=LABELS, groups=GROUPS, trusted=None, **settings):
    return LabelCleaner(**{"random_state": 0, "n_jobs": 1} | settings).fit(x, y, groups, trusted)


def assert_consistent(found, labels):
    assert set(found.labels_[found.keep_]) == set(labels)
    assert np.array_equal(found.sample_indices_, np.flatnonzero(found.keep_))
    assert not found.keep_[found.verdict_ == "removed"].any()
    assert not np.isnan(found.score_).any()
    assert set(found.suggested_) <= set(labels)
    assert found.noise_matrix_.shape == (len(found.classes_),) * 2
    assert (np.abs(found.noise_rates_ - 0.5) <= 0.5 + 1e-9).all()


@parametrize_with_checks([LabelCleaner(n_jobs=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_ranks_wrong_labels_first_and_spares_trusted_ones(method):
    trusted = GROUPS == 7
    found = clean(trusted=trusted, method=method)
    assert_consistent(found, LABELS)
    assert found.keep_[trusted].all()
    assert set(found.verdict_[trusted]) == {"kept"}
    if method == "none":
        assert found.keep_.all()
    else:
        assert found.score_[WRONG & ~trusted].mean() > found.score_[~WRONG].mean()


def test_a_fixed_count_reaches_the_papers_loop():
    assert (~clean(method="binary", remove=20, step=10).keep_).sum() == 20


def test_row_verdicts_add_up_to_parcel_verdicts_and_spare_a_last_class():
    labels, groups = np.repeat([0, 0, 0, 1], 4), np.repeat(np.arange(4), 4)
    keep = np.array([1, 1, 1, 0, 1, 0, 0, 0, *[0] * 8], bool)
    found = CleaningResult.from_rows(Parcels.gather(labels, groups, groups < 0), keep, 1.0 - keep, 1 - labels)
    assert found.verdict[::4].tolist() == ["kept", "unsure", "removed", "unsure"]
    assert np.array_equal(found.keep, keep | (labels == 1))
    assert found.noise_matrix == pytest.approx(np.array([[1 / 3, 2 / 3], [0, 1]]))


@pytest.mark.parametrize("form", [np.array, list, pd.Series, pd.Categorical, lambda y: pd.DataFrame({"crop": y})])
def test_text_labels(form):
    found = clean(pd.DataFrame(X).add_prefix("ndvi_"), form(NAMES[LABELS].tolist()))
    assert found.classes_.tolist() == sorted(NAMES)
    assert found.suggested_.tolist() == NAMES[TRUE].tolist()


def test_fit_resample_keeps_the_index_and_corrects_labels():
    table = pd.DataFrame(X, index=np.arange(300)[::-1])
    labels = pd.Series(NAMES[LABELS], table.index, "category", "crop")
    rows, kept = LabelCleaner(random_state=0).fit_resample(table, labels, GROUPS)
    pd.testing.assert_frame_equal(rows, table[~WRONG])
    pd.testing.assert_series_equal(kept, labels[~WRONG])
    rows, corrected = LabelCleaner(relabel=True, random_state=0).fit_resample(X, LABELS, GROUPS)
    assert np.array_equal(rows, X)
    assert np.array_equal(corrected, TRUE)


def test_without_groups_each_row_is_a_parcel():
    found = clean(groups=None)
    assert np.array_equal(found.keep_, ~WRONG)
    assert np.array_equal(clean(groups=[None] * 300).score_, found.score_)


def test_missing_values():
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)
    gappy[:, 4] = gappy[11] = np.nan
    before = gappy.copy()
    assert np.mean(clean(gappy).keep_ == ~WRONG) > 0.99
    assert np.array_equal(gappy, before, equal_nan=True)


def test_gaps_are_filled_as_the_clean_command_fills_them():
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(12) ** 2 * 3, "D")
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X / 2)
    table = pd.DataFrame(gappy, columns=days.strftime("ndvi_%Y%m%d"))
    by_command = clean_samples(table.assign(label=LABELS, parcel_id=GROUPS))["score"].to_numpy()
    assert clean(table).score_ == pytest.approx(by_command)
    assert clean(table.iloc[:, ::-1]).score_ == pytest.approx(by_command)


@pytest.mark.parametrize("first", ["imblearn", "sits_clean.cleaning.estimator"])
def test_groups_reach_the_cleaner_in_a_pipeline_in_either_import_order(first):
    pytest.importorskip("imblearn")
    script = f"""
import {first}, numpy as np, sklearn
from sits_clean import LabelCleaner
from imblearn.pipeline import Pipeline
from sklearn.naive_bayes import GaussianNB

groups = np.repeat(np.arange(40), 3)
x, y = np.random.default_rng(0).normal(groups[:, None] % 2, 0.3, (120, 4)), groups % 2
expected = LabelCleaner(random_state=0).fit(x, y, groups).score_
pipeline = Pipeline([("clean", LabelCleaner(random_state=0)), ("model", GaussianNB())])
assert not np.array_equal(pipeline.fit(x, y)["clean"].score_, expected)
sklearn.set_config(enable_metadata_routing=True)
assert np.array_equal(pipeline.fit(x, y, groups=groups)["clean"].score_, expected)
pipeline["clean"].set_fit_resample_request(groups=True)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("method", METHODS)
def test_rejected_rows_are_removed_by_every_method(method):
    rejected = GROUPS == 1
    found = judge(X, LABELS, GROUPS, method=method, rejected=rejected)
    assert set(found.verdict[rejected]) == {"removed"}
    assert not found.keep[rejected].any()
    assert found.noise_rates[1] >= 1 / 21


def test_the_result_depends_on_neither_threads_nor_group_names(monkeypatch):
    monkeypatch.setattr("sits_clean.runtime.threads.FEWEST_ROWS_FOR_THREADS", 0)
    with threadpool_limits(1):
        single = clean()
    other = clean(groups=[f"field {(g * 7) % 60}" for g in GROUPS], n_jobs=3)
    assert np.array_equal(single.score_, other.score_)
    assert not np.array_equal(single.score_, clean(random_state=1).score_)


@pytest.mark.parametrize("x", [X[:, :1] + 9 * TRUE[:, None], np.c_[X, np.full(300, 0.1)], X * 1e4, X * 1e-6])
def test_one_feature_constant_features_and_any_scale(x):
    assert np.array_equal(clean(x).keep_, ~WRONG)


@pytest.mark.parametrize(
    ("x", "y", "groups"),
    [
        (X[:10], LABELS[:10] + GROUPS[:10], GROUPS[:10]),
        (X, TRUE, TRUE),
        (X, TRUE, np.zeros(300)),
        (X, np.zeros(300, int), GROUPS),
        (np.ones((300, 3)), LABELS, GROUPS),
    ],
    ids=["two parcels", "one parcel per class", "one group", "one class", "constant"],
)
def test_without_evidence_nothing_is_removed(x, y, groups):
    found = clean(x, y, groups)
    assert_consistent(found, y)
    assert found.keep_.all()


def test_three_hundred_classes():
    rng, true = np.random.default_rng(0), np.repeat(np.arange(300), 7)
    labels = np.where(np.arange(2100) % 10 == 0, rng.integers(0, 300, 2100), true)
    found = clean(rng.normal(size=(300, 6))[true] + rng.normal(0, 0.1, (2100, 6)), labels, None)
    assert np.mean(found.keep_ == (labels == true)) > 0.98


@settings(max_examples=25)
@given(st.integers(1, 80), st.integers(1, 5), st.integers(1, 5), st.integers(1, 40), st.integers(0, 99))
def test_any_small_table_gets_consistent_findings(rows, features, classes, parcels, seed):
    rng = np.random.default_rng(seed)
    x = rng.choice([0, 1, 2, 50, np.nan], (rows, features), p=[0.3, 0.3, 0.25, 0.05, 0.1])
    groups = rng.integers(0, parcels, rows)
    labels = rng.integers(0, classes, rows) if seed % 2 else groups % classes
    found = clean(x, labels, groups, rng.random(rows) < 0.05, relabel=True)
    assert_consistent(found, labels)
    assert (np.abs(found.score_ - 0.5) <= 0.5).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "best"}, "no method 'best'.*vote"),
        ({"method": "knn", "relabel": True}, "cannot relabel"),
        ({"remove": 0.2}, "Leave remove out"),
        ({"y": LABELS[1:]}, "y has shape.*300 rows"),
        ({"groups": GROUPS[1:]}, "groups has shape"),
        ({"y": [None, *LABELS[1:]]}, "no label in rows 0"),
        ({"x": np.full((300, 2), "a")}, "table of numbers"),
        ({"x": np.full((300, 2), np.inf)}, "infinity"),
        ({"x": np.ones((2500, 1)), "y": np.arange(2500), "groups": None}, "2,500 values"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        clean(**arguments)
