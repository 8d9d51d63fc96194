"""Reading what the analyst wrote in a review file: decisions, and columns of notes."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from sits_clean.errors import InputError
from sits_clean.formats.columns import folded, match_column, without_clashes
from sits_clean.formats.labels import as_text
from sits_clean.formats.selection import Selection
from sits_clean.formats.tables import read_table, read_tables
from sits_clean.formats.text import require_file
from sits_clean.parcels.periods import label_periods
from sits_clean.parcels.reading import PRODUCT_COLUMNS
from sits_clean.review.matching import first_days, match_rows

PARCELS_LAYER, SAMPLES_LAYER, SET_ASIDE_LAYER = "parcels", "samples", "decisions_set_aside"
NO_PARCEL, REPLACED = "matches no parcel", "replaced by another decision"
OTHER_LABEL, NO_CLASS = "made on another label", "names a class that was not read"
# Each column of a row's description, and the names that it may have in a file.
SOURCES = {name: [name] for name in ("parcel_id", "label", "source_label", "decision")}
SOURCES["label"] = ["original_label", "label"]
DESCRIPTION = (*SOURCES, "why", "valid_from", "geometry")


def described_rows(table: pd.DataFrame, crs: object) -> gpd.GeoDataFrame:
    """The ``DESCRIPTION`` of a table's rows: text, and their shapes, if they have any, in ``crs``."""
    found = {name: match_column(table.columns, *names) for name, names in SOURCES.items()}
    texts = {name: table[column].map(as_text) if column else "" for name, column in found.items()}
    dated = table
    with suppress(InputError):  # a file from before periods were read still has the columns that give them
        if "valid_from" not in table and (periods := label_periods(table)) is not None:
            dated = periods.rename(columns={"first": "valid_from"})
    texts |= {"why": "", "valid_from": first_days(dated)}
    placed = isinstance(table, gpd.GeoDataFrame) and table.crs
    shapes = table.geometry.to_crs(crs).to_numpy() if placed else np.full(len(table), None)
    return gpd.GeoDataFrame(pd.DataFrame(texts, table.index, dtype="string"), geometry=shapes, crs=crs)


def _added(columns: pd.Index, known: set[str]) -> list[str]:
    """The analyst's columns. A GIS adds them after ``decision``, where even a name that this program uses is theirs."""
    names = list(map(folded, columns))
    last = names.index("decision") if "verdict" in names[: names.index("decision")] else len(names)
    return [name for at, name in enumerate(columns) if name != "geometry" and (names[at] not in known or at > last)]


def _filled_rows(path: Path, layer: str, columns: list[str]) -> pd.DataFrame:
    quoted = ('"{}"'.format(name.replace('"', '""')) for name in columns)
    return read_table(path, Selection([layer], where=" OR ".join(f"{name} IS NOT NULL" for name in quoted)))


def read_review(path: Path, parcels: gpd.GeoDataFrame, notes: bool) -> gpd.GeoDataFrame:
    """The rows of a review file or a table that hold a decision or a note, with those set aside earlier.

    After their description come, with ``notes``, the columns that the analyst added to a review file.
    """
    require_file(path)
    package = path.suffix.lower() == ".gpkg"
    try:
        tables = read_tables(path, Selection(["*"], "decision", text=("*",), most_rows=1 if package else None))
    except InputError as error:
        raise InputError(f"{error} It may hold decisions, so nothing was done.") from None
    # Other layers are the analyst's own, even if they are copies that have these columns.
    own = {
        name: tables[name]
        for name in (PARCELS_LAYER, SET_ASIDE_LAYER)
        if package and PARCELS_LAYER in tables and name in tables
    }
    known, found = {*PRODUCT_COLUMNS, *map(folded, parcels.columns)}, []
    for layer, table in (own or tables).items():
        decision = match_column(table.columns, "decision")
        if not decision or not match_column(table.columns, "parcel_id"):
            raise InputError(f"{path} lacks the column parcel_id or decision. Restore them, or move the file away.")
        aside = layer == SET_ASIDE_LAYER
        added: list[str] = []
        if notes and own:
            added = [name for name in table if name not in DESCRIPTION] if aside else _added(table.columns, known)
        if package:
            table = _filled_rows(path, layer, [decision, *added])
        rows = described_rows(table, parcels.crs)
        if not (parcels["label"].astype("string").str.upper() == "NA").any():  # R writes NA for a blank
            rows["decision"] = rows["decision"].replace("NA", "")
        if aside:
            rows["why"] = table.get("why", "")
        found.append(rows.join(without_clashes(pd.DataFrame(table[added]), {*known, *DESCRIPTION})))
    return pd.concat(found, ignore_index=True)


def earlier_values(path: Path, query: str) -> list[tuple]:
    """The rows that an SQL query finds in a review file; none if it is another kind of file."""
    if path.suffix.lower() == ".gpkg" and path.is_file():
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
            return database.execute(query).fetchall()
    return []


def note_columns(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(rows.drop(columns=list(DESCRIPTION)))


def placed_notes(rows: gpd.GeoDataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Of the matches of these rows, those that give a parcel its notes."""
    noted = note_columns(rows).notna().any(axis=1) & (rows["why"] != REPLACED)
    return pairs[noted.to_numpy(bool)[pairs["at"]]].drop_duplicates("row")


def added_columns(path: Path, parcels: gpd.GeoDataFrame) -> pd.DataFrame:
    """The columns that the analyst added to a review file, for these parcels. Those of others are set aside."""
    rows = read_review(path, parcels, notes=True)
    pairs = placed_notes(rows, match_rows(rows, parcels))
    return note_columns(rows).iloc[pairs["at"]].set_axis(parcels.index[pairs["row"]]).reindex(parcels.index)


def noted_samples(path: Path) -> pd.DataFrame:
    """The removed samples with a value in a column that the analyst added, which is any after ``suggested``."""
    tables = read_tables(path, Selection(["*"], most_rows=1)) if path.exists() else {}
    columns = [name for name in tables.get(SAMPLES_LAYER, ()) if name != "geometry"]
    added = columns[columns.index("suggested") + 1 :] if "suggested" in columns else []
    if not added:
        return pd.DataFrame()
    rows = _filled_rows(path, SAMPLES_LAYER, added)
    return rows[[name for name in rows if name in ("parcel_id", "label", *added, "geometry")]]
