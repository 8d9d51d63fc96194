"""Reading a sample table from a file."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from sits_clean.formats.delimited import require_numbers
from sits_clean.formats.selection import Selection
from sits_clean.formats.tables import read_table
from sits_clean.samples.table import as_samples, table_info


def read_samples(
    path: str | Path, label: str | None = None, group: str | None = None, features: str | Sequence[str] = ()
) -> pd.DataFrame:
    """Read a table of labelled profiles.

    Parameters
    ----------
    path
        A CSV, Parquet or vector file, such as Orfeo ToolBox writes.
    label, group
        The columns of the class and of the parcel. By default ``label``, and ``parcel_id`` or ``parcel``.
    features
        Patterns such as ``ndvi_*`` for the columns of the profile. By default their names settle that.

    Returns
    -------
    pandas.DataFrame
        Every row and column of the file, ready for ``clean_samples`` and ``train_model``.

    Examples
    --------
    >>> _ = (folder / "table.csv").write_text("crop;d1;d2;d3\\n1.10;0,2;0,8;0,3\\n1.1;0,7;0,4;0,2\\n")
    >>> read_samples(folder / "table.csv", label="crop").to_numpy().tolist()
    [['1.10', 0.2, 0.8, 0.3], ['1.1', 0.7, 0.4, 0.2]]
    """
    table = read_table(Path(path), Selection(column=label or "label", text=(group,)))
    samples = as_samples(table, label, group, features, path)
    require_numbers(table[list(table_info(samples).schema.names)], path)
    return samples
