"""CSV files as spreadsheets save them, and as spreadsheets can safely open them."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from sits_clean.errors import InputError
from sits_clean.formats.text import read_text

MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 10_000
SEPARATORS = "\t;|,"  # on a tie the comma loses, since it also marks decimals
HEAD_ROWS = 200
# A spreadsheet runs a cell that starts like this; a leading apostrophe makes it text.
FORMULA = r"'*(?:[=@\t\r]|[+-](?:[^0-9]|[0-9.]*[^0-9.]))"
NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "#n/a", "-", "--", "?", "–", "—", "nodata"}


def _head(text: str, separator: str) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(text[:1_000_000], newline=None), delimiter=separator), HEAD_ROWS))


def _regularity(rows: list[list[str]]) -> int:
    """How many rows have the most common width, among those that are split at all."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _header_row(rows: list[list[str]]) -> int:
    """The first row that is about as full as any; titles and comments above it fill few cells."""
    # The first cell does not count: an index column has no name.
    filled = [0 if "".join(row[:1]).startswith("# ") else sum(bool(c.strip()) for c in row[1:]) for row in rows]
    if not any(filled):
        return next(at for at, row in enumerate(rows) if "".join(row).strip())
    return next(at for at, count in enumerate(filled) if count >= 0.75 * max(filled))


def _decimal_mark(path: Path, cells: list[str], separator: str) -> str:
    marked = {mark: [c for c in cells if re.fullmatch(rf"[+-]?\d*[{mark}]\d+", c)] for mark in ".,"}
    mark = max(marked, key=lambda mark: len(marked[mark]))
    may_group = mark == "," or separator == ";"
    if may_group and marked[mark] and all(re.fullmatch(r"-?[1-9]\d{0,2}.\d{3}", c) for c in marked[mark]):
        raise InputError(
            f"{path}: in numbers such as {marked[mark][0]}, the '{mark}' could mark decimals or thousands. "
            "Save the table without a thousands separator, or with four decimals."
        )
    return mark


def read_delimited(path: Path, max_bytes: int = MAX_BYTES) -> pd.DataFrame:
    """Read a table with any separator and decimal mark, skipping titles and empty rows.

    Columns of fractions become floats. All others stay text, so that an id like "007" keeps its zeros.
    """
    text = read_text(path, max_bytes)
    if not text.strip(SEPARATORS + " \r\n"):
        raise InputError(f"{path} is empty. Give a table with a header row.")
    try:
        heads = {separator: _head(text, separator) for separator in SEPARATORS}
        separator = max(heads, key=lambda separator: _regularity(heads[separator]))
        rows = heads[separator]
        header = _header_row(rows)
        width = max(map(len, rows[header:]))
        if width > MAX_COLUMNS:
            raise InputError(f"{path} has {width} columns, over the limit of {MAX_COLUMNS}. Keep fewer.")
        body = [[cell.strip() for cell in row] for row in rows[header + 1 :]]
        mark = _decimal_mark(path, [cell for row in body for cell in row], separator)
        fraction = re.compile(rf"[+-]?\d*[{mark}]\d*[1-9]\d*")
        floats = {at for row in body for at, cell in enumerate(row) if fraction.fullmatch(cell)}
        names = [name.strip() for name in rows[header]] + [""] * (width - len(rows[header]))
        # Labels such as 1.1 and 1.10 are not one number.
        floats -= {at for at, name in enumerate(names) if re.search("(?i)label|class|code|parcel", name)}
        table = pd.read_csv(
            io.BytesIO(text.replace("\r\n", "\n").replace("\r", "\n").encode()),
            sep=separator,
            names=range(width),
            index_col=False,
            skiprows=header + 1,
            skipinitialspace=True,
            decimal=mark,
            dtype={at: "string" for at in range(width) if at not in floats},
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    except (csv.Error, pd.errors.ParserError, StopIteration) as error:
        raise InputError(f"{path} is not a regular table ({error}). Check its quotes and separators.") from None
    return _tidy(path, table, names)


def _tidy(path: Path, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    repeats_header = np.ones(len(table), bool)
    texts = table.select_dtypes(exclude="number").columns
    for at in texts:
        cells = table[at].astype("string").str.strip().str.replace(f"^'({FORMULA})", r"\1", regex=True)
        table[at] = cells.mask(cells == "")
        repeats_header &= (cells.fillna("") == names[at]).to_numpy(bool)
    table = table[~(repeats_header & (len(texts) == len(names)))].dropna(how="all")
    table = table[[at for at, name in enumerate(names) if name or table[at].notna().any()]]
    table.columns = [re.sub(f"^'({FORMULA})", r"\1", names[at]) or f"unnamed_{at + 1}" for at in table]
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{path} has two columns named '{twice}'. Check its header row and rename one.")
    return table.reset_index(drop=True)


def as_numbers(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """A column as floats, and a mask of the cells that hold something other than a number or a blank."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype("float64"), pd.Series(False, cells.index)
    text = cells.astype("string").fillna("").str.replace("[ \u00a0\u202f]", "", regex=True)
    numbers = pd.to_numeric(text.str.replace(",", ".").str.replace("−", "-"), errors="coerce").astype("float64")
    return numbers, (numbers.isna() & ~text.str.lower().isin(NO_VALUE)).astype(bool)


def as_flags(cells: pd.Series, source: object) -> pd.Series:
    """A yes-or-no column, as spreadsheets spell it in several languages. A blank stays missing."""
    meaning = dict.fromkeys(["true", "t", "1", "1.0", "yes", "y", "x", "vrai", "oui", "wahr", "ja"], True)
    meaning |= dict.fromkeys(["false", "f", "0", "0.0", "no", "n", "faux", "non", "falsch", "nein"], False)
    words = cells.astype("string").str.strip().str.lower()
    flags = words.map(meaning).astype("boolean")
    unknown = cells[flags.isna() & words.notna()]
    if len(unknown):
        raise InputError(f"{source}: column '{cells.name}' holds '{unknown.iloc[0]}'. Write true or false.")
    return flags


def write_delimited(table: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV in which numbers read back exactly and no text runs as a formula."""
    table = pd.DataFrame(table).rename(columns=lambda name: re.sub(f"^({FORMULA})", r"'\1", str(name)))
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].astype("string").str.replace(f"^({FORMULA})", r"'\1", regex=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(table.columns)
    with path.open("ab") as file:
        rows = pa.Table.from_pandas(table, preserve_index=False)
        pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=False))
