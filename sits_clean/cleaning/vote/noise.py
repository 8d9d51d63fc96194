"""How declared labels arise from true classes.

A parcel's true class follows the jury's pooled opinion, and its label follows from the true class by
``flips[true, declared]``. Both parts are fitted to the declared labels, which the jury did not see.
"""

from __future__ import annotations

import numpy as np

from sits_clean.cleaning.vote.overlap import without_overlap

USUAL_WEIGHTS = np.array([0.7, 0.4, 0.8, 0.5])  # in the order of the jury's opinions
RATES = 0.43 * np.linspace(0, 1, 16) ** 2.5 + 1e-4  # the values that one flip rate may take
MOST_FLIPPED = 0.6  # of one class, over all wrong labels
FREE_RATE, LONE_RATE = 0.05, 0.25  # what any pair may reach, and what a pair of classes of equal size may
WEIGHT_PRECISION, SHARPNESS_PRECISION, OFFSET_PRECISION = 5.0, 15.0, 10.0  # of the prior; sharpness is the weights' sum
ABOVE_OTHERS = 1.6  # times the other classes' highest rates, which any pair may reach too
INERTIA = 0.6  # rates that fell too fast would teach the next jury the wrong labels again
TEMPERING = 0.8  # the slope of true on predicted log odds, over tables with injected noise
STEPS = 3
PRIOR_STEPS = 30


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)


def _softmax(scores: np.ndarray) -> np.ndarray:
    return _shares(np.exp(scores - scores.max(axis=1, keepdims=True)) + 1e-30)


