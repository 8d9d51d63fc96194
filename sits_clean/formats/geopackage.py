"""Writing GeoPackages, with the styles that QGIS applies on opening them, and replacing them without loss."""

import sqlite3
import warnings
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio

from sits_clean.errors import InputError
from sits_clean.formats.delimited import arrow_parts
from sits_clean.formats.files import first_bytes, gdal_path

MAX_COLUMNS = 1998
STYLES = "layer_styles"
# The columns by which the tables that describe a GeoPackage name a layer.
LAYER_KEYS = ("table_name", "f_table_name", "base_table_name")


def _with_field_types(table: pd.DataFrame) -> pd.DataFrame:
    """Lists, records, durations and further shapes have no field type; as text they survive."""
    table = table.copy(deep=False)
    for name in table.columns.drop(getattr(table, "active_geometry_name", []) or []):
        kind = pd.api.types.infer_dtype(table[name])
        if (table[name].dtype.kind in "Om" and kind not in ("string", "bytes", "date")) or table[
            name
        ].dtype == "category":
            table[name] = pd.Series(table[name], dtype=object).map(str, na_action="ignore").astype("string")
    return table


def _with_points(rows: pa.Table) -> pa.Table:
    """The rows with their ``x`` and ``y`` as a point in WKB, which spares making a Shapely point for each."""
    # The two ones say that the bytes are little-endian, and that the shape is a point.
    points = np.rec.fromarrays([*np.ones((2, len(rows))), rows["x"], rows["y"]], formats="u1,<u4,<f8,<f8")
    return rows.append_column("geometry", pa.array(points.view(f"V{points.itemsize}").tolist(), pa.binary()))


def write_vector(table: pd.DataFrame, path: Path, points_crs: str | None = None, **options: Any) -> None:
    """With ``points_crs``, the table is a plain one whose rows become points at their ``x`` and ``y``."""
    if isinstance(table, gpd.GeoDataFrame):
        kinds = set(table.geom_type.dropna())
        single = {kind.removeprefix("Multi") for kind in kinds} or {"Point"}
        options["promote_to_multi"] = len(single) == 1 < len(kinds)
        if not kinds:
            options["geometry_type"] = "Point"
    try:
        with gdal_path(path) as target, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL's remarks on field types that it widens
            if points_crs:
                parts = map(_with_points, arrow_parts(_with_field_types(table)))
                first = next(parts)
                batches = (batch for part in chain([first], parts) for batch in part.to_batches())
                options |= {"geometry_name": "geometry", "geometry_type": "Point", "crs": points_crs}
                pyogrio.write_arrow(pa.RecordBatchReader.from_batches(first.schema, batches), target, **options)
            else:
                pyogrio.write_dataframe(_with_field_types(table), target, use_arrow=True, **options)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OSError(f"{path.name} could not be written: {error}") from None


def write_layer(table: pd.DataFrame, path: Path, layer: str, points_crs: str | None = None) -> None:
    """Add a layer to a GeoPackage of version 1.2, which older QGIS releases open without a warning."""
    if len(table.columns) > MAX_COLUMNS:
        raise InputError(
            f"A GeoPackage holds {MAX_COLUMNS} columns, and layer '{layer}' needs {len(table.columns)}. "
            "Use fewer dates, with `step`, `start` or `end`."
        )
    write_vector(table, path, points_crs, layer=layer, driver="GPKG", dataset_options={"VERSION": "1.2"})


def write_further_layer(table: pd.DataFrame, path: Path, stem: str) -> None:
    """Add a layer named ``stem`` or, if that is taken, ``stem_2`` and so on."""
    with closing(sqlite3.connect(path)) as database:
        taken = _names(database)
    names = chain([stem], (f"{stem}_{number}" for number in count(2)))
    write_layer(table, path, next(name for name in names if name not in taken))


def write_styles(path: Path, styles: dict[str, str]) -> None:
    """Make each QML text the default style of the layer that it is named for."""
    rows = {
        "f_table_catalog": "",
        "f_table_schema": "",  # QGIS ignores a style where this is NULL
        "f_table_name": list(styles),
        "f_geometry_column": "geom",
        "styleName": list(styles),
        "styleQML": list(styles.values()),
        "styleSLD": "",
        "useAsDefault": True,
        "description": "",
        "owner": "",
        "ui": "",
        "update_time": "",
    }
    write_layer(pd.DataFrame(rows), path, STYLES)


def refuse_open(path: Path) -> None:
    """Refuse to replace a GeoPackage that a program is editing: the edits would vanish, or corrupt the new file.

    An editor keeps a log beside the file, empty or not, or holds a lock on it.
    """
    log, locked = path.with_name(f"{path.name}-wal"), False
    if path.is_file():
        # The last connection to close folds the log into the file, so one left by a crash goes away.
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path, timeout=1)) as database:
            try:
                database.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                locked = error.sqlite_errorname.startswith("SQLITE_BUSY")
    if locked or log.exists():
        raise InputError(
            f"{path} is being edited in another program. Save your edits, close it there, and run the same "
            f"command again. If no program has it open, move {log.name} away."
        )


