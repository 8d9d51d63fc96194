"""Which part of a file to read: its layer, its rows and its area."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd
import pyproj

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import match_column
from sits_clean.formats.crs import parse_crs


class Area(Protocol):
    """A rectangle on the ground, such as the imagery's grid."""

    @property
    def bounds(self) -> Any: ...
    @property
    def crs(self) -> Any: ...


@dataclass(frozen=True)
class Selection:
    """Without a ``layer``, those that have ``column`` are read. ``crs`` replaces the one that the file states.

    ``text`` names the further columns of a text file that hold codes, not fractions; ``*`` stands for all.
    """

    layer: str | None = None
    column: str | None = None
    where: str | None = None
    area: Area | None = None
    crs: Any = None
    engine: str = "pyogrio"
    text: tuple[str | None, ...] = ()
    most_rows: int | None = None

    def layers_among(self, columns: Mapping[str, Any], source: object) -> list[str]:
        """The layers to read, given the columns of each."""
        if not self.layer:
            return [name for name in columns if self.column and match_column(columns[name], self.column)] or [*columns]
        if not (name := match_column(columns, self.layer)):
            raise InputError(f"{source} has no layer '{self.layer}'. Give `layer` one of {listed(columns)}.")
        return [name]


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


def select_rows(table: pd.DataFrame, where: str | None, source: object) -> pd.DataFrame:
    """Apply an SQL condition to a table that GDAL did not read."""
    if not where:
        return table
    named = [name for name in table.columns if name.lower() in where.lower() and name != "geometry"]
    # Numeric affinity lets `year = 2016` match a CSV's text. It would also make one code of 1.1 and 1.10.
    kinds = {name: "NUMERIC" for name in named if not table[name].astype("string").str.match(r"\d+\.\d*[1-9]0+$").any()}
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            pd.DataFrame(table[named]).reset_index(drop=True).to_sql("t", database, index_label="_row", dtype=kinds)
            return table.iloc[[row for (row,) in database.execute(f"SELECT _row FROM t WHERE {where}")]]
        except sqlite3.Error as error:
            raise bad_condition(source, where, error) from None


def bad_condition(source: object, where: str, error: Exception) -> InputError:
    return InputError(
        f"The condition in `where` ({where}) cannot be applied to {source}: {str(error).rstrip('.')[-120:]}. "
        "Check the column names, and put text in single quotes."
    )
