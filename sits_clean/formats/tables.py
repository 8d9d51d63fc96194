"""The table reader."""

from pathlib import Path

import pandas as pd

from sits_clean.errors import InputError
from sits_clean.formats.delimited import as_numbers, read_delimited
from sits_clean.formats.vectors import TEXT_SUFFIXES, read_vector_table


def _numbers_if_exact(cells: pd.Series) -> pd.Series:
    """A column of text as numbers, if that loses nothing, such as an id's leading zeros."""
    if isinstance(cells.dtype, pd.StringDtype) and cells.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0+)?").all():
        return as_numbers(cells)[0].astype("Int64")
    return cells


def read_table(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if path.suffix.lower() in TEXT_SUFFIXES:
        return read_delimited(path).apply(_numbers_if_exact)
    return read_vector_table(path)
