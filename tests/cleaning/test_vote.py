"""The default method on simulated tables whose true labels are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from cleaning.crop_tables import DAYS, PEAKS, clean, crops, mislabel, paper_table
from sklearn.metrics import f1_score

from sits_clean.cleaning.vote import constants


@pytest.mark.parametrize(("rate", "to"), [(0.1, None), (0.4, None), (0.3, [1, 2, 3, 0])])
def test_wrong_parcels_are_removed_and_their_class_suggested(rate, to):
    x, true, groups = crops()
    labels = mislabel(true, groups, rate, to)
    found, wrong = clean(x, labels, groups), labels != true
    assert f1_score(wrong, ~found.keep_) > 0.95
    assert np.mean(found.suggested_ == true) > 0.98
    assert set(found.reason_[found.verdict_ == "removed"]) == {"looks like another class"}


def test_right_labels_stay():
    found = clean(*crops())
    assert found.keep_.all()
    assert set(found.verdict_) == {"kept"}
    assert found.noise_rates_.max() < 0.01


def test_a_single_blatant_error_is_found_however_many_pixels_repeat_it():
    x, labels, groups = crops(parcels=20, pixels=40)
    labels[groups == 3] = 2
    assert np.array_equal(~clean(x, labels, groups).keep_, groups == 3)


def test_noise_rates_and_matrix_follow_each_class():
    x, true, groups = crops(parcels=60)
    labels = mislabel(true, groups, [0, 0.1, 0.25, 0.4])
    found, actual = clean(x, labels, groups), pd.crosstab(labels, true, normalize="index").to_numpy()
    assert found.noise_matrix_ == pytest.approx(actual, abs=0.04)
    assert found.noise_rates_ == pytest.approx(1 - np.diag(actual), abs=0.04)


TAKEN_FOR_OVERLAP = pytest.mark.xfail(reason="a known limit: with 60 parcels a class, this can pass for overlap")


@pytest.mark.parametrize(
    ("rates", "seed"),
    [
        pytest.param([0, 0.3, 0, 0], 0, marks=TAKEN_FOR_OVERLAP),
        *(([0, 0.3, 0, 0], seed) for seed in (1, 2, 3)),
        ([0, 0.25, 0.25, 0], 0),
    ],
)
def test_confusion_of_two_similar_crops(rates, seed):
    x, true, groups = crops([90, 180, 205, 290], parcels=60, seed=seed)
    labels = mislabel(true, groups, rates, to=[0, 2, 1, 3])
    found = clean(x, labels, groups)
    assert f1_score(labels != true, ~found.keep_) > 0.8
    assert found.keep_[np.isin(true, [0, 3])].all()


def test_overlap_is_not_noise():
    x, true, groups = crops(np.linspace(60, 300, 20), parcels=40, pixels=1)
    nearest = np.array([((x - x[true == c].mean(axis=0)) ** 2).sum(axis=1) for c in range(20)]).argmin(axis=0)
    assert np.mean(nearest != true) > 0.25
    assert clean(x, true, groups).keep_.mean() > 0.97


def test_a_class_does_not_swallow_its_twin():
    x, true, groups = crops([90, 180, 182, 290], parcels=80, pixels=1)
    assert pd.Series(clean(x, true, groups).keep_).groupby(true).mean().min() > 0.85


def test_rare_classes_survive_noise_elsewhere():
    x, true, groups = crops([*PEAKS, 330, 30], parcels=[60, 60, 60, 60, 7, 3])
    labels = mislabel(true, groups, [0.2, 0.2, 0.2, 0.2, 0, 0], to=[1, 2, 3, 0])
    found = clean(x, labels, groups)
    assert found.keep_[true >= 4].all()
    assert found.unjudged_classes_.tolist() == [5]
    assert np.array_equal(found.reason_ == "class too small to judge", true == 5)


@pytest.mark.parametrize("rate", [0, 0.2])
def test_a_second_sowing_date_is_not_noise(rate):
    x, sowing, groups = crops([*PEAKS, 335], parcels=[40, 40, 40, 40, 10])
    true = sowing % 4
    labels = mislabel(true, groups, rate)
    assert clean(x, labels, groups).keep_[(sowing == 4) & (labels == true)].all()


@pytest.mark.parametrize("lakes", [[5], [5, 6, 7], [1, 2, 41, 42, 43, 81, 82, 121, 122, 123]])
def test_a_cover_in_no_class_is_removed_and_never_relabelled(lakes):
    x, labels, groups = crops()
    water = np.isin(groups, lakes)
    x[water] = np.random.default_rng(0).normal(-0.1, 0.03, x[water].shape)
    found = clean(x, labels, groups, relabel=True)
    assert np.array_equal(~found.keep_, water)
    assert set(found.reason_[water]) == {"unlike every class"}
    assert 1 - found.noise_matrix_.sum(axis=1) == pytest.approx(np.bincount(labels, water) / 240, abs=0.01)


@pytest.mark.parametrize(
    ("pixels", "mixed"), [(4, 0.65), (5, 1), (10, 1), (13, 1)], ids=["border", "shift", "half", "most"]
)
def test_wrong_pixels_go_and_their_parcel_stays(pixels, mixed):
    x, labels, groups = crops(pixels=20)
    touched = groups % 8 == 0
    wrong = touched & (np.arange(len(x)) % 20 < pixels)
    neighbour = np.roll(np.arange(len(x)), 41 * 20)
    x[wrong] += mixed * (x[neighbour][wrong] - x[wrong])
    found = clean(x, labels, groups)
    assert f1_score(wrong, ~found.keep_) > 0.9
    assert found.keep_[~wrong].all()
    assert set(found.verdict_[touched]) == {"kept"}
    assert set(found.reason_[~found.keep_]) == {"some pixels look like another class"}
    assert np.mean(found.suggested_[~found.keep_] == labels[neighbour][~found.keep_]) > 0.9


def test_scores_are_calibrated_over_kinds_of_noise_and_doubtful_parcels_stay():
    runs = []
    for seed, (classes, rate, systematic) in enumerate(product([5, 10], [0.1, 0.3], [False, True])):
        x, true, groups = paper_table(classes, 60, 3, seed=seed)
        labels = mislabel(true, groups, rate, np.roll(range(classes), -1) if systematic else None, seed)
        found = clean(x, labels, groups)
        runs.append(pd.DataFrame({"score": found.parcel_score_, "wrong": labels != true, "verdict": found.verdict_}))
    rows = pd.concat(runs, ignore_index=True)
    bins = rows.groupby(pd.cut(rows["score"], [-1, 0.05, 0.5, 0.95, 1]))[["score", "wrong"]].mean()
    assert bins["score"].to_numpy() == pytest.approx(bins["wrong"].to_numpy(), abs=0.12)
    assert set(rows["verdict"][rows["score"].between(0.21, 0.33)]) == {"unsure"}


def test_classes_that_shade_into_each_other_keep_their_labels():
    tables = [crops(110 + 11 * np.arange(n), 120, 2, 12, seed) for n in (3, 5) for seed in range(3)]
    assert np.mean([clean(*table).keep_.mean() for table in tables]) > 0.9


def test_relabelling_corrects_only_the_clear_cases():
    x, true, groups = paper_table(5, 200, 4)  # with 50 parcels a class, the seed moves the share right by 5 points
    labels = mislabel(true, groups, 0.3)
    found, removing = clean(x, labels, groups, relabel=True), clean(x, labels, groups)
    changed = found.labels_ != labels
    assert np.array_equal(changed, (found.verdict_ == "relabelled") & found.keep_)
    assert changed.sum() > 0.4 * (labels != true).sum()
    assert np.mean(found.labels_[changed] == true[changed]) > 0.9
    assert (found.verdict_ == "removed").any()
    assert not removing.keep_[changed].any()
    assert np.array_equal(removing.labels_, labels)


def test_a_trusted_parcel_is_kept_and_still_scored():
    x, true, groups = crops()
    labels = mislabel(true, groups, 0.2)
    trusted = groups == groups[labels != true][0]
    found = clean(x, labels, groups, trusted, relabel=True)
    assert found.keep_[trusted].all()
    assert found.score_[trusted].min() > 0.9
    assert np.array_equal(found.labels_, np.where(trusted, labels, true))


def test_each_label_in_a_group_gets_its_own_verdict():
    x, true, groups = crops()
    labels = np.where((groups % 8 == 0) & (np.arange(len(x)) % 6 < 2), (true + 2) % 4, true)
    assert np.array_equal(clean(x, labels, groups).verdict_ == "removed", labels != true)


def test_a_class_whose_parcels_are_all_wrong_keeps_one():
    x, true, groups = crops()
    labels = np.where(groups % 20 == 0, 4, mislabel(true, groups, 0.2))
    x[labels == 4] = np.random.default_rng(0).normal(0, 0.01, (48, len(DAYS))) + x[np.roll(labels == 4, 6)]
    found = clean(x, labels, groups)
    assert found.keep_[labels == 4].any()
    assert set(labels[found.keep_]) == set(labels)


def test_parcels_outside_the_training_sample_are_judged_as_well(monkeypatch):
    monkeypatch.setattr(constants, "TRAINING_PARCELS", 300)
    x, true, groups = crops([*PEAKS, 330], parcels=[400, 400, 400, 400, 8], pixels=1)
    labels = mislabel(true, groups, [0.2, 0.2, 0.2, 0.2, 0], to=[1, 2, 3, 0])
    found = clean(x, labels, groups)
    assert f1_score(labels != true, ~found.keep_) > 0.97
    assert found.keep_[true == 4].all()


def test_real_profiles(shared):
    table = pd.read_csv(shared / "tables" / "matogrosso.csv")
    x, true, groups = table.iloc[:, 2:], pd.factorize(table["label"])[0], table["parcel"].to_numpy()
    labels = mislabel(true, groups, 0.3)
    assert f1_score(labels != true, ~clean(x, labels, groups).keep_) > 0.92
    assert clean(x, true, groups).keep_.mean() > 0.98
