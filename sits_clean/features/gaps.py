"""From a cube's values to one gap-free row of features per pixel."""

import numpy as np

from sits_clean.runtime.compiled import kernel

MIN_OBSERVATIONS = 3
PIXELS = 256  # that are filled at a time
CROP_DAYS = 120  # a longer gap can hide a whole crop


def has_profile(values: np.ndarray, dates: int, bands: int = 1, fewest: int = MIN_OBSERVATIONS) -> np.ndarray:
    """Whether each pixel has the ``fewest`` observations in every band, or half the dates if that is less."""
    planes = values.reshape(bands, dates, -1)
    seen = np.isfinite(planes).view(np.uint8).sum(axis=1, dtype=np.uint16)
    return seen.min(axis=0) >= min(fewest, (dates + 1) // 2)


def profiles(
    values: np.ndarray, days: np.ndarray, *, bands: int = 1, fewest: int = MIN_OBSERVATIONS
) -> tuple[np.ndarray, np.ndarray]:
    """Gap-filled features, one row per pixel, and ``has_profile``. The row of a pixel that has none is zeros.

    ``values`` is (time, ...) or (band, time, ...), NaN where missing, and ``days`` increases. A gap is
    interpolated linearly over real days; before the first and after the last observation, that observation
    is held. The rows lie in memory feature by feature, as the values do.
    """
    days = np.array(days, dtype=np.float64)
    values = values.reshape(bands, days.size, -1)
    filled, observed = np.empty(values.shape, np.float32), has_profile(values, days.size, bands, fewest)
    for planes, out in zip(values, filled, strict=True):
        _fill(np.require(planes, np.float32, ["C", "W"]), days, observed, out)
    return filled.reshape(bands * days.size, -1).T, observed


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
    series = x.T.reshape(bands, len(days), len(x))
    position = np.interp(new_days, days, np.arange(len(days)))
    out = np.empty((bands, len(new_days), len(x)), np.float32)
    for index, at in enumerate(position):
        before, after = series[:, int(at)], series[:, int(np.ceil(at))]
        out[:, index] = before + np.float32(at % 1) * (after - before)
    out[..., ~observed] = np.nan
    return out.reshape(*leading, len(new_days), *area)


@kernel
def _fill(planes: np.ndarray, days: np.ndarray, observed: np.ndarray, out: np.ndarray) -> None:
    """Fill one band's (date, pixel) planes. The loops have no branches, so that they run on many pixels at once."""
    dates = len(days)
    later, later_day = np.empty((dates + 1, PIXELS), np.float32), np.zeros((dates + 1, PIXELS))
    earlier, earlier_day = np.empty(PIXELS, np.float32), np.zeros(PIXELS)
    for start in range(0, planes.shape[1], PIXELS):
        wanted = observed[start : start + PIXELS]
        for pixel in range(PIXELS):
            earlier[pixel] = later[dates, pixel] = np.nan
        for date in range(dates - 1, -1, -1):
            plane, day = planes[date, start : start + PIXELS], days[date]
            for pixel in range(len(plane)):
                value, other, other_day = plane[pixel], later[date + 1, pixel], later_day[date + 1, pixel]
                later[date, pixel] = value if abs(value) < np.inf else other
                later_day[date, pixel] = day if abs(value) < np.inf else other_day
        for date in range(dates):
            plane, filled, day = planes[date, start : start + PIXELS], out[date, start : start + PIXELS], days[date]
            for pixel in range(len(plane)):
                value, before, after, since = plane[pixel], earlier[pixel], later[date, pixel], earlier_day[pixel]
                slope = (np.float64(after) - before) / max(later_day[date, pixel] - since, 1e-9)
                between = np.float32(before + slope * (day - since))
                held = after if after == after else before
                seen = abs(value) < np.inf
                best = held if seen | (between != between) else between
                filled[pixel] = best if wanted[pixel] else np.float32(0)
                earlier[pixel], earlier_day[pixel] = value if seen else before, day if seen else since
