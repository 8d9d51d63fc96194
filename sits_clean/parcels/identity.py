"""Parcel ids that do not depend on the order of rows."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from sits_clean.formats.labels import as_text


def shape_ids(shapes: gpd.GeoSeries) -> pd.Series:
    """An id from each shape's vertices, to a millimetre, whatever their order or the file format."""
    vertices, owner = shapely.get_coordinates(shapely.normalize(shapes.to_numpy()), return_index=True)
    steps = np.nan_to_num(vertices * (1e8 if shapes.crs.is_geographic else 1e3)).round().astype(np.int64)
    hashes = np.zeros(len(shapes), np.uint64)
    np.add.at(hashes, owner, scramble(scramble(steps[:, 0]) + steps[:, 1].astype(np.uint64)))
    # The letter keeps spreadsheets from reading an id as a number.
    return pd.Series([f"p{value:012x}" for value in (hashes >> np.uint64(16)).tolist()], shapes.index, "string")


def scramble(numbers: np.ndarray) -> np.ndarray:
    """The SplitMix64 output function: a fixed one-to-one mix of 64-bit integers that looks random."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def given_ids(given: pd.Series, by_shape: pd.Series) -> pd.Series:
    """The ids of a column, with the shape's id added where one is blank or repeats."""
    ids = given.map(as_text).astype("string")
    return ids.mask(ids.str.casefold().duplicated(keep=False), ids + "-" + by_shape).mask(ids == "", by_shape)


def distinct_ids(parcels: pd.DataFrame, labels: pd.Series) -> pd.Series:
    """``parcel_id``, with the first day of its period and then a number added where it repeats."""
    ids = parcels["parcel_id"].copy()
    if "valid_from" in parcels:
        repeated = ids.duplicated(keep=False) & parcels["valid_from"].notna()
        ids[repeated] += parcels["valid_from"][repeated].dt.strftime("-%Y%m%d").astype("string")
    twins = ids[labels[ids.duplicated(keep=False)].sort_values(kind="stable").index]
    ids[twins.index] = twins + "-" + (twins.groupby(twins).cumcount() + 1).astype("string")
    return ids