def _pool(opinions: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """Class probabilities from one weight per expert, followed by one offset per class."""
    return _softmax(np.tensordot(parameters[: len(opinions)], opinions, 1) + parameters[len(opinions) :])


def _centrality(chances: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """How deep each parcel lies inside the class given for it, by rank: near 0 at the edge, 1 at the core."""
    rivals = np.where(np.arange(chances.shape[1]) == classes[:, None], 0, chances).max(axis=1)
    order = np.lexsort((-rivals / chances[np.arange(len(classes)), classes], classes))
    sizes = np.bincount(classes)
    rank = np.argsort(order) - (sizes.cumsum() - sizes)[classes]
    return np.minimum(1, (rank + 0.5) / (0.8 * sizes[classes]))


def _skill(chances: np.ndarray, labels: np.ndarray) -> float:
    """How much better than shuffled labels these are predicted, in standard deviations."""
    shares = np.bincount(labels, minlength=chances.shape[1]) / len(labels)
    chances = chances - chances.mean(axis=0)
    chances -= (chances @ shares)[:, None]
    return chances[np.arange(len(labels)), labels].sum() / np.sqrt((chances**2 @ shares).sum() + 1e-9)


def _plausible(rates: np.ndarray, mass: np.ndarray, most: float) -> np.ndarray:
    """A flip matrix from off-diagonal rates, limited so that no class can swallow its twin.

    Two classes that overlap fit the labels as well as one class that is often given the other's name. A rate
    may therefore exceed what the other classes show only while the class that it feeds holds its own ground.
    """
    others = 1 - np.eye(len(rates))
    rates = rates * others
    elsewhere = _shares(mass * others) @ rates.max(axis=1, keepdims=True)
    ground = np.minimum(1, mass / mass[:, None]) ** 2
    rates = np.minimum(rates, np.maximum(LONE_RATE * ground, np.maximum(FREE_RATE, ABOVE_OTHERS * elsewhere)))
    rates *= most / np.maximum(rates.sum(axis=1, keepdims=True), most)
    return rates + np.diag(1 - rates.sum(axis=1))


def tempered(posterior: np.ndarray, declared: np.ndarray) -> np.ndarray:
    """A posterior less bold about whether the one-hot ``declared`` class is wrong, and about what is right.

    A jury that has learnt from its own earlier verdicts is a little too sure of them.
    """
    others = posterior * (1 - declared)
    right, wrong = _shares(np.column_stack([(posterior * declared).sum(axis=1), others.sum(axis=1)]) ** TEMPERING).T
    return right[:, None] * declared + wrong[:, None] * _shares(others**TEMPERING)


class NoiseModel:
    """The weights of the jury's opinions and the flip matrix.

    It starts from the opinions of a jury that believed every label, and takes all their dissent for noise.
    A start from no noise would stay there, since that jury has learnt to predict the wrong labels too.
    """

    def __init__(self, opinions: np.ndarray, labels: np.ndarray) -> None:
        classes = opinions.shape[2]
        self.labels, self.usual = labels, np.concatenate([USUAL_WEIGHTS, np.zeros(classes)])
        self.parameters = self.usual
        self.first_chances = _pool(opinions, self.parameters)
        # Profiles that do not predict the labels at all cannot tell which of them are wrong.
        self.most = np.interp(_skill(self.first_chances, labels), [2, 4], [0.02, MOST_FLIPPED])
        even = 0.7 * np.eye(classes) + 0.3 / classes
        counts = _shares(self.first_chances**3).T @ np.eye(classes)[labels] + 3 * even
        self.flips = _plausible(0.7 * _shares(counts) + 0.3 * even, counts.sum(axis=1), self.most)

    def posterior(self, opinions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each parcel's class probabilities from its profile and its label."""
        # A jury tested on n parcels cannot vouch for odds much beyond n to 1.
        chances = _pool(opinions, self.parameters) + 1 / self.first_chances.size
        return _shares(chances * self.flips.T[labels])

    def update(self, opinions: np.ndarray, points: np.ndarray) -> None:
        """Refit to a new jury's opinions of the same parcels, whose principal components are ``points``."""
        for _ in range(STEPS):
            chances = _pool(opinions, self.parameters)
            rates = without_overlap(self._rates(chances), points, chances.argmax(axis=1))
            flips = _plausible(rates, chances.sum(axis=0), self.most)
            self.flips = INERTIA * self.flips + (1 - INERTIA) * flips
            self._reweigh(opinions, chances)

    def _rates(self, chances: np.ndarray) -> np.ndarray:
        """Each flip rate's posterior mean, under a prior that is learnt from all the rates together.

        That prior gathers at zero on clean labels, at one value under random noise, and at two when a few
        pairs are confused. The evidence comes from the core of each class, where a foreign label cannot be
        put down to overlap. The first jury has a say in what the core is, because it has not yet been
        taught where the boundaries are.
        """
        classes, likeliest = len(self.flips), chances.argmax(axis=1)
        weight = _centrality(chances, likeliest) * _centrality(self.first_chances, likeliest)
        leverage = chances / (chances * self.flips.T[self.labels]).sum(axis=1, keepdims=True)
        weight, leverage = weight.astype(np.float32), leverage.astype(np.float32)
        change = (RATES - self.flips[:, :, None]).astype(np.float32)
        evidence = np.zeros(change.shape)
        for label in range(classes):
            rows = self.labels == label
            # Raising a rate makes its declared label likelier, and its true label less so.
            gained = 1 + leverage[rows, :, None] * change[:, label]
            lost = 1 - leverage[rows, label, None, None] * change[label]
            evidence[:, label] += np.tensordot(weight[rows], np.log(np.maximum(gained, 1e-9)), 1)
            evidence[label] += np.tensordot(weight[rows], np.log(np.maximum(lost, 1e-9)), 1)
        pairs = ~np.eye(classes, dtype=bool)
        likelihood, prior = _softmax(evidence[pairs]), np.ones(len(RATES))
        for _ in range(PRIOR_STEPS):
            prior = prior * (1 / (likelihood @ prior) @ likelihood) + 1 / len(RATES)
        rates = np.zeros((classes, classes))
        rates[pairs] = _shares(likelihood * prior) @ RATES
        return rates

    def _reweigh(self, opinions: np.ndarray, chances: np.ndarray) -> None:
        """One scoring step on the labels' likelihood, under a normal prior around the usual weights.

        Weights stay positive: a difference between two experts could reveal the label that both left out.
        """
        experts, flips = len(opinions), self.flips.T[self.labels]
        stiffness = np.diag(np.repeat([WEIGHT_PRECISION, OFFSET_PRECISION], [experts, len(self.flips)]))
        stiffness[:experts, :experts] += SHARPNESS_PRECISION

        def fit(parameters: np.ndarray, chances: np.ndarray) -> float:
            shift = parameters - self.usual
            return np.log((chances * flips).sum(axis=1)).sum() - shift @ stiffness @ shift / 2

        residual = _shares(chances * flips) - chances
        slopes = np.column_stack([np.einsum("enk,nk->ne", opinions, residual), residual])
        gradient = slopes.sum(axis=0) - stiffness @ (self.parameters - self.usual)
        is_weight = np.arange(len(gradient)) < experts
        free = ~is_weight | (self.parameters > 0) | (gradient > 0)
        step = np.zeros(len(gradient))
        step[free] = np.linalg.solve((slopes.T @ slopes + stiffness)[free][:, free], gradient[free])
        before = fit(self.parameters, chances)
        for length in (1, 0.3, 0.1):
            trial = (self.parameters + length * step).clip(np.where(is_weight, 0, -np.inf))
            if fit(trial, _pool(opinions, trial)) > before:
                self.parameters = trial
                return
