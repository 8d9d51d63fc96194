"""The classifiers and the noise model's likelihood against slow, obvious versions."""

import numpy as np
import pytest
from scipy.stats import multivariate_t
from sklearn.kernel_ridge import KernelRidge

from sits_clean.cleaning.parcels import deal_parcels
from sits_clean.cleaning.vote import constants as c
from sits_clean.cleaning.vote import noise
from sits_clean.cleaning.vote.ensemble import Ensemble, TrainingSet
from sits_clean.cleaning.vote.features import FeatureSpace, principal_axes, with_slopes
from sits_clean.trees.walk import class_votes


class Case:
    def __init__(self):
        rng = np.random.default_rng(0)
        labels, self.groups = np.arange(90) % 3, np.arange(90) // 2
        x = (rng.normal(size=(90, 4)) + labels[:, None]).astype(np.float32)
        self.beliefs = 0.7 * np.eye(3)[labels] + 0.3 * rng.dirichlet(np.ones(3), 90)
        self.bags, self.space = deal_parcels(labels, self.groups, c.BAGS, rng), FeatureSpace(x, np.zeros(4), rng)
        self.features = self.space(x)
        self.ensemble = self.fit(self.beliefs)
        self.scores = self.ensemble.log_scores(self.features, self.bags)
        self.out = self.bags % c.FOLDS == 0

    def fit(self, beliefs):
        return Ensemble(TrainingSet(self.features, self.space), beliefs, self.bags, 5, np.random.default_rng(1), 1)


@pytest.fixture(scope="module")
def case():
    return Case()


def test_no_score_of_a_group_depends_on_its_own_labels(case):
    own = case.groups == 7
    changed = case.fit(np.where(own[:, None], np.roll(case.beliefs, 1, axis=1), case.beliefs))
    scores = changed.log_scores(case.features, case.bags)
    assert scores[:, own] == pytest.approx(case.scores[:, own], abs=1e-6)
    assert (np.abs(scores - case.scores).max(axis=(1, 2)) > 0.01).all()


@pytest.mark.kernels
def test_forest_shares_are_the_mean_vote_of_the_trees_that_did_not_see_the_parcel(case):
    forest, x = case.ensemble.forest, case.features.slopes
    votes = np.array([class_votes(tree, x) for tree in forest.trees])
    slow = [votes[forest.unseen[:, bag], row].mean(axis=0) for row, bag in enumerate(case.bags)]
    assert forest.shares(x, case.bags) == pytest.approx(np.array(slow), abs=1e-4)


def test_the_ridge_is_exact_when_every_parcel_is_a_landmark(case):
    points, beliefs = case.features.components @ case.space.whitening, case.beliefs[~case.out]
    kernel = np.exp(-np.linalg.norm(points[:, None] - points[~case.out], axis=2) / 2)
    ridge = KernelRidge(alpha=c.RIDGE, kernel="precomputed").fit(kernel[~case.out], beliefs - beliefs.mean(0))
    slow = (ridge.predict(kernel[case.out]) + beliefs.mean(0)).clip(0) + c.RIDGE_FLOOR
    assert np.exp(case.scores[1, case.out]) == pytest.approx(slow, abs=0.005)


def test_densities_match_scipy(case):
    points, weights = case.features.components[~case.out], case.beliefs[~case.out].T
    scatters = [np.cov(points.T, aweights=w, bias=True) * w.sum() for w in weights]
    pooled = sum(scatters) / len(points)
    pooled += np.eye(4) * np.trace(pooled) * (c.SPHERICAL_SCATTER / len(points) + c.SPHERICAL_FLOOR / 4)
    slow = np.empty((case.out.sum(), 3))
    for k, (w, scatter) in enumerate(zip(weights, scatters, strict=True)):
        shape = (scatter + 4 * c.POOLED_SCATTER * pooled) / (w.sum() + 4 * c.POOLED_SCATTER)
        density = multivariate_t(np.average(points, 0, w), shape, c.DEGREES_OF_FREEDOM)
        slow[:, k] = density.logpdf(case.features.components[case.out]) + np.log(w.sum())
    undamped = -c.DAMPING * np.expm1(-case.scores[2, case.out] / c.DAMPING)
    assert undamped == pytest.approx(slow - slow.max(axis=1, keepdims=True), abs=0.02)


def test_the_principal_axes_of_a_wide_table_are_those_of_its_singular_values():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(60, 3)) * [9, 5, 2] @ rng.normal(size=(3, 2000)) + rng.normal(size=(60, 2000))
    exact = np.linalg.svd(table, full_matrices=False)[2][2::-1]
    assert np.abs(exact @ principal_axes(table, 3, rng)) == pytest.approx(np.eye(3), abs=1e-3)


def test_slopes_stay_within_a_band():
    x = np.array([[1, 2, 100, 300]], "float32")
    assert with_slopes(x, np.array([0, 0, 1, 1])).tolist() == [[1, 2, 100, 300, 1, 200]]


@pytest.mark.parametrize("floor", [0, 0.1])
def test_a_pairs_likelihood_finds_the_floor_under_miscalibrated_overlap(floor):
    rng = np.random.default_rng(0)
    log_overlap = rng.uniform(-9, 0, (5000, 2))
    odds = floor + np.exp(0.5 + 0.7 * log_overlap[:, 1])
    labels = (rng.random(5000) < odds / (1 + odds)).astype(int)
    likelihoods, seen = noise.pair_likelihoods(
        np.zeros(5000, int), labels, np.ones(5000), log_overlap, np.ones((2, 2), bool)
    )
    assert seen.tolist() == [[False, True], [False, False]]
    assert np.average(noise.ODDS, weights=likelihoods[0, 1]) == pytest.approx(floor, abs=0.02, rel=0.4)  # one grid step
