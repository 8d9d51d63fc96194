"""The analyst's decisions: which apply, to what effect, and which are set aside so that none is lost."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.formats.labels import label_key, sorted_classes
from sits_clean.parcels.reading import LEFT_OUT, NO_LABEL
from sits_clean.review.review_file import BY_SHAPE, described_rows, match_rows, read_decisions
from sits_clean.samples.cleaning import with_labels

KEEP, REMOVE = "keep", "remove"
NO_PARCEL, REPLACED = "matches no parcel", "replaced by another decision"


@dataclass(frozen=True)
class Review:
    """``cells`` is the ``decision`` column of the parcels; ``set_aside`` holds the decisions that do not apply."""

    cells: pd.Series
    set_aside: gpd.GeoDataFrame
    matched_by_shape: int = 0

    def per_parcel(self, parcels: gpd.GeoDataFrame) -> pd.Series:
        """Each row's decision, as ``label_key`` spells it. A decision on a point binds its whole group."""
        keys = self.cells.dropna().map(label_key).astype("string").reindex(parcels.index)
        groups = keys.groupby(parcels["parcel_id"])
        if len(split := groups.nunique().loc[lambda count: count > 1]):
            raise InputError(
                f"The points of group {split.index[0]} have different decisions, but are judged as one parcel. "
                "Give them the same one, or part them with a smaller `group_distance`."
            )
        return groups.transform("first").fillna("")


def gather_decisions(paths: Sequence[Path], parcels: gpd.GeoDataFrame) -> Review:
    """Match the decisions in ``paths`` to the parcels. Where two differ, the earlier file wins."""
    cells = pd.Series(pd.NA, parcels.index, "string")
    files = [rows for path in paths if len(rows := read_decisions(path, parcels.crs))]
    if not files:
        return Review(cells, described_rows(pd.DataFrame(), parcels.crs))
    decided = pd.concat(files, ignore_index=True)
    matches = pd.concat([match_rows(rows, parcels) for rows in files], ignore_index=True)
    row = matches["row"].mask(decided["why"] == REPLACED, -1)
    keys = decided["decision"].map(label_key)
    winners = (row >= 0) & ~row.duplicated()
    cells.iloc[row[winners]] = decided["decision"][winners].to_numpy()
    agrees = (row >= 0) & (keys == keys.groupby(row).transform("first"))
    decided["why"] = np.where((row >= 0) | (decided["why"] == REPLACED), REPLACED, NO_PARCEL)
    set_aside = decided[~agrees]
    repeated = set_aside.to_wkb().duplicated()
    return Review(cells, set_aside[~repeated], int((matches["how"][winners] == BY_SHAPE).sum()))


def with_decided_labels(parcels: gpd.GeoDataFrame, decisions: pd.Series) -> gpd.GeoDataFrame:
    """The parcels with the classes that the analyst gave them, and their declared ones in ``original_label``."""
    classes = sorted_classes(parcels["label"][parcels["code"].notna()])
    known = {label_key(label): label for label in classes}
    # A decision made before the class table renamed its class still names that class.
    renamed = set(zip(parcels.get("source_label", []), parcels["label"], strict=False))
    known = {label_key(old): new for old, new in renamed if label_key(new) in known} | known
    relabelled = decisions[~decisions.isin(["", KEEP, REMOVE])]
    if len(unknown := relabelled[~relabelled.isin(known)]):
        raise InputError(
            f"Parcel {parcels['parcel_id'][unknown.index[0]]} has the decision '{unknown.iloc[0]}'. "
            f"In the review file, write {KEEP}, {REMOVE} or one of the classes: {listed(classes, 30)}."
        )
    if relabelled.empty:
        return parcels
    labels = relabelled.map(known).astype(parcels["label"].dtype).reindex(parcels.index)
    colors = parcels.groupby("label")["color"].first()
    parcels = with_labels(parcels, labels).assign(color=lambda rows: rows["label"].map(colors).astype("string"))
    parcels.loc[labels.notna() & parcels["reason"].isin([NO_LABEL, LEFT_OUT]), "reason"] = ""
    return parcels
