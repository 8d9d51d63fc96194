"""Reading what the analyst wrote in a review file, and finding the parcels that it was written about."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely

from sits_clean.errors import InputError
from sits_clean.formats.columns import folded, match_column
from sits_clean.formats.labels import as_text, label_key
from sits_clean.formats.selection import Selection
from sits_clean.formats.tables import read_table, read_tables
from sits_clean.parcels.reading import PRODUCT_COLUMNS

SET_ASIDE_LAYER = "decisions_set_aside"
# Each column of a row's description, and the names that it may have in a file.
SOURCES = {"parcel_id": ["parcel_id"], "label": ["original_label", "label"], "decision": ["decision"], "why": ["why"]}
BY_SHAPE, BY_NUMBER, BY_ID = range(3)


def described_rows(table: pd.DataFrame, crs: object) -> gpd.GeoDataFrame:
    """The ``SOURCES`` of a table as text, with its shapes, if it has any, in ``crs``."""
    found = {name: match_column(table.columns, *names) for name, names in SOURCES.items()}
    texts = {name: table[column].map(as_text) if column else "" for name, column in found.items()}
    placed = isinstance(table, gpd.GeoDataFrame) and table.crs
    shapes = table.geometry.to_crs(crs).to_numpy() if placed else np.full(len(table), None)
    return gpd.GeoDataFrame(pd.DataFrame(texts, table.index, dtype="string"), geometry=shapes, crs=crs)


def read_decisions(path: Path, crs: object) -> gpd.GeoDataFrame:
    """The filled ``decision`` cells of a review file or of a table, with those set aside earlier."""
    filled = "decision IS NOT NULL" if path.suffix.lower() == ".gpkg" else None
    try:
        layers = read_tables(path, Selection(column="decision", where=filled))
    except InputError as error:
        raise InputError(f"{error} It may hold decisions, so the run stops.") from None
    tables = [layers[name] for name in sorted(layers, key=lambda name: name == SET_ASIDE_LAYER)]
    if not tables or not all(match_column(t.columns, name) for t in tables for name in ("parcel_id", "decision")):
        raise InputError(f"{path} lacks the column parcel_id or decision. Restore them, or move the file away.")
    rows = pd.concat([described_rows(table, crs) for table in tables], ignore_index=True)
    return rows[rows["decision"].map(label_key) != ""].reset_index(drop=True)


def added_columns(path: Path, parcels: gpd.GeoDataFrame) -> pd.DataFrame:
    """The columns that a review file's parcels have beyond these parcels' own, such as the analyst's notes."""
    known, extra = PRODUCT_COLUMNS | set(map(folded, parcels.columns)), []
    if path.exists() and "parcels" in pyogrio.list_layers(path):
        extra = [name for name in pyogrio.read_info(path, "parcels")["fields"] if folded(name) not in known]
    if not extra:
        return pd.DataFrame(index=parcels.index)
    table = read_table(path, Selection("parcels"))
    row = match_rows(described_rows(table, parcels.crs), parcels)["row"].drop_duplicates()
    row = row[row >= 0]
    return pd.DataFrame(table.loc[row.index, extra]).set_axis(parcels.index[row]).reindex(parcels.index)


def refuse_open(path: Path) -> None:
    """Edits that a program makes to a review file after it has been replaced would vanish."""
    log = path.with_name(f"{path.name}-wal")
    if log.exists():
        # The last connection to close folds the log into the file, so one left by a crash goes away.
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
            database.execute("SELECT count(*) FROM sqlite_master")
    if log.exists():
        raise InputError(
            f"{path} is being edited in another program. Save your edits, close it there, and run the same "
            "command again."
        )


def _overlaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Intersection over union; for points, whether they coincide; NaN where a shape is missing."""
    common, areas = shapely.area(shapely.intersection(one, other)), shapely.area(one) + shapely.area(other)
    with np.errstate(invalid="ignore"):
        return np.where(areas == 0, shapely.distance(one, other) < 1e-6, common / (areas - common))


def match_rows(rows: gpd.GeoDataFrame, parcels: gpd.GeoDataFrame) -> pd.DataFrame:
    """For each described row, its parcel's position as ``row``, or -1, and ``how`` it was found.

    The same id in the same place is a match; somewhere else it is not, since registers reuse their numbers. So is
    the same shape and declared label under another id, unless that parcel has a row of its own.
    """
    shapes, places = parcels.geometry.to_numpy(), shapely.make_valid(rows.geometry.to_numpy())
    found = [pd.DataFrame(shapely.STRtree(shapes).query(places).T, columns=["at", "row"]).assign(how=BY_SHAPE)]
    for how, key in ((BY_NUMBER, label_key), (BY_ID, as_text)):  # a spreadsheet turns 007 into 7
        wanted, ids = (
            pd.DataFrame({"key": table["parcel_id"].map(key).tolist()}, dtype=object) for table in (rows, parcels)
        )
        found.append(wanted.reset_index(names="at").merge(ids.reset_index(names="row")).assign(how=how))
    pairs = pd.concat(found, ignore_index=True)
    pairs["overlap"] = _overlaps(places[pairs["at"]], shapes[pairs["row"]])
    by_id = pairs[(pairs["how"] > BY_SHAPE) & ~(pairs["overlap"] <= 0.1)]
    by_shape = pairs[(pairs["how"] == BY_SHAPE) & (pairs["overlap"] > 0.99) & ~pairs["row"].isin(by_id["row"])]
    declared = parcels.get("original_label", parcels["label"]).iloc[by_shape["row"]].map(label_key).to_numpy(object)
    by_shape = by_shape[rows["label"].iloc[by_shape["at"]].map(label_key).to_numpy(object) == declared]
    best = pd.concat([by_id, by_shape]).sort_values(["how", "overlap"], ascending=False, kind="stable")
    return best.drop_duplicates("at").set_index("at")[["row", "how"]].reindex(range(len(rows)), fill_value=-1)
