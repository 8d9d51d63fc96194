"""SQL conditions on the rows of a table."""

import re
import sqlite3
from contextlib import closing
from decimal import Decimal

import pandas as pd

from sits_clean.errors import InputError

TRUTH = {"true": "1", "false": "0"}
NUMBER, MIDNIGHT = re.compile(r"-?\d+([.,]\d+)?"), re.compile("[ T]00:00:00$")


def _by_value(one: str, other: str) -> int:
    """Order texts by what they stand for: 01 equals 1, 1,5 equals 1.5, TRUE equals true, and a day its midnight."""
    texts = [TRUTH.get(text.lower()) or MIDNIGHT.sub("", text) for text in (one, other)]
    first, second = (Decimal(t.replace(",", ".")) for t in texts) if all(map(NUMBER.fullmatch, texts)) else texts
    return (first > second) - (first < second)  # type: ignore[operator]


def _for_sql(cells: pd.Series) -> tuple[pd.Series, str]:
    """A column and its SQL type, such that it compares as in a GeoPackage even if its file holds only text."""
    if cells.dtype.kind in "biuf":
        return cells, "NUMERIC"
    texts = cells.astype("string")
    distinct = texts.dropna().drop_duplicates()
    if distinct[distinct.str.fullmatch(r"\d+[.,]\d*[1-9]0*")].str.rstrip("0").duplicated().any():
        return texts, "TEXT"  # as numbers, the codes 1.1 and 1.10 would be one
    # SQLite would drop leading zeros, which LIKE needs, and knows no decimal commas, truth values or dates.
    special = distinct.str.match(r"(?i)0\d|-?\d+,\d+$|true$|false$|\d{4}-\d\d-").any()
    return texts, "TEXT COLLATE by_value" if special else "NUMERIC"


def select_rows(table: pd.DataFrame, where: str | None, source: object) -> pd.DataFrame:
    """Apply an SQL condition to a table that GDAL did not read."""
    if not where:
        return table
    named = {name: _for_sql(table[name]) for name in table if name.lower() in where.lower() and name != "geometry"}
    columns = pd.DataFrame({name: cells.array for name, (cells, _) in named.items()}, range(len(table)))
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_collation("by_value", _by_value)
        try:
            columns.to_sql("t", database, index_label="_row", dtype={name: kind for name, (_, kind) in named.items()})
            return table.iloc[[row for (row,) in database.execute(f"SELECT _row FROM t WHERE {where}")]]
        except sqlite3.Error as error:
            raise bad_condition(source, where, error) from None


def bad_condition(source: object, where: str, error: Exception) -> InputError:
    return InputError(
        f"The condition in `where` ({where}) cannot be applied to {source}: {str(error).rstrip('.')[-120:]}. "
        "Check the column names, and put text in single quotes."
    )
