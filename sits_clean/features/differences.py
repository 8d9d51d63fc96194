"""Differences between dates, which a tree cannot form by itself, since each of its splits looks at one value."""

import numpy as np

LAGS = (1, 3)  # in steps


def difference_count(dates: int) -> int:
    return sum(max(dates - lag, 0) for lag in LAGS)


def with_differences(x: np.ndarray, dates: int) -> np.ndarray:
    """Profiles, followed by the differences among their first ``dates`` columns, which hold the index."""
    if not dates:
        return x
    planes, at = np.empty((x.shape[1] + difference_count(dates), len(x)), np.float32), x.shape[1]
    planes[:at] = x.T
    for lag in (lag for lag in LAGS if lag < dates):
        np.subtract(planes[lag:dates], planes[: dates - lag], out=planes[at : at + dates - lag])
        at += dates - lag
    return planes.T
