"""Features that a tree cannot form by itself, since each of its splits looks at one value."""

import numpy as np

from sits_clean.runtime.compiled import kernel

LAGS = (1, 3)  # in steps
CONTRASTS = 16


@kernel
def _combine(x: np.ndarray, weights: np.ndarray, out: np.ndarray, first: int) -> None:
    # Unlike a matrix product, this rounds a row alike in a batch of any size, so the blocks cannot change a map.
    columns, sums = np.empty((len(weights), 64), np.float32), np.empty(64, np.float32)
    for start in range(0, len(x), 64):
        size = min(64, len(x) - start)
        for row in range(size):
            for feature in range(len(weights)):
                columns[feature, row] = x[start + row, feature]
        for combination in range(weights.shape[1]):
            for row in range(size):
                sums[row] = 0
            for feature in range(len(weights)):
                weight = weights[feature, combination]
                for row in range(size):
                    sums[row] += weight * columns[feature, row]
            for row in range(size):
                out[start + row, first + combination] = sums[row]


def combined(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``x @ weights`` for float32 arrays."""
    out = np.empty((len(x), weights.shape[1]), np.float32)
    _combine(x, weights, out, 0)
    return out


@kernel
def _differences(x: np.ndarray, dates: int, out: np.ndarray) -> None:
    for row in range(len(x)):
        values, at = x[row], x.shape[1]
        for feature in range(at):
            out[row, np.uint32(feature)] = values[np.uint32(feature)]
        for lag in LAGS:
            for date in range(dates - lag):
                out[row, np.uint32(at + date)] = values[np.uint32(date + lag)] - values[np.uint32(date)]
            at += max(dates - lag, 0)


def derived_count(contrasts: np.ndarray) -> int:
    """The number of columns that ``with_derived`` adds."""
    return sum(max(len(contrasts) - lag, 0) for lag in LAGS) + contrasts.shape[1]


def with_derived(x: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """Profiles, followed by the differences of the index between dates and by weighted sums of its dates.

    ``contrasts`` has a row for each date of the index, whose columns come first in ``x``, and a column for each sum.
    """
    x = np.require(x, np.float32, ["C", "W"])
    if not len(contrasts):
        return x
    out = np.empty((len(x), x.shape[1] + derived_count(contrasts)), np.float32)
    _differences(x, len(contrasts), out)
    _combine(x, contrasts, out, out.shape[1] - contrasts.shape[1])
    return out
