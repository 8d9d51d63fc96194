"""Features as one byte a value."""

from dataclasses import dataclass

import numpy as np

from sits_clean.runtime.compiled import kernel

BINS = 256
ROWS_FOR_EDGES = 20_000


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


def bin_features(x: np.ndarray, most: int = BINS) -> BinnedFeatures:
    """Cut each finite feature into at ``most`` so many bins of about equal counts, halfway between values."""
    bins = np.zeros(x.shape[::-1], np.uint8)
    edges = np.full((x.shape[1], BINS), np.inf, np.float32)
    for f in range(x.shape[1]):
        column = x[:, f].astype(np.float32)
        ordered = np.sort(column[:: max(1, len(x) // ROWS_FOR_EDGES)])
        steps = np.flatnonzero(ordered[1:] > ordered[:-1])  # the last place of each value but the largest
        if len(steps) >= most:
            quantiles = np.arange(1, most) * len(ordered) // most
            steps = steps[np.unique(np.searchsorted(steps, quantiles).clip(max=len(steps) - 1))]
        below, above = ordered[steps], ordered[steps + 1]
        halfway = below / 2 + above / 2
        edges[f, : len(steps)] = np.where(halfway < above, halfway, below)
        _place(column, edges[f], bins[f])
    return BinnedFeatures(bins, edges)
