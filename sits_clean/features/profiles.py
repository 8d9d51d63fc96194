"""From the rows of a table to gap-free profiles, by the same rules as for imagery."""

import numpy as np

from sits_clean.features.gaps import profiles
from sits_clean.features.scaling import fill_values, without_fill
from sits_clean.features.schema import Schema, elapsed_days

# A long table is filled in parts, and so many rows from all over it show its fill values.
ROWS = 30_000


def table_profiles(values: np.ndarray, schema: Schema) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows with blanks and fill values interpolated, which values were observed, and which rows have enough.

    Float32 rows without a gap are returned as they are, not copied.
    """
    x, observed = np.ascontiguousarray(values, np.float32), np.empty(values.shape, bool)
    usable = np.ones(len(x), bool)
    for band, columns in schema.columns.items():
        fill = fill_values(without_fill(x[:: 1 + len(x) // ROWS, columns], []))
        for start in range(0, len(x), ROWS):
            series = without_fill(x[start : start + ROWS].take(columns, axis=1), fill)
            observed[start : start + ROWS, columns] = seen = ~np.isnan(series)
            if len(gappy := np.flatnonzero(~seen.all(axis=1))):
                x = x.copy() if np.may_share_memory(x, values) else x
                x[np.ix_(start + gappy, columns)], enough = profiles(series[gappy].T, elapsed_days(schema.time(band)))
                usable[start + gappy] &= enough
    return x, observed, usable
