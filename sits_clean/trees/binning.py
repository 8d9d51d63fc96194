"""Features as one byte a value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sits_clean.runtime.compiled import kernel
from sits_clean.runtime.threads import in_threads

BINS = 256
ROWS_FOR_EDGES, VALUES_AT_A_TIME = 20_000, 250_000


@dataclass(frozen=True)
class BinnedFeatures:
    """Features as quantile bins: ``x[i, f] <= edges[f, b]`` exactly when ``bins[f, i] <= b``."""

    bins: np.ndarray  # uint8, (features, rows)
    edges: np.ndarray  # float32, (features, BINS)


@kernel
def _place(planes: np.ndarray, edges: np.ndarray, count: int, bins: np.ndarray, start: int) -> None:
    """Binary search among ``count`` bins, a power of 2, all rows in step and without branches."""
    found = np.empty(planes.shape[1], np.uint32)  # searching in bytes would compile to branches
    for f in range(len(planes)):
        half, column, own = np.uint32(count // 2), planes[f], edges[f]
        for row in range(len(column)):
            found[row] = 0
        while half:
            for row in range(len(column)):
                found[row] += half * (own[np.uint32(found[row] + half - 1)] < column[row])
            half = np.uint32(half >> 1)
        for row in range(len(column)):
            bins[f, start + row] = found[row]


def bin_features(
    x: np.ndarray, most: int = BINS, derive: Callable[[np.ndarray], np.ndarray] = np.asarray, n_jobs: int | None = 1
) -> BinnedFeatures:
    """Cut each finite feature into at ``most`` so many bins of about equal counts, halfway between values.

    The features are ``derive(x)``, which is applied to some rows at a time, so that it is never in memory whole.
    """
    sample = np.array(derive(x[:: max(1, len(x) // ROWS_FOR_EDGES)]).T, np.float32, order="C")
    sample.sort()
    edges = np.full((len(sample), BINS), np.inf, np.float32)
    for f, ordered in enumerate(sample):
        steps = np.flatnonzero(ordered[1:] > ordered[:-1])  # the last place of each value but the largest
        if len(steps) >= most:
            quantiles = np.arange(1, most) * len(ordered) // most
            steps = steps[np.unique(np.searchsorted(steps, quantiles).clip(max=len(steps) - 1))]
        below, above = ordered[steps], ordered[steps + 1]
        halfway = below / 2 + above / 2
        edges[f, : len(steps)] = np.where(halfway < above, halfway, below)
    bins, step = np.zeros((len(edges), len(x)), np.uint8), 1 + VALUES_AT_A_TIME // len(edges)

    def place(start: int) -> None:
        planes = np.require(derive(x[start : start + step]).T, np.float32, ["C", "W"])
        _place(planes, edges, 1 << (most - 1).bit_length(), bins, start)

    list(in_threads(place, range(0, len(x), step), n_jobs))
    return BinnedFeatures(bins, edges)