def carry_over_layers(old: Path, new: Path, own_layers: Iterable[str]) -> None:
    """Copy all that a user added to the GeoPackage ``old`` into ``new``, which is about to replace it.

    That is every layer, raster, table and view but ``own_layers``, and every style that the user saved. They are
    copied in SQL, so that field types, curves, indexes and constraints stay as they are.
    """
    if not first_bytes(old).startswith(b"SQLite format 3"):
        return
    own = {name.lower() for name in own_layers}
    try:
        with closing(sqlite3.connect(new)) as database, database:
            database.execute("ATTACH ? AS old", [str(old)])
            present = _names(database)
            own |= {name.lower() for (name,) in database.execute("SELECT table_name FROM main.gpkg_contents")}
            shapes = database.execute("SELECT table_name, column_name FROM old.gpkg_geometry_columns").fetchall()
            indexes = [f"rtree_{layer}_{column}".lower() for layer, column in shapes if layer.lower() in own]
            skipped = own - {STYLES} | {i + part for i in indexes for part in ("", "_node", "_parent", "_rowid")}
            systems = _carry_over_crs(database)
            # Triggers come last, since they call functions that only GDAL has.
            listing = "SELECT type, name, tbl_name, sql FROM old.sqlite_master ORDER BY type <> 'table', rootpage > 0"
            for kind, name, table, sql in database.execute(listing).fetchall():
                if not sql or table.lower() in skipped or name.startswith("sqlite_"):
                    continue
                if name.lower() not in _names(database):
                    database.execute(sql)
                elif name.lower() not in present or name == "gpkg_spatial_ref_sys":
                    continue  # a part of a spatial index, which came with it
                if kind == "table":
                    _copy_rows(database, name, own, systems)
    except sqlite3.Error as error:
        raise InputError(
            f"{old} cannot be read ({error}), and it may hold layers of yours. Restore it, or move it away."
        ) from None


def _names(database: sqlite3.Connection) -> set[str]:
    return {name.lower() for (name,) in database.execute("SELECT name FROM main.sqlite_master")}


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _carry_over_crs(database: sqlite3.Connection) -> dict[int, int]:
    """Copy the old file's CRSs. Those without a code are numbered by each file, so some get a new number."""
    columns = "srs_id, srs_name, organization, organization_coordsys_id, definition"
    known = {row[0]: row for row in database.execute(f"SELECT {columns} FROM main.gpkg_spatial_ref_sys")}
    rows = database.execute(f"SELECT {columns} FROM old.gpkg_spatial_ref_sys").fetchall()
    numbers: dict[int, int] = {}
    free = 1 + max([100_000, *known, *(row[0] for row in rows)])
    for number, *rest in rows:
        if number in known and number > 0 and rest[1].upper() == "NONE" and rest[3] != known[number][4]:
            numbers[number] = free + len(numbers)
        if number in numbers or number not in known:
            insert = f"INSERT INTO main.gpkg_spatial_ref_sys ({columns}) VALUES (?, ?, ?, ?, ?)"
            database.execute(insert, [numbers.get(number, number), *rest])
    return numbers


def _copy_rows(database: sqlite3.Connection, table: str, own: set[str], systems: dict[int, int]) -> None:
    """Copy a table; of one that describes layers, the rows about the user's."""
    name = _quoted(table)
    old, new = ([row[1] for row in database.execute(f"PRAGMA {file}.table_info({name})")] for file in ("old", "main"))
    describes = table.startswith("gpkg") or table == STYLES
    columns = [column for column in old if column in new and not (table == STYLES and column in ("id", "fid"))]
    values, condition = list(map(_quoted, columns)), "1"
    if describes and systems and "srs_id" in columns:
        cases = " ".join(f"WHEN {before} THEN {after}" for before, after in systems.items())
        values[columns.index("srs_id")] = f"CASE srs_id {cases} ELSE srs_id END"
    if describes and (key := next((key for key in LAYER_KEYS if key in columns), None)):
        layers = ", ".join("'" + layer.replace("'", "''") + "'" for layer in own)
        condition = f"lower(coalesce({key}, '')) NOT IN ({layers})"
    if table == STYLES:
        # QGIS dates each style that it saves; this program's have no date. The user's default stays the default.
        condition += " OR update_time <> ''"
        defaults = f"SELECT f_table_name FROM old.{name} WHERE useAsDefault AND ({condition})"
        database.execute(f"UPDATE main.{name} SET useAsDefault = 0 WHERE f_table_name IN ({defaults})")
    database.execute(
        f"INSERT OR IGNORE INTO main.{name} ({', '.join(map(_quoted, columns))}) "
        f"SELECT {', '.join(values)} FROM old.{name} WHERE {condition}"
    )
