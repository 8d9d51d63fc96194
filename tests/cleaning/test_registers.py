"""What real registers ask of the default method, on simulated tables whose true labels are known."""

import numpy as np
import pytest
from cleaning.crop_tables import DAYS, PEAKS, clean, crops, judge, mislabel
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from sits_clean.cleaning.estimator import LabelCleaner
from sits_clean.cleaning.vote import constants
from sits_clean.cleaning.vote.copies import independent_groups


def test_codes_that_look_alike_are_named_and_judged_together():
    x, true, groups = crops(parcels=150, pixels=1)
    crop = mislabel(true, groups, 0.05)
    codes = 10 * crop + np.random.default_rng(0).choice(3, len(crop), p=[0.7, 0.2, 0.1]) * (crop < 3)
    found = clean(x, codes, groups, relabel=True)
    assert found.lookalike_classes_ == [[0, 1, 2], [10, 11, 12], [20, 21, 22]]
    assert np.array_equal(found.labels_[crop == true], codes[crop == true])
    assert f1_score(crop != true, np.isin(found.verdict_, ["removed", "relabelled"])) > 0.95
    assert np.array_equal(found.predicted_, 10 * true)


def test_a_rare_code_is_judged_through_the_class_that_it_resembles():
    x, labels, groups = crops(parcels=60, pixels=1)
    labels = mislabel(labels, groups, [0, 0.1, 0.1, 0.1])
    labels[[0, 1, 2, 3, 4, 5, 6, 200]] = 9
    found = clean(x, labels, groups)
    assert np.flatnonzero(~found.keep_ & (labels == 9)).tolist() == [200]
    assert found.suggested_[200] == 3


def test_what_cannot_be_judged_is_unsure_and_has_the_usual_score():
    x, true, groups = crops([*PEAKS, 330, 30], parcels=[40, 40, 40, 40, 4, 1])
    found = clean(x, mislabel(true, groups, [0.1] * 4 + [0, 0], to=[1, 2, 3, 0]), groups)
    assert set(zip(found.verdict_[true > 3], found.reason_[true > 3], strict=True)) == {
        ("unsure", "class too small to judge")
    }
    assert found.parcel_score_[true > 3] == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("peaks", [[150], [150, 150]], ids=["one class", "twins"])
def test_a_class_without_a_rival_is_unsure(peaks):
    found = clean(*crops(peaks))
    assert set(found.verdict_) == {"unsure"}
    assert set(found.reason_) == {"no other class can be told from it"}
    assert found.score_.min() > 0


def test_profiles_that_predict_nothing_remove_nothing():
    rng = np.random.default_rng(0)
    labels = rng.choice(5, 600, p=[0.6, 0.2, 0.1, 0.07, 0.03])
    assert clean(rng.random((600, 12)), labels, None).keep_.all()


def test_the_suggested_class_and_the_runner_up_share_the_probability():
    x, true, groups = crops([90, 170, 200, 290], pixels=1)
    labels = mislabel(true, groups, 0.15)
    found = clean(x, labels, groups)
    assert (found.runner_up_ != found.suggested_).all()
    assert (found.suggested_probability_ + found.runner_up_probability_ <= 1 + 1e-9).all()
    same = found.suggested_ == labels
    assert found.suggested_probability_[same] == pytest.approx(1 - found.score_[same])
    assert found.suggested_probability_.mean() == pytest.approx(np.mean(found.suggested_ == true), abs=0.05)
    assert found.score_.sum() == pytest.approx((labels != true).sum(), rel=0.25)


def test_interpolated_values_are_not_observations():
    x, true, groups = crops(pixels=1)
    labels = mislabel(true, groups, 0.1)
    cloudy = np.flatnonzero(labels == true)[35:45]
    x[np.ix_(cloudy, np.setdiff1d(range(len(DAYS)), [0, 4, 17]))] = np.nan
    found = clean(x, labels, groups)
    assert set(found.verdict_[cloudy]) == {"unsure"}
    assert set(found.reason_[cloudy]) == {"too few clear dates"}
    assert found.score_[cloudy].max() < 0.5 < found.score_[labels != true].min()


def test_a_parcel_of_one_pixel_gets_a_weaker_score():
    x, true, groups = crops(pixels=12)
    labels = mislabel(true, groups, 0.2)
    rows = (groups % 3 > 0) | (np.arange(len(x)) % 12 == 0)
    score = clean(x[rows], labels[rows], groups[rows]).score_
    small, wrong = groups[rows] % 3 == 0, (labels != true)[rows]
    assert np.median(1 - score[wrong & small]) > 1.5 * np.median(1 - score[wrong & ~small])


