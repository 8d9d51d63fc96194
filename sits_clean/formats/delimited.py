"""CSV files as spreadsheets save them, and as spreadsheets can safely open them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from sits_clean.errors import InputError

MAX_COLUMNS = 10_000
SEPARATORS = "\t;|,"  # on a tie the comma loses, since it also marks decimals
HEAD_ROWS = 200
PART_CELLS = 1_000_000
csv.field_size_limit(2**31 - 1)  # a cell may hold a whole polygon
# A spreadsheet runs a cell that starts like this; a leading apostrophe makes it text.
FORMULA = r"'*(?:[=@\t\r]|[+-](?:[^0-9]|[0-9.]*[^0-9.]))"
TICKS = ("x", "✓", "✔", "☑", "☒", "✅", "*", "+")
NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "#n/a", "-", "--", "?", "–", "—", "nodata"}


def _rows(text: str, separator: str, most: int | None = None) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True), most))


def _regularity(rows: list[list[str]]) -> int:
    """How many rows have the most common width, among those that are split at all."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _separator(text: str) -> str:
    return max(SEPARATORS, key=lambda separator: _regularity(_rows(text[:1_000_000], separator, HEAD_ROWS)))


def split_rows(text: str, source: object) -> list[list[str]]:
    """Every row of a text, split at the separator that gives the most regular table."""
    try:
        *rows, last = _rows(text.rstrip("\r\n") + "\n\n", _separator(text))
        if last:
            raise csv.Error("a quote is never closed")
    except csv.Error as error:
        raise InputError(f"{source} is not a regular table ({error}). Check its quotes and separators.") from None
    return rows


def _unclear_mark(source: object, example: str, mark: str) -> InputError:
    return InputError(
        f"{source}: in numbers such as {example}, the '{mark}' could mark decimals or thousands. "
        "Save the table without a thousands separator, or with four decimals."
    )


def _refuse_thousands_points(rows: list[list[str]], source: object) -> None:
    """Where semicolons part the cells, 4.512 is how a spreadsheet shows a stored NDVI of 4512."""
    numbers = [cell for row in rows for cell in row if re.fullmatch(r"-?\d+[.,]\d+", cell)]
    points = [cell for cell in numbers if "." in cell]
    if 2 * len(points) > len(numbers) and all(re.fullmatch(r"-?([1-9]|10)\.\d{3}", cell) for cell in points):
        raise _unclear_mark(source, points[0], ".")


def as_columns(rows: list[list[str]], source: object) -> pa.Table:
    if (width := max(map(len, rows), default=0)) > MAX_COLUMNS:
        raise InputError(f"{source} has {width} columns, over the limit of {MAX_COLUMNS}. Keep fewer.")
    return pa.table({str(at): pa.array(cells, pa.string()) for at, cells in enumerate(zip_longest(*rows))})


def split_cells(text: str, source: object) -> pa.Table:
    """``split_rows`` as columns. Arrow does that ten times sooner, if the rows and their quotes are regular."""
    with suppress(csv.Error, pa.ArrowInvalid):
        separator = _separator(text)
        head = _rows(text[:1_000_000], separator, HEAD_ROWS)
        names = as_columns(head, source).column_names
        if separator == ";":
            _refuse_thousands_points(head, source)
        if names and text.count('"') % 2 == 0 and f'{separator} "' not in text:
            return pyarrow.csv.read_csv(
                io.BytesIO(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 26),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
    rows = split_rows(text, source)
    widths = {len(row) for row in rows[-11:-1]}
    if len(rows) > 10 and len(widths) == 1 and len(rows[-1]) < min(widths) and text[-1] not in "\r\n":
        raise InputError(
            f"{source} seems truncated: it ends in a row with {len(rows[-1])} of {min(widths)} cells. "
            "Copy it again, or complete or delete that row."
        )
    return as_columns(rows, source)


def as_numbers(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """A column as floats, and a mask of the cells that hold something other than a number or a blank."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype("float64"), pd.Series(False, cells.index)
    with suppress(pa.ArrowException):
        return as_numbers(pd.Series(pa.array(cells).cast(pa.float64()).to_numpy(False), cells.index))
    text = cells.astype("string").fillna("").str.normalize("NFKC").str.replace(" ", "").str.replace("−", "-")
    # Where a number has both marks, the first sets off thousands.
    for mark, grouped in ((",", r",\d{3}\.\d"), (".", r"\.\d{3},\d")):
        if text.str.contains(grouped).any():
            text = text.str.replace(mark, "")
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype("float64")
    blank = text.str.lower().isin(NO_VALUE) | text.str.fullmatch("#[A-Z/0]+[!?]")  # a spreadsheet's #DIV/0!
    return numbers, (numbers.isna() & ~blank).astype(bool)


def require_numbers(table: pd.DataFrame, source: object) -> pd.DataFrame:
    """The columns as floats; an error for a word among them, or for numbers that could be read in two ways."""
    texts = table.select_dtypes(exclude="number")
    sample = pd.Series(texts.head(HEAD_ROWS).to_numpy(object).ravel(), dtype="string").dropna()
    commas = sample[sample.str.contains(r"\d,\d")]
    if len(commas) and commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
        raise _unclear_mark(source, commas.iloc[0], ",")
    numbers = {}
    for name, cells in texts.items():
        numbers[name], stray = as_numbers(cells)
        if stray.any():
            raise InputError(
                f"{source}: column '{name}' holds '{cells[stray].iloc[0]}' in data row {stray.argmax() + 1}, "
                "which is not a number. Correct it or leave the cell empty."
            )
    floats = table.drop(columns=texts.columns).astype(float)
    return pd.concat([floats, pd.DataFrame(numbers, table.index)], axis=1)[table.columns]


def as_flags(cells: pd.Series, source: object) -> pd.Series:
    """A yes-or-no column, as spreadsheets spell it in several languages.

    Where some rows say yes and the others are blank, a blank is no. Beside a written no, it stays missing.
    """
    meaning = dict.fromkeys(
        ["true", "t", "1", "1.0", "yes", "y", *TICKS, "vrai", "oui", "wahr", "ja", "si", "sí", "sim"], True
    )
    meaning |= dict.fromkeys(["false", "f", "0", "0.0", "no", "n", "faux", "non", "falsch", "nein", "não", "☐"], False)
    words = cells.astype("string").str.normalize("NFKC").str.strip(" .").str.lower().replace("", None)
    flags = words.map(meaning).astype("boolean")
    unknown = cells[flags.isna() & words.notna()]
    if len(unknown):
        raise InputError(f"{source}: column '{cells.name}' holds '{unknown.iloc[0]}'. Write true or false.")
    return flags.fillna(False) if flags.any() and flags.all() else flags


def arrow_parts(table: pd.DataFrame) -> Iterator[pa.Table]:
    """The table in at least one part, so that writing it never takes a whole copy."""
    rows = 1 + PART_CELLS // max(len(table.columns), 1)
    for start in range(0, max(len(table), 1), rows):
        yield pa.Table.from_pandas(table.iloc[start : start + rows], preserve_index=False, nthreads=1)


def write_delimited(table: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV in which numbers read back exactly and no text runs as a formula."""
    table = pd.DataFrame(table).rename(columns=lambda name: re.sub(f"^({FORMULA})", r"'\1", str(name)))
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].astype("string").str.replace(f"^({FORMULA})", r"'\1", regex=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(table.columns)
    with path.open("ab") as file:
        for rows in arrow_parts(table):
            pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=False))
