import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sits_clean.features.differences import with_differences


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(0, 9))
def test_differences_stay_within_the_index(seed, dates, rows):
    x = np.random.default_rng(seed).random((rows, 2 * dates), np.float32)
    index = x[:, :dates]
    expected = np.hstack([x, index[:, 1:] - index[:, :-1], index[:, 3:] - index[:, :-3]])
    assert np.array_equal(with_differences(x, dates), expected)