def test_half_a_season_does_not_accuse_crops_that_differ_later():
    x, true, groups = crops([60, 120, 300, 330], parcels=[80, 80, 160, 40], pixels=1)
    labels = mislabel(true, groups, [0.1, 0.1, 0, 0], to=[1, 0])
    found = clean(x[:, :9], labels, groups)
    assert found.lookalike_classes_ == [[2, 3]]
    assert found.score_[true > 1].max() < 0.2
    assert f1_score(labels != true, ~found.keep_) > 0.9


def f1_of_points(seed, ids):
    """Several points from each field, some of which have swapped labels."""
    x, true, fields = crops([90, 170, 205, 290], parcels=50, pixels=1, jitter=8, seed=seed)
    labels, rng = mislabel(true, fields, [0, 0.14, 0.14, 0], to=[0, 2, 1, 3]), np.random.default_rng(0)
    rows = rng.permutation(np.repeat(fields, rng.integers(4, 14, len(fields))))
    points = x[rows] + rng.normal(0, 0.008, x[rows].shape)
    found = clean(points, labels[rows], np.arange(len(rows)) if ids else None)
    return f1_score((labels != true)[rows], ~found.keep_)


@pytest.mark.parametrize(("ids", "training"), [(False, 10_000), (True, 10_000), (False, 800)])
def test_near_copies_do_not_vouch_for_each_other_in_or_outside_the_training_sample(monkeypatch, ids, training):
    monkeypatch.setattr(constants, "TRAINING_PARCELS", training)
    assert np.mean([f1_of_points(seed, ids) for seed in range(5)]) > 0.8


def test_like_neighbours_on_the_ground_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    x, true, groups = crops(parcels=120, pixels=1)
    places = rng.uniform(0, 50_000, (len(x), 2))
    region = np.arange(10)  # one wrong polygon, cut into pieces
    labels = np.where(np.isin(groups, region), 2, true)
    places[region] = rng.uniform(0, 300, (10, 2))
    found = LabelCleaner(random_state=0, n_jobs=1).fit(x, labels, coordinates=places)
    assert np.array_equal(~found.keep_, labels != true)
    near, unknown = (independent_groups(x, labels, groups, groups, where)[0][region] for where in (places, None))
    assert len(set(near)) <= 2 and len(set(unknown)) >= 8


@pytest.mark.parametrize("decision", ["corrected", "rejected"])
def test_confirmed_errors_count_as_errors_and_do_not_empty_the_queue(decision):
    gains = []
    for seed in range(4):
        x, true, groups = crops([90, 130, 170, 210], parcels=120, pixels=1, jitter=11, seed=seed)
        labels = mislabel(true, groups, 0.12)
        before, wrong = judge(x, labels, groups), labels != true
        decided = wrong & (before.score > np.quantile(before.score[wrong], 0.3))
        if decision == "corrected":
            after = judge(x, np.where(decided, true, labels), groups, decided, declared=labels)
        else:
            after = judge(x, labels, groups, rejected=decided)
        assert set(after.verdict[decided]) == {"kept" if decision == "corrected" else "removed"}
        assert np.abs(after.score - before.score)[decided].mean() < 0.05
        assert after.noise_rates.mean() == pytest.approx(0.12, abs=0.04)
        gains.append(after.score[wrong & ~decided].mean() / before.score[wrong & ~decided].mean())
    assert np.mean(gains) > 1 and min(gains) > 0.85


@pytest.mark.parametrize("repeated", [0.2, 0.35])
def test_last_years_labels_under_rotation_do_not_make_the_map_worse(repeated):
    x, true, groups = crops(parcels=150, pixels=1)
    steps = np.random.default_rng(0).choice(3, len(x), p=[repeated, 0.45, 0.55 - repeated])
    labels = np.where(true < 3, (true + steps) % 3, true)
    test, truth, _ = crops(parcels=300, pixels=1, seed=1)
    keep = clean(x, labels, groups).keep_
    cleaned, uncleaned = (
        RandomForestClassifier(50, random_state=0).fit(x[rows], labels[rows]).score(test, truth)
        for rows in (keep, slice(None))
    )
    assert keep.mean() > 0.97
    assert cleaned > uncleaned - 0.02


def test_nine_in_ten_removals_recur_with_another_seed():
    x, true, groups = crops([90, 125, 160, 195], parcels=150, pixels=1, jitter=10)
    labels = mislabel(true, groups, 0.1)
    one, other = (~LabelCleaner(random_state=seed, n_jobs=1).fit(x, labels).keep_ for seed in (1, 2))
    assert other[one].mean() >= 0.9
