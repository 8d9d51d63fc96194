import numpy as np
import pytest

from sits_clean.features.scaling import table_scale, without_fill

RNG = np.random.default_rng(0)
NDVI = RNG.uniform(0.05, 0.92, (300, 12)).round(4)
GAPS = RNG.random(NDVI.shape) < 0.1


@pytest.mark.parametrize("factor", [1, 100, 1000, 10_000])
@pytest.mark.parametrize("fill", [-9999, -999, 9999, -32767, 65535, -3.4028235e38, np.inf])
def test_fill_is_missing_at_every_scale(factor, fill):
    table = np.where(GAPS, fill, NDVI * factor)
    np.testing.assert_array_equal(without_fill(table), np.where(GAPS, np.nan, NDVI * factor))
    assert table_scale(table) == (1 / factor, 0)


def test_a_value_that_may_be_real_stays():
    table = (NDVI * 10_000).round()
    table[0, :6] = -999, 9999, 255, -3000, 0, 999
    np.testing.assert_array_equal(without_fill(table), table)


@pytest.mark.parametrize("table", [RNG.normal(600, 80, NDVI.shape), (NDVI + 1) * 127, NDVI * 60_000, NDVI * np.nan])
def test_bare_ground_bytes_and_other_quantities_have_no_known_scale(table):
    assert table_scale(table.round()) is None
