import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sits_clean.features.gaps import longest_gaps, profiles, resample


def slow_profile(series, days, at):
    seen = np.isfinite(series)
    return np.interp(at, days[seen], series[seen]) if seen.sum() >= min(3, (len(days) + 1) // 2) else None


def gappy(seed, shape, share):
    rng = np.random.default_rng(seed)
    values = rng.random(shape, np.float32)
    values[rng.random(shape) < share] = np.nan
    return values, np.cumsum(rng.integers(1, 30, shape[1])).astype(float)


@given(st.integers(0, 99), st.integers(1, 3), st.integers(1, 9), st.integers(1, 600), st.floats(0, 1))
def test_profiles_equal_numpy_interpolation(seed, bands, dates, pixels, share):
    values, days = gappy(seed, (bands, dates, pixels), share)
    x, observed = profiles(values, days, bands=bands)
    assert x.flags.f_contiguous and x.dtype == np.float32
    for pixel in range(pixels):
        rows = [slow_profile(series, days, days) for series in values[..., pixel]]
        assert observed[pixel] == all(row is not None for row in rows)
        np.testing.assert_allclose(x[pixel], np.concatenate(rows) if observed[pixel] else 0, atol=1e-6)


def test_gaps_follow_real_days_and_the_input_is_untouched():
    values = np.array([[np.nan], [0.2], [np.inf], [0.6], [0.7], [np.nan]], np.float32)
    x, _ = profiles(values, np.array([0, 10, 11, 14, 20, 30]))
    assert x[0] == pytest.approx([0.2, 0.2, 0.3, 0.6, 0.7, 0.7])
    assert np.isnan(values[0, 0])


def test_no_pixels_give_no_rows():
    assert profiles(np.empty((4, 0), np.float32), np.arange(4))[0].shape == (0, 4)


def test_resampling_equals_interpolation_of_the_observations():
    values, days = gappy(1, (1, 7, 6, 9), 0.5)
    at = np.arange(-10, days[-1] + 20, 7)
    result = resample(values, days, at)[0]
    assert 0 < np.isnan(result).mean() < 1
    for row, col in np.ndindex(6, 9):
        expected = slow_profile(values[0, :, row, col], days, at)
        np.testing.assert_allclose(result[:, row, col], np.nan if expected is None else expected, atol=1e-6)


@given(st.integers(0, 1000), st.integers(1, 12), st.floats(0, 1))
def test_longest_gaps_equal_those_between_the_observed_days(seed, dates, share):
    values, days = gappy(seed, (1, dates, 20), share)
    seen = np.isfinite(values[0])
    expected = [np.diff([days[0], *days[pixel], days[-1]]).max() for pixel in seen.T]
    assert longest_gaps(seen, days).tolist() == expected
