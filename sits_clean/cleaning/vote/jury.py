"""Four classifiers that give an opinion on a parcel without having seen it.

They fail in different ways: the forest finds local rules, the kernel ridge smooth boundaries, and two sets of
Student densities, one on the leading axes only, do best with few parcels. All but the forest are made of sums
over parcels, so leaving a fold out is a subtraction.
"""

from operator import call

import numpy as np

from sits_clean.cleaning.vote.blind_forest import BlindForest, with_slopes
from sits_clean.runtime.threads import in_threads
from sits_clean.trees.binning import bin_features
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.grower import grow_tree

FOLDS = 10
OTHER_UNIT = 30
AXES = 48  # principal components kept for the ridge and the densities
LEADING_AXES = 8
LANDMARKS = 200
RIDGE = 0.3
TAILS = 8  # degrees of freedom of the densities
POOLED = 2.0  # parcels per axis that the scatter of all classes counts for in each class's own
FOREST_FLOOR, RIDGE_FLOOR = 0.02, 0.05  # no vote at all is not proof
DAMPING = 15  # log odds beyond which the densities' opinion grows only slowly


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """``(points, others)`` squared Euclidean distances."""
    return np.maximum((points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * points @ others.T, 0)


def feature_scale(x: np.ndarray) -> np.ndarray:
    """Divisors that give the features a total variance of 1; infinite for a constant one.

    A date that varies little holds mostly sensor noise, and is not magnified. A feature that varies far less
    than the others must be in another unit, and is.
    """
    spread = x.std(axis=0, dtype=float)
    varies = spread > 1e-6 * np.abs(x).max(axis=0)  # by more than the rounding of a float32 mean
    usual = np.quantile(spread, 0.75)
    scale = np.where(varies, np.where(OTHER_UNIT * spread > usual, np.maximum(spread, usual), spread), np.inf)
    return scale * (np.linalg.norm(spread / scale) or 1)


class Panel:
    """The profiles that juries learn from, in the forms that do not change between rounds."""

    def __init__(self, profiles: np.ndarray, rng: np.random.Generator) -> None:
        self.centre, scale = profiles.mean(axis=0, dtype=float), feature_scale(profiles)
        standard = (profiles - self.centre) / scale
        self.projection = np.linalg.eigh(standard.T @ standard)[1][:, -AXES:] / scale[:, None]
        self.points = self.project(profiles)
        self.landmarks = self.points[rng.permutation(len(profiles))[:LANDMARKS]]
        self.bumps = self.similarities(self.points)
        self.penalty = RIDGE * self.similarities(self.landmarks) + 1e-5 * np.eye(len(self.landmarks))
        self.binned = bin_features(with_slopes(profiles))

    def project(self, profiles: np.ndarray) -> np.ndarray:
        """Principal components of the scaled profiles, the leading ones last."""
        return (profiles - self.centre) @ self.projection

    def similarities(self, points: np.ndarray) -> np.ndarray:
        """The Gaussian kernel between points and the landmarks."""
        return np.exp(-squared_distances(points, self.landmarks) / 2)


def _products(points: np.ndarray) -> np.ndarray:
    """Each point's flattened outer product, after appending a 1: its moments of order 0, 1 and 2."""
    padded = np.column_stack([points, np.ones(len(points))])
    return np.einsum("ni,nj->nij", padded, padded).reshape(len(points), padded.shape[1] ** 2)


class _Students:
    """One multivariate Student density per class, from each class's sum of ``_products``."""

    def __init__(self, moments: np.ndarray) -> None:
        self.axes = axes = moments.shape[1] - 1
        mass = moments[:, -1:, -1:] + 0.01
        mean = moments[:, :-1, -1:] / mass
        scatter = moments[:, :-1, :-1] - mass * mean * mean.mT
        pooled = scatter.sum(axis=0) / mass.sum()
        # With about as many axes as parcels, even the pooled scatter needs shrinking toward a sphere.
        pooled += np.eye(axes) * (np.trace(pooled) * (0.3 / mass.sum() + 1e-3 / axes) + 1e-9)
        precision = np.linalg.inv((scatter + POOLED * axes * pooled) / (mass + POOLED * axes))
        pull = -precision @ mean
        self.form = np.block([[precision, pull], [pull.mT, -mean.mT @ pull]]).reshape(len(mass), -1).T
        self.offset = np.linalg.slogdet(precision)[1] / 2 + np.log(mass.ravel())

    def opinion(self, points: np.ndarray) -> np.ndarray:
        distances = np.maximum(_products(points[:, -self.axes :]) @ self.form, 0)
        density = self.offset - (TAILS + self.axes) / 2 * np.log1p(distances / TAILS)
        # Real profiles are not elliptical, which makes raw odds about three times too bold, and extreme ones more.
        return -DAMPING / 3 * np.log1p((density.max(axis=1, keepdims=True) - density) / DAMPING)


class Jury:
    """The four classifiers, fitted to ``beliefs``: each panel parcel's probability of being each class."""

    def __init__(
        self,
        panel: Panel,
        beliefs: np.ndarray,
        bags: np.ndarray,
        votes: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        self.panel, classes = panel, beliefs.shape[1]
        cumulative = beliefs.cumsum(axis=1, dtype=np.float32)[:, :-1]

        def grow(rows: np.ndarray, rng: np.random.Generator) -> FlatTrees:
            drawn = (cumulative[rows] <= rng.random((len(rows), 1), np.float32)).sum(axis=1)
            return grow_tree(panel.binned, rows, drawn, 1, classes, rng, quick=True)

        self.forest = BlindForest.grow(grow, bags, votes, rng, n_jobs)

        def sums(rows: np.ndarray) -> tuple[np.ndarray, ...]:
            bumps = panel.bumps[rows]
            return beliefs[rows].T @ _products(panel.points[rows]), bumps.T @ bumps, bumps.T @ beliefs[rows]

        by_fold = map(np.array, zip(*in_threads(sums, _folds(bags), n_jobs), strict=True))
        moments, gram, targets = (totals.sum(axis=0) - totals for totals in by_fold)  # each without its own fold
        self.priors = moments[:, :, -1] / moments[:, :, -1].sum(axis=1, keepdims=True)
        targets -= targets.sum(axis=2, keepdims=True) * self.priors[:, None]
        side = panel.points.shape[1] + 1

        def fit(fold: int) -> tuple[list[_Students], np.ndarray]:
            squares = moments[fold].reshape(classes, side, side)
            students = [_Students(squares[:, -axes - 1 :, -axes - 1 :]) for axes in (AXES, LEADING_AXES)]
            return students, np.linalg.solve(gram[fold] + panel.penalty, targets[fold])

        self.students, self.ridges = zip(*in_threads(fit, range(FOLDS), n_jobs), strict=True)

    def opinions(self, profiles: np.ndarray, bags: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
        """Log scores, ``(4, parcels, classes)``: the forest's, the ridge's and both densities'."""
        opinions = np.empty((4, len(profiles), self.priors.shape[1]))

        def hear_forest() -> None:
            opinions[0] = np.log(self.forest.shares(with_slopes(profiles), bags) + FOREST_FLOOR)

        def hear_others() -> None:
            for fold, rows in enumerate(_folds(bags)):
                points = self.panel.project(profiles[rows])
                fitted = self.priors[fold] + self.panel.similarities(points) @ self.ridges[fold]
                opinions[1, rows] = np.log(fitted.clip(0) + RIDGE_FLOOR)
                opinions[2:, rows] = [students.opinion(points) for students in self.students[fold]]

        list(in_threads(call, [hear_forest, hear_others], n_jobs))
        return opinions


def _folds(bags: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(bags % FOLDS == fold) for fold in range(FOLDS)]
