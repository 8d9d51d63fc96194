"""Reading a sample table from a file."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from sits_clean.errors import InputError
from sits_clean.formats.columns import match_column, require_column
from sits_clean.formats.delimited import as_numbers
from sits_clean.formats.tables import read_table
from sits_clean.samples.columns import feature_columns
from sits_clean.samples.table import GROUP_COLUMNS


def read_samples(
    path: str | Path, label: str | None = None, group: str | None = None, features: str | Sequence[str] = ()
) -> pd.DataFrame:
    """Read a sample table from CSV, Parquet or a vector file such as Orfeo ToolBox writes.

    ``attrs`` records which columns hold the label, the parcel and the features.
    """
    path = Path(path)
    table = read_table(path)
    if table.empty:
        raise InputError(f"{path} has no rows. Give a table of samples.")
    label = require_column(table.columns, label or "label", path, "label")
    if group:
        group = require_column(table.columns, group, path, "group")
    else:
        group = match_column(table.columns, *GROUP_COLUMNS)
    patterns = [
        part.strip() for item in ([features] if isinstance(features, str) else features) for part in item.split(",")
    ]
    names = feature_columns(table.drop(columns=[name for name in (label, group) if name]), patterns)
    for name in names:
        numbers, stray = as_numbers(table[name])
        if stray.any():
            raise InputError(
                f"{path}: column '{name}' holds '{table[name][stray].iloc[0]}' in data row "
                f"{stray.argmax() + 1}, which is not a number. Correct it or leave the cell empty."
            )
        table[name] = numbers
    table.attrs = {"label": label, "group": group, "features": names}
    return table
