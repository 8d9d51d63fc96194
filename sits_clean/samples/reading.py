"""Reading a sample table from a file."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from sits_clean.formats.columns import match_column
from sits_clean.formats.selection import Selection
from sits_clean.formats.tables import read_table
from sits_clean.samples.long_tables import pivoted
from sits_clean.samples.table import GROUP_COLUMNS, as_samples
from sits_clean.settings.base import as_list


def read_samples(
    path: str | Path,
    label: str | None = None,
    group: str | None = None,
    features: str | Sequence[str] = (),
    *,
    layer: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table of labelled profiles.

    Parameters
    ----------
    path
        A CSV, Excel, dBASE, Parquet or vector file, with a row for each sample, or for each sample and date.
    label, group
        The columns of the class and of the parcel. By default ``label``, and ``parcel_id`` or ``parcel``.
    features
        Patterns such as ``ndvi_*`` for the columns of the profile. By default their names settle that.
    layer
        The layer or sheet, where several have the column ``label``.
    encoding
        The encoding of a file that is not Unicode, such as ``cp1251``. By default Windows-1252.

    Returns
    -------
    pandas.DataFrame
        A row for each sample, ready for ``clean_samples`` and ``train_model``. ``attrs["notes"]`` says how the file
        was read.

    Examples
    --------
    >>> _ = (folder / "table.csv").write_text("crop;d1;d2;d3\\n1.10;0,2;0,8;0,3\\n1.1;0,7;0,4;0,2\\n")
    >>> read_samples(folder / "table.csv", label="crop").to_numpy().tolist()
    [['1.10', 0.2, 0.8, 0.3], ['1.1', 0.7, 0.4, 0.2]]
    """
    selection = Selection([layer] if layer else [], label or "label", text=(group,), encoding=encoding)
    table = read_table(Path(path), selection)
    classes = match_column(table.columns, label or "label")
    parcels = match_column(table.columns, *([group] if group else GROUP_COLUMNS))
    patterns = [part.strip() for part in ",".join(as_list(features)).split(",") if part.strip()]
    if classes and (wide := pivoted(table, classes, parcels, patterns, path)):
        table, features = wide
    samples = as_samples(table, label, group, features, path)
    samples.attrs = {"notes": table.attrs.get("notes", [])}
    return samples
