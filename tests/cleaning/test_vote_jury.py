"""The jury's parts against slow, obvious versions."""

import numpy as np
import pytest
from scipy.stats import multivariate_t
from sklearn.kernel_ridge import KernelRidge

from sits_clean.cleaning.parcels import Parcels
from sits_clean.cleaning.vote import jury
from sits_clean.cleaning.vote.blind_forest import deal_bags, with_slopes
from sits_clean.trees.walk import class_votes


class Case:
    def __init__(self):
        rng = np.random.default_rng(0)
        labels = np.arange(90) % 3
        self.parcels = Parcels.gather(labels, np.arange(90) // 2, np.zeros(90, bool))
        self.x = (rng.normal(size=(90, 4)) + labels[:, None]).astype(np.float32)
        self.beliefs = 0.7 * np.eye(3)[labels] + 0.3 * rng.dirichlet(np.ones(3), 90)
        self.bags, self.panel = deal_bags(self.parcels, rng), jury.Panel(self.x, rng)
        self.jury = self.fit(self.beliefs)
        self.opinions = self.jury.opinions(self.x, self.bags)
        self.out = self.bags % jury.FOLDS == 0

    def fit(self, beliefs):
        return jury.Jury(self.panel, beliefs, self.bags, 5, np.random.default_rng(1), 1)


@pytest.fixture(scope="module")
def case():
    return Case()


def test_no_opinion_on_a_group_depends_on_its_own_labels(case):
    own = case.parcels.group == 7
    changed = case.fit(np.where(own[:, None], np.roll(case.beliefs, 1, axis=1), case.beliefs))
    opinions = changed.opinions(case.x, case.bags)
    assert own.sum() == 2
    assert opinions[:, own] == pytest.approx(case.opinions[:, own], abs=1e-6)
    assert (np.abs(opinions - case.opinions).max(axis=(1, 2)) > 0.01).all()


def test_forest_shares_are_the_mean_vote_of_the_blind_trees(case):
    forest, x = case.jury.forest, with_slopes(case.x)
    votes = np.array([class_votes(tree, x) for tree in forest.trees])
    slow = [votes[forest.unseen[:, bag], row].mean(axis=0) for row, bag in enumerate(case.bags)]
    assert forest.shares(x, case.bags) == pytest.approx(np.array(slow), abs=1e-4)


def test_the_ridge_is_exact_when_every_parcel_is_a_landmark(case):
    points, beliefs = case.panel.points, case.beliefs[~case.out]
    ridge = KernelRidge(alpha=jury.RIDGE, kernel="rbf", gamma=0.5).fit(points[~case.out], beliefs - beliefs.mean(0))
    slow = (ridge.predict(points[case.out]) + beliefs.mean(0)).clip(0) + jury.RIDGE_FLOOR
    assert np.exp(case.opinions[1, case.out]) == pytest.approx(slow, abs=0.005)


def test_densities_match_scipy(case):
    points, weights = case.panel.points[~case.out], case.beliefs[~case.out].T
    scatters = [np.cov(points.T, aweights=w, bias=True) * w.sum() for w in weights]
    pooled = sum(scatters) / len(points)
    pooled += np.eye(4) * np.trace(pooled) * (0.3 / len(points) + 1e-3 / 4)
    slow = np.empty((case.out.sum(), 3))
    for c, (w, scatter) in enumerate(zip(weights, scatters, strict=True)):
        shape = (scatter + 4 * jury.POOLED * pooled) / (w.sum() + 4 * jury.POOLED)
        density = multivariate_t(np.average(points, 0, w), shape, jury.TAILS)
        slow[:, c] = density.logpdf(case.panel.points[case.out]) + np.log(w.sum())
    undamped = -jury.DAMPING * np.expm1(-3 * case.opinions[2, case.out] / jury.DAMPING)
    assert undamped == pytest.approx(slow - slow.max(axis=1, keepdims=True), abs=0.02)
