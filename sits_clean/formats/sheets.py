"""From the cells of a text file or a workbook to a table."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, time
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sits_clean.errors import InputError
from sits_clean.formats.columns import folded
from sits_clean.formats.delimited import FORMULA, HEAD_ROWS
from sits_clean.formats.text import require_file

MAX_WORKBOOK_BYTES = 200_000_000
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
UNIT = r"[-–]|[(\[].*[)\]]"
WHOLE_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.0+)?$"


def _cell_text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _rows(sheet: Any) -> list[list[str]]:
    """A cell that is merged down a column holds for each of its rows."""
    rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows if any(map(any, rows)) else []


def read_workbook(path: Path, source: object) -> dict[str, list[list[str]]]:
    """The rows of each sheet that has any, as text."""
    import python_calamine

    require_file(path, MAX_WORKBOOK_BYTES, source)
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            sheets = {name: _rows(book.get_sheet_by_name(name, load_merged_cells=True)) for name in book.sheet_names}
    except python_calamine.CalamineError as error:
        raise InputError(
            f"{source} is not a readable workbook ({error}). It may be truncated: save it again, or as CSV."
        ) from None
    if not any(sheets.values()):
        raise InputError(f"{source} is empty. Give a table with a header row.")
    return {name: rows for name, rows in sheets.items() if rows}


def _header_row(rows: list[tuple]) -> int:
    """The first row that is about as full as any; titles and comments above it fill few cells."""
    # The first cell does not count: an index column has no name.
    filled = [0 if (row[0] or "").startswith("# ") else sum(map(bool, row[1:])) for row in rows]
    return next(at for at, count in enumerate(filled) if count >= 0.75 * max(filled))


def _tidy(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.starts_with(cells, "'")).as_py():
        cells = pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")
    return pc.if_else(pc.equal(cells, ""), None, cells)


def under_header(cells: pa.Table, source: object) -> pd.DataFrame:
    """The table among a sheet's cells, without titles, units, empty rows and columns, or repeats of its header."""
    columns = list(map(_tidy, cells.columns))
    filled = np.array([pc.is_valid(column).to_numpy() for column in columns]).any(axis=0)
    if not filled.any():
        raise InputError(f"{source} is empty. Give a table with a header row.")
    cells = pa.table(columns, cells.column_names)
    cells = cells if filled.all() else cells.filter(filled)
    head = list(zip(*cells[:HEAD_ROWS].to_pydict().values(), strict=True))
    header = _header_row(head)
    units = any(all(re.fullmatch(UNIT, cell) for cell in row if cell) for row in head[header + 1 : header + 2])
    names, cells = head[header], cells[header + 1 + units :]
    same = [pc.equal(column, name).fill_null(False) for column, name in zip(cells, names, strict=True) if name]
    if pc.any(repeats := reduce(pc.and_, same)).as_py():
        cells = cells.filter(pc.invert(repeats))
    cells = cells.rename_columns([name or f"unnamed_{at}" for at, name in enumerate(names, 1)])
    if twice := [name for name, count in Counter(cells.column_names).items() if count > 1]:
        raise InputError(f"{source} has two columns named '{twice[0]}'. Check its header row and rename one.")
    used = [at for at, name in enumerate(names) if name or cells[at].null_count < len(cells)]
    return cells.select(used).to_pandas(types_mapper={pa.string(): pd.StringDtype()}.get)


def _numbers(cells: pa.Array, coded: bool) -> Any:
    """The cells as numbers, or None if that would lose something."""
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    values = numbers.to_numpy(False)
    if np.array_equal(values, values.round(), equal_nan=True):
        exact = pc.all(pc.match_substring_regex(cells, WHOLE_NUMBER), min_count=0).as_py()
        return pd.array(values, "Int64") if exact else None
    padded = pc.any(pc.and_not(pc.ends_with(cells, "0"), pc.ends_with(cells, ".0"))).as_py()
    return None if coded or (padded and pc.count_distinct(cells) != pc.count_distinct(numbers)) else values


def with_numbers(table: pd.DataFrame, codes: Iterable[str | None]) -> pd.DataFrame:
    """Turn columns of text into numbers where that loses nothing.

    "007" keeps its zeros. 1.10 stays text beside 1.1, in the columns of ``codes``, and in those named like them.
    """
    codes = set(map(folded, codes))
    columns = {}
    for name, cells in table.items():
        coded = not {"*", folded(name)}.isdisjoint(codes) or re.search("(?i)label|class|code|parcel", str(name))
        numbers = _numbers(pa.array(cells.array), bool(coded)) if isinstance(cells.dtype, pd.StringDtype) else None
        columns[name] = cells.array if numbers is None else numbers
    return type(table)(columns).__finalize__(table)
