import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sits_clean.cleaning.pelletier import removal
from sits_clean.cleaning.pelletier.removal import remove_iteratively
from sits_clean.cleaning.pelletier.stopping import StoppingRule, estimate_wrong
from sits_clean.errors import InputError
from sits_clean.settings.choices import PROXIMITIES
from sits_clean.studies.noise import add_label_noise
from sits_clean.studies.synthetic import synthetic_table


def crops(rate, names=("Corn", "Sunflower", "Wheat", "Rapeseed")):
    table = synthetic_table(10, 40, 3)
    table = table[table.label.isin(names)]
    truth, groups = pd.factorize(table.label)[0], pd.factorize(table.parcel)[0]
    labels = add_label_noise(truth, rate, np.random.default_rng(0), groups=groups)
    return table.iloc[:, 2:].to_numpy(), labels, groups, truth


@pytest.mark.parametrize("proximity", PROXIMITIES)
def test_the_rule_removes_most_wrong_labels_and_stops(proximity):
    x, labels, groups, truth = crops(0.2)
    found = remove_iteratively(x, labels, groups, proximity=proximity)
    wrong = labels != truth
    assert wrong[~found.keep].mean() > 0.85
    assert found.keep[wrong].mean() < 0.3
    assert (found.suggested == truth)[~found.keep].mean() > 0.9
    assert found.score[~found.keep].min() >= found.score[found.keep].max()


@pytest.mark.parametrize("proximity", PROXIMITIES)
def test_the_rule_spares_clean_classes_that_overlap(proximity):
    x, labels, groups, _ = crops(0, ("Corn", "Silage corn", "Sorghum", "Sunflower", "Soy"))
    assert remove_iteratively(x, labels, groups, proximity=proximity).keep.mean() >= 0.97


@pytest.mark.parametrize(("remove", "step", "sizes"), [(25, 10, [480, 470, 460]), (0.1, 24, [480, 456])])
def test_a_count_or_share_goes_in_steps_with_a_refit_each(monkeypatch, remove, step, sizes):
    fitted, grow = [], removal.grow_forest
    monkeypatch.setattr(removal, "grow_forest", lambda x, *a, **k: fitted.append(len(x)) or grow(x, *a, **k))
    x, labels, groups, _ = crops(0.2)
    found = remove_iteratively(x, labels, groups, proximity="binary", remove=remove, step=step)
    assert (~found.keep).sum() == (25 if remove == 25 else 48)
    assert fitted == sizes


def test_threads_change_nothing():
    x, labels, groups, _ = crops(0.2)
    one, three = (remove_iteratively(x, labels, groups, proximity="nb-edges", step=40, n_jobs=jobs) for jobs in (1, 3))
    np.testing.assert_array_equal(one.score, three.score)
    np.testing.assert_array_equal(one.keep, three.keep)


@settings(max_examples=15)
@given(st.integers(1, 30), st.integers(0, 99), st.sampled_from(PROXIMITIES), st.booleans())
def test_no_class_disappears(n, seed, proximity, greedy):
    rng = np.random.default_rng(seed)
    x, labels, groups = rng.integers(0, 3, (n, 2)).astype("f4"), rng.integers(0, 4, n), rng.integers(0, n, n)
    found = remove_iteratively(x, labels, groups, proximity=proximity, remove=n - 1 if greedy else None, step=12)
    assert set(labels[found.keep]) == set(labels)
    assert np.isfinite(found.score).all()


def test_the_noise_estimate_ignores_overlap():
    rng = np.random.default_rng(0)
    truth = np.arange(20_000) % 2
    chance = 1 / (1 + np.exp(-2 * rng.normal(2 * truth - 1)))  # the exact posterior, wrong 16% of the time
    votes = np.column_stack([1 - chance, chance])
    assert estimate_wrong(votes, truth) < 400
    assert estimate_wrong(votes, add_label_noise(truth, 0.2, rng)) == pytest.approx(4000, rel=0.1)


def test_the_rule_spares_rare_classes_and_half_of_any_class():
    labels = np.repeat([0, 1, 2], [4, 10, 10])
    rule = StoppingRule(np.eye(3)[np.full(24, 2)], labels, np.arange(24))
    assert rule.backed(np.arange(24), np.ones(24, bool)).tolist() == [4, 5, 6, 7, 8]
    assert rule.backed(np.array([20, 4, 5, 6, 21]), np.ones(24, bool)).tolist() == [20, 4, 5, 6]
    assert not len(rule.backed(np.array([20, 4, 5, 21]), np.ones(24, bool)))


@pytest.mark.parametrize("setting", [{"remove": -1}, {"remove": 480}, {"remove": 2.5}, {"step": 0}])
def test_impossible_amounts_are_refused(setting):
    with pytest.raises(InputError, match="Cannot remove"):
        remove_iteratively(*crops(0)[:3], proximity="binary", **setting)
