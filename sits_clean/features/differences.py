"""Differences between dates, which a tree cannot form by itself, since each of its splits looks at one value."""

import numpy as np

from sits_clean.runtime.compiled import kernel

LAGS = (1, 3)  # in steps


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


def difference_count(dates: int) -> int:
    return sum(max(dates - lag, 0) for lag in LAGS)


def with_differences(x: np.ndarray, dates: int) -> np.ndarray:
    """Profiles, followed by the differences among their first ``dates`` columns, which hold the index."""
    x = np.require(x, np.float32, ["C", "W"])
    if not dates:
        return x
    out = np.empty((len(x), x.shape[1] + difference_count(dates)), np.float32)
    _differences(x, dates, out)
    return out
