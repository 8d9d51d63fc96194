"""Telling classes that shade into each other from labels that were swapped."""

import numpy as np

from sits_clean.cleaning.vote.jury import squared_distances

ONE_CLUSTER_TO_TWO = (0.66, 0.71)  # shares of the variance that the cut explains
VALLEY_TO_PLAIN = (0.6, 0.85)  # densities between two classes, as a share of that at their centres
NEGLIGIBLE_RATE = 0.02


def _apartness(points: np.ndarray, second: np.ndarray) -> float:
    """From 0 to 1, how clearly two believed classes form two clusters, and not one that was cut in half.

    Along their discriminant axis, cutting a normal law in two explains 64% of its variance; a real gap explains more.
    So does cutting a flat stretch of a longer continuum, which is why the gap must also be a valley.
    """
    if min(second.sum(), (~second).sum()) < 3:
        return 0.0
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.lstsq(centred, second - second.mean())[0]
    first_centre, second_centre = along[~second].mean(), along[second].mean()
    middle, reach = (first_centre + second_centre) / 2, abs(second_centre - first_centre) / 4
    explained = np.corrcoef(along, along > middle)[0, 1] ** 2
    between, *around = ((np.abs(along - place) < reach).sum() for place in (middle, first_centre, second_centre))
    dip = np.interp(between / (np.mean(around) + 1), VALLEY_TO_PLAIN, [1, 0])
    return float(min(dip, np.interp(np.nan_to_num(explained), ONE_CLUSTER_TO_TWO, [0, 1])))


def _rate_between_distant_classes(rates: np.ndarray, points: np.ndarray, likeliest: np.ndarray) -> float:
    """The noise that cannot be overlap: the median rate over the third of the pairs that lie furthest apart."""
    present = np.unique(likeliest)
    if len(present) < 3:
        return 0.0
    centres = np.array([points[likeliest == c].mean(axis=0) for c in present])
    distances = squared_distances(centres, centres)
    far = distances >= np.quantile(distances[np.triu_indices(len(present), 1)], 2 / 3) * (1 - 1e-9)
    return float(np.median(rates[np.ix_(present, present)][far]))


def without_overlap(rates: np.ndarray, points: np.ndarray, likeliest: np.ndarray) -> np.ndarray:
    """Take out the confusion that two classes have in both directions, unless they are two clusters.

    Twins that the profiles barely separate, such as wheat and barley, carry each other's label even in their cores.
    """
    rates = rates.copy()
    usual = _rate_between_distant_classes(rates, points, likeliest)
    mutual = np.minimum(rates, rates.T) - usual
    for one, other in np.argwhere(np.triu(mutual > NEGLIGIBLE_RATE)):
        pair = (likeliest == one) | (likeliest == other)
        overlap = mutual[one, other] * (1 - _apartness(points[pair], likeliest[pair] == other))
        rates[[one, other], [other, one]] -= overlap
    return rates
