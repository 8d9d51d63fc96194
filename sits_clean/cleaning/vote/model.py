"""Learning from noisy labels by EM (Dempster, Laird and Rubin, 1977; Lawrence and Schölkopf, 2001).

A parcel's class ``k`` follows from its profile ``x``, and its label ``j`` from its class::

    P(k | x, j) ∝ p(k | x) · T[k, j]

Each round fits the ensemble to these beliefs, scores every parcel with the models that did not see it, and
estimates the noise matrix ``T`` again. Nothing is removed before the end, so an early mistake can be undone.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from sits_clean.cleaning.parcels import deal_parcels
from sits_clean.cleaning.vote import constants as c
from sits_clean.cleaning.vote.calibration import Calibration, shares
from sits_clean.cleaning.vote.ensemble import Ensemble, TrainingSet
from sits_clean.cleaning.vote.features import Features, FeatureSpace
from sits_clean.cleaning.vote.noise import confusion, estimate_noise_matrix, first_noise_matrix, usual_slopes


class Labels(NamedTuple):
    """What is known about each parcel besides its profile. A class of -1 is one that is not modelled."""

    label: np.ndarray
    declared: np.ndarray  # the label before an analyst corrected it
    trusted: np.ndarray
    rejected: np.ndarray
    evidence: np.ndarray

    def take(self, rows: np.ndarray) -> Labels:
        return Labels._make(column[rows] for column in self)

    def recoded(self, codes: np.ndarray) -> Labels:
        """The same parcels, with class ``k`` called ``codes[k]``."""
        codes = np.append(codes, -1)
        return self._replace(label=codes[self.label], declared=codes[self.declared])


class CrossFitter:
    """Fits ensembles to the ``sample`` of parcels, with new folds each time. Rejected parcels teach nothing."""

    def __init__(
        self,
        space: FeatureSpace,
        profiles: np.ndarray,
        labels: Labels,
        groups: np.ndarray,
        sample: np.ndarray,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        self.classes, self.groups, self.sample, self.rng, self.n_jobs = labels.label, groups, sample, rng, n_jobs
        self.features, self.teaches = space(profiles[sample]), ~labels.rejected[sample]
        self.training = TrainingSet(Features._make(form[self.teaches] for form in self.features), space)
        self.latest: deque[tuple[Ensemble, np.ndarray, np.ndarray]] = deque(maxlen=c.AVERAGED_ROUNDS)

    def fit(self, beliefs: np.ndarray, votes: int) -> np.ndarray:
        """Fit an ensemble to the sample's ``beliefs``, and return its cross-fitted scores of the sample."""
        bags = deal_parcels(self.classes, self.groups, c.BAGS, self.rng)
        taught = bags[self.sample][self.teaches]
        ensemble = Ensemble(self.training, beliefs[self.teaches], taught, votes, self.rng, self.n_jobs)
        scores = ensemble.log_scores(self.features, bags[self.sample])
        self.latest.append((ensemble, bags, scores))
        return scores

    def mean_scores(self, features: Features, rows: np.ndarray) -> np.ndarray:
        """The latest ensembles' mean scores of the parcels at ``rows``, in the sample or not."""
        return np.mean([ensemble.log_scores(features, bags[rows]) for ensemble, bags, _ in self.latest], axis=0)


class NoisyLabelModel:
    """The calibration and the noise matrix, fitted by rounds of EM.

    ``labels`` describe the fitter's sample, and ``scores`` come from an ensemble that believed them all. ``counts``
    weigh the parcels in the calibration.
    """

    def __init__(self, fitter: CrossFitter, labels: Labels, scores: np.ndarray, counts: np.ndarray) -> None:
        self.counts = counts
        self.calibration = Calibration(np.bincount(labels.label))
        self.noise = first_noise_matrix(self.calibration.probabilities(scores, labels.evidence), labels.label)
        for done, votes in enumerate(c.VOTES_BY_ROUND[1:], 1):
            scores = fitter.fit(self._beliefs(scores, labels), votes)
            if done == len(c.VOTES_BY_ROUND) - 1:
                scores = np.mean([earlier for *_, earlier in fitter.latest], axis=0)
            for _ in range(c.STEPS):
                self._refit(scores, labels)
        self.believed = self._beliefs(scores, labels).argmax(axis=1)

    def _allowed(self, labels: Labels) -> np.ndarray:
        """``(parcels, classes)``: whether the analyst's decisions leave each class possible."""
        own = np.arange(len(self.noise)) == labels.label[:, None]
        return np.where(own, ~labels.rejected[:, None], ~labels.trusted[:, None])

    def _beliefs(self, scores: np.ndarray, labels: Labels) -> np.ndarray:
        chances = self.calibration.probabilities(scores, labels.evidence)
        return self.posterior(chances * self._allowed(labels), labels.label)

    def _refit(self, scores: np.ndarray, labels: Labels) -> None:
        allowed = self._allowed(labels)
        likelihoods = allowed * self.noise.T[labels.label]
        self.calibration.refit(scores, labels.evidence, likelihoods, self.counts)
        chances = self.calibration.probabilities(scores, labels.evidence)
        similarity = confusion(chances, shares(chances * likelihoods))
        # Squaring removes the small probability that every classifier leaves to every class.
        self.confused = confusion(shares(chances**2), shares(chances * likelihoods))
        # A confirmed error counts under the label that it had, and in the core of its true class.
        counted = labels.declared >= 0
        known = shares(chances * allowed)[counted]
        slopes = usual_slopes(scores[-1], chances.argmax(axis=1))
        estimate = estimate_noise_matrix(
            known, labels.declared[counted], self.counts[counted], self.noise, similarity, slopes
        )
        self.noise = c.INERTIA * self.noise + (1 - c.INERTIA) * estimate

    def posterior(self, chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """``P(k | x, j)`` from ``p(k | x)`` and the labels ``j``.

        The estimated rates are those of the cores of the classes, and so a lower bound. They are raised for the
        errors that hide among atypical parcels.
        """
        same = np.eye(len(self.noise), dtype=bool)
        raised = c.HIDDEN_FACTOR * self.noise + c.HIDDEN_NOISE * shares(~same * self.calibration.sizes)
        return shares(chances * np.where(same, self.noise, raised).T[labels])

    def with_unseen_forms(self, chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Raise the probability of each parcel's own label, the more so the smaller its class.

        A class of n parcels has shown only some of its forms. As in a Dirichlet process, the next parcel takes a new
        form with odds of ``UNSEEN_FORMS`` to n, and new forms lie in the classes that it is confused with.
        """
        unseen = (chances * self.confused.T[labels]).sum(axis=1) * c.UNSEEN_FORMS / self.calibration.sizes[labels]
        return shares(chances + unseen[:, None] * np.eye(len(self.noise))[labels])
