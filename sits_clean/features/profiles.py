"""From the rows of a table to gap-free profiles, by the same rules as for imagery."""

import numpy as np

from sits_clean.features.gaps import profiles
from sits_clean.features.scaling import without_fill
from sits_clean.features.schema import Schema, elapsed_days


def table_profiles(values: np.ndarray, schema: Schema) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows with blanks and fill values interpolated, which values were observed, and which rows have enough."""
    x, observed = np.array(values, np.float32, order="C"), np.empty(values.shape, bool)
    usable = np.ones(len(x), bool)
    for band, columns in schema.columns.items():
        series = without_fill(x[:, columns])
        observed[:, columns] = ~np.isnan(series)
        gappy = np.flatnonzero(np.isnan(series).any(axis=1))
        x[np.ix_(gappy, columns)], enough = profiles(series[gappy].T, elapsed_days(schema.time(band)))
        usable[gappy] &= enough
    return x, observed, usable
