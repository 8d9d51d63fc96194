"""Finding the parcels that the rows of a review file were written about."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from sits_clean.formats.labels import as_text, label_key

# How a row found its parcel, from the weakest claim to the strongest. A spreadsheet turns the id 007 into 7.
BY_WHOLE, BY_SHAPE, BY_NUMBER, BY_ID = range(4)
TOLERANCE = 1e-6


def first_days(table: pd.DataFrame) -> pd.Series:
    """The first day of each row's period as text, empty where it has none."""
    return table.get("valid_from", pd.Series("", table.index)).astype("string").str[:10].fillna("")


def _keys(table: gpd.GeoDataFrame, shapes: np.ndarray) -> pd.DataFrame:
    labels = table.get("original_label", table["label"]).astype("string")
    ids = table["parcel_id"].map(as_text).to_numpy(object)

    def texts(name: str) -> pd.Series:
        return pd.Series(table.get(name, pd.Series("", table.index)).fillna("").to_numpy(), dtype=object)

    return pd.DataFrame(
        {
            "id": pd.Series(ids, dtype=object),
            "number": pd.Series(list(map(label_key, ids)), dtype=object),
            "own": texts("own_id"),
            "whole": texts("part_of"),
            "label": labels.map({label: label_key(label) for label in labels.unique()}).to_numpy(object),
            "day": first_days(table).to_numpy(object),
            "shape": shapes,
            "area": shapely.area(shapes),
        }
    )


def _paired(positions: np.ndarray, rows: pd.DataFrame, parcels: pd.DataFrame) -> pd.DataFrame:
    """Pairs of a row and a parcel, with the parcel's keys marked by an underscore. Periods must not differ."""
    at, row = positions
    one, other = rows.iloc[at].reset_index(names="at"), parcels.iloc[row].add_suffix("_").reset_index(names="row")
    pairs = pd.concat([one, other], axis=1)
    return pairs[(pairs["day"] == pairs["day_"]) | (pairs["day"] == "") | (pairs["day_"] == "")]


def _by_place(rows: pd.DataFrame, parcels: pd.DataFrame) -> pd.DataFrame:
    """The same id in the same place is a match; somewhere else it is not, since registers reuse their numbers.

    So is the same shape and declared label under another id, unless that parcel has a row of its own.
    """
    boxes = shapely.box(*(shapely.bounds(rows["shape"].to_numpy()) + TOLERANCE * np.array([-1, -1, 1, 1])).T)
    pairs = _paired(shapely.STRtree(parcels["shape"].to_numpy()).query(boxes), rows, parcels)
    how = np.select([pairs["id"] == pairs["id_"], pairs["number"] == pairs["number_"]], [BY_ID, BY_NUMBER], BY_SHAPE)
    alike = np.isclose(pairs["area"], pairs["area_"], rtol=0.02, atol=0) & (pairs["label"] == pairs["label_"])
    pairs = pairs.assign(how=how)[(how > BY_SHAPE) | alike]
    one, other, areas = pairs["shape"].to_numpy(), pairs["shape_"].to_numpy(), pairs["area"] + pairs["area_"]
    common = shapely.area(shapely.intersection(one, other))
    # Intersection over union; for points, whether they coincide.
    pairs["overlap"] = np.where(areas == 0, shapely.distance(one, other) < TOLERANCE, common / (areas - common))
    by_id = pairs[(pairs["how"] > BY_SHAPE) & (pairs["overlap"] > 0.1)]
    by_shape = pairs[(pairs["how"] == BY_SHAPE) & (pairs["overlap"] > 0.99) & ~pairs["row"].isin(by_id["row"])]
    best = pd.concat([by_id, by_shape]).sort_values(["how", "overlap"], ascending=False, kind="stable")
    return best.drop_duplicates("at")


def _by_id(rows: pd.DataFrame, parcels: pd.DataFrame) -> pd.DataFrame:
    """Where there is no shape to compare, an id finds its parcel, the points of its group or the pieces of its whole.

    Of the rows that repeat an id, only the first is paired with all of those, which keeps the pairs few.
    """
    found, left = [], rows.reset_index(names="at")
    ways = (BY_ID, "id", "own"), (BY_ID, "id", "id"), (BY_NUMBER, "number", "number"), (BY_WHOLE, "id", "whole")
    for how, key, other in ways:
        targets = pd.DataFrame({key: parcels[other], "row": parcels.index, "placed": parcels["area"].notna()})
        targets, repeated = targets[targets[key] != ""], left[key].duplicated()
        pairs = pd.concat([left[~repeated].merge(targets), left[repeated].merge(targets.drop_duplicates(key))])
        found.append(pairs[pairs["area"].isna() | ~pairs["placed"]].assign(how=how))
        left = left[~left["at"].isin(found[-1]["at"])]
    return pd.concat(found)


def _by_whole(rows: pd.DataFrame, parcels: pd.DataFrame) -> pd.DataFrame:
    """A row about a feature that is now judged in pieces holds for each piece inside it."""
    pieces = parcels[parcels["whole"] != ""]
    centres = shapely.STRtree(shapely.point_on_surface(pieces["shape"].to_numpy()))
    pairs = _paired(centres.query(rows["shape"].to_numpy(), "contains"), rows, pieces)
    same = (pairs["id"] == pairs["whole_"]) | (pairs["label"] == pairs["label_"])
    return pairs[same & (pairs["area"] > 0.99 * pairs["area_"])].assign(how=BY_WHOLE)


def match_rows(rows: gpd.GeoDataFrame, parcels: gpd.GeoDataFrame) -> pd.DataFrame:
    """Pairs of the position of a row, ``at``, and of a parcel, ``row``, with ``how`` they match.

    They are in the order of the rows, except that a row about a piece goes before one about its whole.
    """
    wanted = _keys(rows, shapely.make_valid(rows.geometry.to_numpy()))
    present = _keys(parcels, parcels.geometry.to_numpy())
    found = []
    for match in (_by_place, _by_id, _by_whole):
        found.append(match(wanted, present)[["at", "row", "how"]].astype(int))
        wanted = wanted.drop(index=found[-1]["at"])
    pairs = pd.concat(found, ignore_index=True)
    return pairs.iloc[np.lexsort((pairs["at"], pairs["how"] == BY_WHOLE))]
