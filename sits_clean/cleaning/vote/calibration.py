"""From the classifiers' scores to class probabilities."""

import numpy as np

from sits_clean.cleaning.vote import constants as c


def shares(weights: np.ndarray) -> np.ndarray:
    """Scale the last axis to a sum of 1."""
    return weights / weights.sum(axis=-1, keepdims=True)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log scores, along the last axis. None is exactly 0."""
    return shares(np.exp((scores - scores.max(axis=-1, keepdims=True)).clip(-70)))


class Calibration:
    """A logarithmic opinion pool (Genest and Zidek, 1986), fitted to labels that the classifiers did not see.

    With scores ``s[m, k]`` from classifier ``m`` for class ``k``, and the classes' shares ``π``::

        log p[k] = e · (Σ weights[m] · s[m, k] + offsets[k]) + (1 - e) · log π[k] + constant

    ``e``, from 0 to 1, is the evidence that the parcel offers. Without any, its probabilities are the shares.
    """

    def __init__(self, sizes: np.ndarray) -> None:
        self.sizes, self.weights, self.offsets = sizes, np.array(c.USUAL_WEIGHTS), np.zeros(len(sizes))

    def probabilities(self, scores: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """``(parcels, classes)``. Classifiers tested on n parcels cannot vouch for odds much beyond n to 1."""
        pooled = np.tensordot(self.weights, scores, 1) + self.offsets
        weakened = evidence[:, None] * pooled + (1 - evidence[:, None]) * np.log(self.sizes)
        return shares(softmax(weakened) + 1 / (self.sizes.sum() * len(self.sizes)))

    def refit(self, scores: np.ndarray, evidence: np.ndarray, likelihoods: np.ndarray, counts: np.ndarray) -> None:
        """Take one scoring step on ``Σ counts · log Σ p[k] · likelihoods[k]``, under normal priors.

        Weights stay positive, because a difference between two classifiers could reveal the label that both left out.
        """
        chances = self.probabilities(scores, evidence)
        residuals = (shares(chances * likelihoods) - chances) * evidence[:, None]
        slopes = np.einsum("mnk,nk->nm", scores, residuals)
        usual = np.array(c.USUAL_WEIGHTS)
        stiffness = (c.WEIGHT_SPREAD * usual) ** -2
        gradient = counts @ slopes - stiffness * (self.weights - usual)
        curvature = counts * slopes.T @ slopes + np.diag(stiffness)
        self.weights = (self.weights + np.linalg.solve(curvature, gradient)).clip(0)
        pull = counts @ residuals - self.offsets / c.OFFSET_SPREAD**2
        self.offsets += pull / (counts @ (chances * (1 - chances)) + c.OFFSET_SPREAD**-2)
