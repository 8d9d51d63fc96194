"""Reading a sample table from a file."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from sits_clean.formats.tables import read_table
from sits_clean.samples.table import as_samples


def read_samples(
    path: str | Path, label: str | None = None, group: str | None = None, features: str | Sequence[str] = ()
) -> pd.DataFrame:
    """Read a sample table from CSV, Parquet or a vector file such as Orfeo ToolBox writes."""
    return as_samples(read_table(Path(path)), label, group, features, path)
