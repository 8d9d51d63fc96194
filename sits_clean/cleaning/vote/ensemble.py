"""A cross-fitted ensemble: three classifiers that score a parcel without having seen it.

They fail in different ways. The forest finds local rules, the kernel ridge regression finds smooth boundaries, and
the discriminant does best with few parcels. The last two are made of sums over parcels, so that leaving a fold out
is a subtraction.
"""

import numpy as np

from sits_clean.cleaning.vote import constants as c
from sits_clean.cleaning.vote.features import Features, FeatureSpace
from sits_clean.cleaning.vote.forest import CrossFittedForest
from sits_clean.runtime.threads import in_threads, threads_worth
from sits_clean.trees.binning import bin_features
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.grower import grow_tree


class TrainingSet:
    """The profiles that every round learns from."""

    def __init__(self, features: Features, space: FeatureSpace) -> None:
        self.features = features
        self.binned = bin_features(self.features.slopes)
        self.penalty = c.RIDGE * space.landmark_kernel + 1e-6 * np.eye(len(space.landmarks))


def _products(points: np.ndarray) -> np.ndarray:
    """Each point's flattened outer product, after appending a 1: its moments of order 0, 1 and 2."""
    padded = np.column_stack([points, np.ones(len(points))])
    return np.einsum("ni,nj->nij", padded, padded).reshape(len(points), padded.shape[1] ** 2)


class StudentDiscriminant:
    """Regularised discriminant analysis (Friedman, 1989) with a multivariate Student density for each class.

    ``moments`` holds each class's sum of outer products, as ``(classes, axes + 1, axes + 1)``.
    """

    def __init__(self, moments: np.ndarray) -> None:
        self.axes = axes = moments.shape[1] - 1
        mass = moments[:, -1:, -1:] + 0.01
        mean = moments[:, :-1, -1:] / mass
        scatter = moments[:, :-1, :-1] - mass * mean * mean.mT
        pooled = scatter.sum(axis=0) / mass.sum()
        pooled += np.eye(axes) * (
            np.trace(pooled) * (c.SPHERICAL_SCATTER / mass.sum() + c.SPHERICAL_FLOOR / axes) + 1e-9
        )
        borrowed = c.POOLED_SCATTER * axes
        precision = np.linalg.inv((scatter + borrowed * pooled) / (mass + borrowed))
        pull = -precision @ mean
        self.form = np.block([[precision, pull], [pull.mT, -mean.mT @ pull]]).reshape(len(mass), -1).T
        self.offset = np.linalg.slogdet(precision)[1] / 2 + np.log(mass.ravel())

    def log_scores(self, points: np.ndarray) -> np.ndarray:
        """The log odds of each class against the likeliest, which grow only logarithmically beyond ``DAMPING``."""
        distances = np.maximum(_products(points) @ self.form, 0)
        density = self.offset - (c.DEGREES_OF_FREEDOM + self.axes) / 2 * np.log1p(distances / c.DEGREES_OF_FREEDOM)
        return -c.DAMPING * np.log1p((density.max(axis=1, keepdims=True) - density) / c.DAMPING)


class Ensemble:
    """The three classifiers, fitted to ``beliefs``: each training parcel's probability of being each class."""

    def __init__(
        self,
        training: TrainingSet,
        beliefs: np.ndarray,
        bags: np.ndarray,
        votes: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        self.classes = classes = beliefs.shape[1]
        n_jobs = threads_worth(len(bags), n_jobs)
        cumulative = beliefs.cumsum(axis=1, dtype=np.float32)[:, :-1]

        def grow(rows: np.ndarray, rng: np.random.Generator) -> FlatTrees:
            drawn = (cumulative[rows] <= rng.random((len(rows), 1), np.float32)).sum(axis=1)
            return grow_tree(training.binned, rows, drawn, 1, classes, rng, quick=True)

        self.forest = CrossFittedForest.grow(grow, bags, votes, rng, n_jobs)
        _, kernel, points = training.features

        def sums(rows: np.ndarray) -> tuple[np.ndarray, ...]:
            basis = kernel[rows]
            return beliefs[rows].T @ _products(points[rows]), basis.T @ basis, basis.T @ beliefs[rows]

        by_fold = map(np.array, zip(*in_threads(sums, _folds(bags), n_jobs), strict=True))
        moments, gram, targets = (totals.sum(axis=0) - totals for totals in by_fold)  # each without its own fold
        mass = moments[:, :, -1] + 1e-9
        self.priors = mass / mass.sum(axis=1, keepdims=True)
        targets -= targets.sum(axis=2, keepdims=True) * self.priors[:, None]

        def fit(fold: int) -> tuple[StudentDiscriminant, np.ndarray]:
            discriminant = StudentDiscriminant(moments[fold].reshape(classes, points.shape[1] + 1, -1))
            return discriminant, np.linalg.solve(gram[fold] + training.penalty, targets[fold])

        self.discriminants, self.ridges = zip(*in_threads(fit, range(c.FOLDS), n_jobs), strict=True)

    def log_scores(self, features: Features, bags: np.ndarray) -> np.ndarray:
        """``(3, parcels, classes)``: the scores of the forest, the ridge and the discriminant."""
        scores = np.empty((3, len(bags), self.classes))
        scores[0] = np.log(self.forest.shares(features.slopes, bags) + c.FOREST_FLOOR)
        for fold, rows in enumerate(_folds(bags)):
            fitted = self.priors[fold] + features.kernel[rows] @ self.ridges[fold]
            scores[1, rows] = np.log(fitted.clip(0) + c.RIDGE_FLOOR)
            scores[2, rows] = self.discriminants[fold].log_scores(features.components[rows])
        return scores


def _folds(bags: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(bags % c.FOLDS == fold) for fold in range(c.FOLDS)]
