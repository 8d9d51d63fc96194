"""From the cells of a text file or a workbook to a table."""

import re
from collections.abc import Iterable
from datetime import datetime, time
from pathlib import Path

import pandas as pd

from sits_clean.errors import InputError
from sits_clean.formats.columns import folded
from sits_clean.formats.delimited import FORMULA, HEAD_ROWS, as_numbers
from sits_clean.formats.text import require_file

MAX_WORKBOOK_BYTES = 200_000_000
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
WHOLE_NUMBER = r"-?(0|[1-9]\d{0,14})(\.0+)?"
FRACTION = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?"


def _cell_text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_workbook(path: Path, source: object) -> dict[str, list[list[str]]]:
    """The rows of each sheet that has any, as text."""
    import python_calamine

    require_file(path, MAX_WORKBOOK_BYTES, source)
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    except python_calamine.CalamineError as error:
        raise InputError(
            f"{source} is not a readable workbook ({error}). It may be truncated: save it again, or as CSV."
        ) from None
    if not any(sheets.values()):
        raise InputError(f"{source} is empty. Give a table with a header row.")
    return {name: [list(map(_cell_text, row)) for row in rows] for name, rows in sheets.items() if rows}


def _header_row(rows: list[list[str]]) -> int:
    """The first row that is about as full as any; titles and comments above it fill few cells."""
    # The first cell does not count: an index column has no name.
    filled = [0 if row[0].startswith("# ") else sum(map(bool, row[1:])) for row in rows]
    return next(at for at, count in enumerate(filled) if count >= 0.75 * max(filled))


def _tidy(cells: pd.Series) -> pd.Series:
    cells = cells.astype("string").str.strip()
    if cells.str.startswith("'").any():
        cells = cells.str.replace(f"^'({FORMULA})", r"\1", regex=True)
    return cells.mask(cells == "")


def under_header(cells: pd.DataFrame, source: object) -> pd.DataFrame:
    """The table among a sheet's cells, without titles, empty rows, empty columns and repeats of its header."""
    cells = pd.DataFrame({at: _tidy(column) for at, column in cells.items()}).dropna(how="all")
    if cells.empty:
        raise InputError(f"{source} is empty. Give a table with a header row.")
    head = cells.head(HEAD_ROWS).to_numpy(object, na_value="").tolist()
    header = _header_row(head)
    names, table = head[header], cells.iloc[header + 1 :]
    titled = next(at for at, name in enumerate(names) if name)
    alike = table[table.iloc[:, titled].fillna("") == names[titled]]
    if len(alike):
        table = table.drop(alike.index[(alike.to_numpy(object, na_value="") == names).all(axis=1)])
    table.columns = [name or f"unnamed_{at}" for at, name in enumerate(names, 1)]
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{source} has two columns named '{twice}'. Check its header row and rename one.")
    unused = [column for column, name in zip(table, names, strict=True) if not name and table[column].isna().all()]
    return table.drop(columns=unused).reset_index(drop=True)


def with_numbers(table: pd.DataFrame, codes: Iterable[str | None]) -> pd.DataFrame:
    """Turn columns of text into numbers where that loses nothing.

    "007" keeps its zeros. 1.10 stays text beside 1.1, in the columns of ``codes``, and in those named like them.
    """
    codes = set(map(folded, codes))
    columns = dict(table.items())
    for name, cells in table.select_dtypes("string").items():
        coded = not {"*", folded(name)}.isdisjoint(codes) or re.search("(?i)label|class|code|parcel", str(name))
        filled = cells.dropna()
        if all(part.str.fullmatch(WHOLE_NUMBER).all() for part in (filled[:10], filled)):
            columns[name] = as_numbers(cells)[0].astype("Int64")
        elif not coded and filled.str.fullmatch(FRACTION).all():
            numbers = as_numbers(cells)[0]
            columns[name] = numbers if numbers.nunique() == filled.nunique() else cells
    return type(table)(columns).__finalize__(table)
