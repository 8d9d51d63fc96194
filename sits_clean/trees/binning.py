"""Features as one byte a value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sits_clean.runtime.compiled import kernel

BINS = 256
ROWS_FOR_EDGES, ROWS_AT_A_TIME = 20_000, 8192


@dataclass(frozen=True)
class BinnedFeatures:
    """Features as quantile bins: ``x[i, f] <= edges[f, b]`` exactly when ``bins[f, i] <= b``."""

    bins: np.ndarray  # uint8, (features, rows)
    edges: np.ndarray  # float32, (features, BINS)


@kernel
def _place(column: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    """Binary search, all rows in step and without branches."""
    half = BINS // 2
    while half:
        for row in range(len(column)):
            bins[row] += half * (edges[np.uint8(bins[row] + half - 1)] < column[row])
        half //= 2


def bin_features(
    x: np.ndarray, most: int = BINS, derive: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> BinnedFeatures:
    """Cut each finite feature into at ``most`` so many bins of about equal counts, halfway between values.

    The features are ``derive(x)``, which is applied to some rows at a time, so that it is never in memory whole.
    """
    sample = derive(x[:: max(1, len(x) // ROWS_FOR_EDGES)]).astype(np.float32)
    edges = np.full((sample.shape[1], BINS), np.inf, np.float32)
    for f, ordered in enumerate(np.sort(sample.T)):
        steps = np.flatnonzero(ordered[1:] > ordered[:-1])  # the last place of each value but the largest
        if len(steps) >= most:
            quantiles = np.arange(1, most) * len(ordered) // most
            steps = steps[np.unique(np.searchsorted(steps, quantiles).clip(max=len(steps) - 1))]
        below, above = ordered[steps], ordered[steps + 1]
        halfway = below / 2 + above / 2
        edges[f, : len(steps)] = np.where(halfway < above, halfway, below)
    bins = np.zeros((len(edges), len(x)), np.uint8)
    for start in range(0, len(x), ROWS_AT_A_TIME):
        rows = slice(start, start + ROWS_AT_A_TIME)
        for f, column in enumerate(np.array(derive(x[rows]).T, np.float32, order="C")):
            _place(column, edges[f], bins[f, rows])
    return BinnedFeatures(bins, edges)
