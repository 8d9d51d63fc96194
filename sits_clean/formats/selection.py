"""Which part of a file to read: its layer, its rows and its area."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any, Protocol

import pandas as pd
import pyproj

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import folded, match_column
from sits_clean.formats.crs import parse_crs

TRUTH = {"true": "1", "false": "0"}
NUMBER, MIDNIGHT = re.compile(r"-?\d+([.,]\d+)?"), re.compile("[ T]00:00:00$")


class Area(Protocol):
    """A rectangle on the ground, such as the imagery's grid."""

    @property
    def bounds(self) -> Any: ...
    @property
    def crs(self) -> Any: ...


@dataclass(frozen=True)
class Layer:
    """A table in a file, before it is read. ``text`` says that its cells have no types."""

    source: str
    name: str
    columns: Iterable[str]
    shapes: bool
    read: Callable[[], pd.DataFrame]
    text: bool = False


@dataclass(frozen=True)
class Selection:
    """What a caller wants of a file, and what it knows about it."""

    layers: Sequence[str] = ()  # names or patterns
    column: str | None = None  # layers that have this column go before the others
    where: str | None = None
    area: Area | None = None
    crs: Any = None  # replaces the one that the file states
    engine: str = "pyogrio"
    text: tuple[str | None, ...] = ()  # further columns that hold codes, not fractions; "*" stands for all
    encoding: str | None = None
    shapes: bool = False  # layers with shapes go before the others
    most_rows: int | None = None

    def among(self, layers: list[Layer], source: object) -> list[Layer]:
        """The layers to read: one from each file, unless several are named."""
        if not layers:
            raise InputError(f"{source} holds no table and no shapes. Check that it is the right file.")
        suitable = [layer for layer in layers if layer.shapes and self.shapes] or layers
        suitable = [layer for layer in suitable if self.column and match_column(layer.columns, self.column)] or suitable
        if not self.layers:
            samples = [layer for layer in suitable if folded(layer.name) == "samples" and not self.shapes]
            if len({layer.source for layer in samples or suitable}) < len(samples or suitable):
                others = ', or all with `layer="*"`' if self.shapes else ""
                raise several_layers(source, [layer.name for layer in suitable], others)
            return samples or suitable
        chosen: list[Layer] = []
        for pattern in self.layers:
            found = [layer for layer in layers if match_column([layer.name], pattern)]
            found = found or [layer for layer in suitable if fnmatchcase(folded(layer.name), folded(pattern))]
            if not found:
                names = listed(layer.name for layer in layers)
                raise InputError(f"{source} has no layer '{pattern}'. Give `layer` one of {names}.")
            chosen += [layer for layer in found if not any(layer is other for other in chosen)]
        return chosen


def several_layers(source: object, names: Iterable[str], others: str) -> InputError:
    return InputError(f"{source} has several layers: {listed(names)}. Choose one with `layer`{others}.")


EVERYTHING = Selection()


def known_crs(source: object, recorded: Any, given: Any) -> pyproj.CRS:
    crs = parse_crs(given or recorded) if given or recorded else None
    if crs is None or crs.is_engineering or crs.name.lower().startswith("undefined"):
        raise InputError(
            f"{source} has no CRS, so it cannot be placed on the imagery. Restore its .prj file, "
            "or state the CRS with `parcels_crs`, for example EPSG:2154."
        )
    return crs


def bounds_in(area: Area, crs: Any) -> tuple[float, float, float, float]:
    """A box in ``crs`` that holds the whole area."""
    transformer = pyproj.Transformer.from_crs(area.crs.to_wkt(), crs, always_xy=True)
    left, bottom, right, top = area.bounds
    west, south, east, north = transformer.transform_bounds(left, bottom, right, top, densify_pts=101)
    return (west, south, east, north) if west <= east else (-180, south, 180, north)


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
