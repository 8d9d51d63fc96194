"""The forms in which the classifiers read a profile."""

from typing import NamedTuple

import numpy as np

from sits_clean.cleaning.vote import constants as c


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """``(points, others)`` squared Euclidean distances."""
    squares = points @ (-2 * others.T)
    squares += (points**2).sum(axis=1)[:, None]
    squares += (others**2).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def parts(rows: np.ndarray, width: int) -> list[np.ndarray]:
    """Split ``rows`` so that an array of ``width`` values a row stays small, however long the table is."""
    return np.array_split(rows, 1 + len(rows) * width // c.VALUES_PER_TASK)


def feature_scale(x: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Divisors that give the columns a total variance of 1; infinite for a constant one.

    A date that varies less than is usual in its band holds mostly sensor noise, and is not magnified. A column that
    varies far less must be in another unit, and is.
    """
    spread = x.std(axis=0, dtype=float)
    varies = spread > 1e-6 * np.abs(x).max(axis=0)  # by more than the rounding of a float32 mean
    usual = np.empty(len(spread))
    for band in np.unique(bands):
        usual[bands == band] = np.quantile(spread[bands == band], 0.75)
    scale = np.where(varies, np.where(c.OTHER_UNIT * spread > usual, np.maximum(spread, usual), spread), np.inf)
    return scale * (np.linalg.norm(spread / scale) or 1)


def with_slopes(x: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Profiles beside their slopes within each band, raw and smoothed, which a tree cannot form by itself."""
    columns = [x]
    for band in np.unique(bands):
        series = x[:, bands == band]
        smooth = (series[:, :-2] + 2 * series[:, 1:-1] + series[:, 2:]) / 4
        columns += [np.diff(series, axis=1), smooth, smooth[:, 2:] - smooth[:, :-2]]
    return np.ascontiguousarray(np.hstack(columns, dtype=np.float32))


def principal_axes(centred: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most ``count`` leading axes, as columns, in time proportional to the size of the table.

    This is the randomised range finder of Halko, Martinsson and Tropp (2011) with two power iterations. It is exact
    up to twice ``count`` columns.
    """
    basis = rng.standard_normal((centred.shape[1], min(2 * count, *centred.shape)))
    for _ in range(2):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    reduced = centred @ basis
    return basis @ np.linalg.eigh(reduced.T @ reduced)[1][:, -count:]


class Features(NamedTuple):
    """Some parcels' profiles, in one form for each classifier."""

    slopes: np.ndarray
    kernel: np.ndarray
    components: np.ndarray


class FeatureSpace:
    """Principal components and Nyström features (Williams and Seeger, 2001), learnt from the training profiles.

    The kernel is ``exp(-d / 2)``, where ``d`` is the distance to a landmark after the leading components have been
    brought to about equal variance.
    """

    def __init__(self, profiles: np.ndarray, bands: np.ndarray, rng: np.random.Generator) -> None:
        self.bands, self.centre = bands, profiles.mean(axis=0, dtype=float)
        scale = feature_scale(profiles, bands)
        self.projection = principal_axes((profiles - self.centre) / scale, c.COMPONENTS, rng) / scale[:, None]
        points = self.components(profiles)
        variances, axes = np.linalg.eigh(points.T @ points)
        whitening = axes / np.sqrt(variances + c.WHITENING_FLOOR * variances.mean() + 1e-9)
        self.whitening = whitening / (np.sqrt((points @ whitening).var(axis=0).sum()) or 1)
        landmarks = points[rng.permutation(len(points))[: c.LANDMARKS]]
        self.landmarks = landmarks @ self.whitening
        self.landmark_kernel = self._kernel(landmarks)

    def __call__(self, profiles: np.ndarray) -> Features:
        points = self.components(profiles)
        return Features(with_slopes(profiles, self.bands), self._kernel(points), points)

    def components(self, profiles: np.ndarray) -> np.ndarray:
        """Principal components, in units in which the training profiles have a total variance of about 1."""
        return (profiles - self.centre) @ self.projection

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        return np.exp(-np.sqrt(squared_distances(points @ self.whitening, self.landmarks)) / 2)
