"""The table reader, for every kind of file that holds rows and columns."""

import re
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
import shapely

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import folded, match_column
from sits_clean.formats.delimited import FORMULA, HEAD_ROWS, as_numbers, split_cells
from sits_clean.formats.selection import EVERYTHING, Selection, select_rows
from sits_clean.formats.text import read_text, require_file

MAX_BYTES = 2_000_000_000
TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
PARQUET_SUFFIXES = {".parquet", ".geoparquet", ".pq"}


def read_tables(path: Path, selection: Selection = EVERYTHING) -> dict[str, pd.DataFrame]:
    """The selected tables of a file, by name."""
    from sits_clean.formats.layers import read_layers, read_parquet

    require_file(path)
    try:
        if path.suffix.lower() in TEXT_SUFFIXES:
            table = _with_numbers(_under_header(split_cells(read_text(path, MAX_BYTES), path), path), selection)
        elif path.suffix.lower() in PARQUET_SUFFIXES:
            table = read_parquet(path, selection)
        else:
            return read_layers(path, selection)
    except InputError:
        raise
    except (RuntimeError, ValueError, OSError, BadZipFile, pa.ArrowException, shapely.errors.ShapelyError) as error:
        cause = str(error).split(";")[0].rstrip(". ")
        raise InputError(f"{path} cannot be read ({cause}). Check that it is complete, or export it again.") from None
    return {path.stem: select_rows(table, selection.where, path)}


def read_table(path: Path, selection: Selection = EVERYTHING) -> pd.DataFrame:
    """The one selected table of a file; among several, the one named ``samples``."""
    tables = read_tables(path, selection)
    if not selection.area and (name := match_column(tables, "samples")):
        return tables[name]
    if len(tables) != 1:
        raise InputError(f"{path} has {len(tables)} layers: {listed(tables)}. Choose one with `layer`.")
    return next(iter(tables.values()))


def _header_row(rows: list[list[str]]) -> int:
    """The first row that is about as full as any; titles and comments above it fill few cells."""
    # The first cell does not count: an index column has no name.
    filled = [0 if row[0].startswith("# ") else sum(map(bool, row[1:])) for row in rows]
    return next(at for at, row in enumerate(rows) if any(row) and filled[at] >= 0.75 * max(filled))


def _under_header(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The table among a sheet's cells, without titles, empty rows, empty columns and repeats of its header."""
    cells = cells.astype("string").apply(lambda column: column.str.strip().replace("", None)).dropna(how="all")
    if cells.empty:
        raise InputError(f"{path} is empty. Give a table with a header row.")
    cells = cells.apply(lambda column: column.str.replace(f"^'({FORMULA})", r"\1", regex=True))
    head = cells.head(HEAD_ROWS).to_numpy(object, na_value="").tolist()
    header = _header_row(head)
    names, table = head[header], cells.iloc[header + 1 :]
    alike = table[table.iloc[:, 0].fillna("") == names[0]]
    table = table.drop(alike.index[(alike.to_numpy(object, na_value="") == names).all(axis=1)])
    table.columns = [name or f"unnamed_{at}" for at, name in enumerate(names, 1)]
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{path} has two columns named '{twice}'. Check its header row and rename one.")
    return table.loc[:, table.notna().any().to_numpy() | [bool(name) for name in names]].reset_index(drop=True)


def _with_numbers(table: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    """Turn columns into numbers where that loses nothing: "007" keeps its zeros, and codes such as 1.10 stay text."""
    codes = set(map(folded, (selection.column, *selection.text)))
    columns = dict(table.items())
    for name, cells in table.items():
        coded = codes & {"*", folded(name)} or re.search("(?i)label|class|code|parcel", name)
        if cells.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0+)?").all():
            columns[name] = as_numbers(cells)[0].astype("Int64")
        elif not coded and cells.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?").all():
            numbers = as_numbers(cells)[0]
            columns[name] = numbers if numbers.nunique() == cells.nunique() else cells
    return pd.DataFrame(columns)
