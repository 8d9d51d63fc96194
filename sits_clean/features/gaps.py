"""From a cube's values to one gap-free row of features per pixel."""

import numpy as np

from sits_clean.runtime.compiled import kernel

MIN_OBSERVATIONS = 3
CROP_DAYS = 120  # a longer gap can hide a whole crop


def has_profile(values: np.ndarray, dates: int, bands: int = 1, fewest: int = MIN_OBSERVATIONS) -> np.ndarray:
    """Whether each pixel has the ``fewest`` observations in every band, or half the dates if that is less."""
    planes = values.reshape(bands, dates, -1)
    seen = np.zeros((bands, planes.shape[2]), np.int32)
    for date in range(dates):
        seen += np.isfinite(planes[:, date])
    return seen.min(axis=0) >= min(fewest, (dates + 1) // 2)


def profiles(
    values: np.ndarray, days: np.ndarray, *, bands: int = 1, fewest: int = MIN_OBSERVATIONS
) -> tuple[np.ndarray, np.ndarray]:
    """Gap-filled features, one row per pixel, and ``has_profile``. The row of a pixel that has none is zeros.

    ``values`` is (time, ...) or (band, time, ...), NaN where missing, and ``days`` increases. A gap is
    interpolated linearly over real days; before the first and after the last observation, that observation
    is held.
    """
    days = np.array(days, dtype=np.float64)
    planes = np.require(values, np.float32, ["C", "W"]).reshape(bands * days.size, -1)
    x, observed = np.empty(planes.shape[::-1], np.float32), has_profile(planes, days.size, bands, fewest)
    _fill(planes, days, observed, x)
    return x, observed


@kernel
def longest_gaps(seen: np.ndarray, days: np.ndarray) -> np.ndarray:
    """For each pixel of a (date, pixel) mask, the most days between two observations, or from one to either end."""
    last, longest = np.full(seen.shape[1], days[0], np.float32), np.zeros(seen.shape[1], np.float32)
    for date in range(len(days)):
        day, plane = np.float32(days[date]), seen[date]
        for pixel in range(len(last)):
            longest[pixel] = max(longest[pixel], day - last[pixel])
            last[pixel] = day if plane[pixel] else last[pixel]
    return longest


def bridged_gap(observed: np.ndarray, days: np.ndarray) -> float:
    """The longest gap, in days, across which a model maps, given the (sample, date) mask of its training data.

    That is half the season and at least ``CROP_DAYS``. Where long gaps are usual, as under snow or a monsoon, the model
    has learnt from them, so it is a quarter more than what 99% of the samples stay within.
    """
    usual = np.quantile(longest_gaps(np.ascontiguousarray(observed.T), days), 0.99)
    return float(max(CROP_DAYS, (days[-1] - days[0]) / 2, 1.25 * usual))


def resample(values: np.ndarray, days: np.ndarray, new_days: np.ndarray) -> np.ndarray:
    """The profiles of a (..., time, y, x) block read off at ``new_days``; NaN where there is no profile."""
    leading, area = values.shape[:-3], values.shape[-2:]
    bands = leading[0] if leading else 1
    x, observed = profiles(values, days, bands=bands)
    series = x.reshape(len(x), bands, len(days)).transpose(1, 2, 0)
    position = np.interp(new_days, days, np.arange(len(days)))
    out = np.empty((bands, len(new_days), len(x)), np.float32)
    for index, at in enumerate(position):
        before, after = series[:, int(at)], series[:, int(np.ceil(at))]
        out[:, index] = before + np.float32(at % 1) * (after - before)
    out[..., ~observed] = np.nan
    return out.reshape(*leading, len(new_days), *area)


@kernel
def _fill(planes: np.ndarray, days: np.ndarray, observed: np.ndarray, x: np.ndarray) -> None:
    features, pixels = planes.shape
    dates = days.size
    # Transposing a few pixels at a time keeps their rows in the first-level cache until they are filled.
    for start in range(0, pixels, 128):
        rows = x[start : start + 128]
        for feature in range(features):
            plane = planes[feature, start : start + 128]
            for pixel in range(plane.size):
                rows[pixel, feature] = plane[pixel]
        for pixel in range(rows.shape[0]):
            if not observed[start + pixel]:
                for feature in range(features):
                    rows[pixel, feature] = 0
                continue
            for first in range(0, features, dates):
                row = rows[pixel, first : first + dates]
                last = -1
                for now in range(dates):
                    value = row[now]
                    if not abs(value) < np.inf:
                        continue
                    if last < 0:
                        for gap in range(now):
                            row[gap] = value
                    elif last < now - 1:
                        slope = (np.float64(value) - row[last]) / max(days[now] - days[last], 1e-9)
                        for gap in range(last + 1, now):
                            row[gap] = row[last] + slope * (days[gap] - days[last])
                    last = now
                for gap in range(last + 1, dates):
                    row[gap] = row[last]
