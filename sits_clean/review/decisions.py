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
from sits_clean.review.matching import BY_SHAPE, match_rows
from sits_clean.review.review_file import (
    NO_CLASS,
    NO_PARCEL,
    OTHER_LABEL,
    REPLACED,
    described_rows,
    earlier_values,
    note_columns,
    placed_notes,
    read_review,
)
from sits_clean.samples.cleaning import with_labels

KEEP, REMOVE = "keep", "remove"


@dataclass(frozen=True)
class Review:
    """``cells`` is the ``decision`` column of the parcels; ``set_aside`` holds what found no place."""

    cells: pd.Series
    set_aside: gpd.GeoDataFrame
    matched_by_shape: int = 0

    @property
    def unapplied(self) -> list[dict[str, str]]:
        """The decisions among the rows set aside."""
        rows = self.set_aside[self.set_aside["decision"] != ""]
        return pd.DataFrame(rows[["parcel_id", "label", "decision", "why"]]).to_dict("records")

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


def _known_classes(parcels: gpd.GeoDataFrame) -> dict:
    """The class that each ``label_key`` names. A decision made before a class table renamed its class still does."""
    known = {label_key(label): label for label in sorted_classes(parcels["label"][parcels["code"].notna()])}
    renamed = set(zip(parcels.get("source_label", []), parcels["label"], strict=False))
    return {label_key(old): new for old, new in renamed if label_key(new) in known} | known


def _obstacles(path: Path, rows: pd.DataFrame, pairs: pd.DataFrame, parcels: gpd.GeoDataFrame) -> np.ndarray:
    """For each pair of a row and its parcel, why the row's decision no longer applies, or nothing.

    To keep or to remove says something about one label, which the register may have changed since. A class that was
    never read is more likely a typing error, which ``with_decided_labels`` refuses.
    """
    rows, found = rows.iloc[pairs["at"]], parcels.iloc[pairs["row"]]
    declared = found.get("original_label", found["label"])
    labels = [rows["label"], rows["source_label"], declared, found.get("source_label", declared)]
    keys, label, source, *now = (cells.map(label_key).to_numpy(object) for cells in (rows["decision"], *labels))
    same = np.any([(old == new) & (old != "") for old in (label, source) for new in now], axis=0)
    on_label = np.isin(keys, [KEEP, REMOVE])
    earlier = [label_key(label) for (label,) in earlier_values(path, "SELECT DISTINCT label FROM parcels")]
    was_read = np.isin(keys, earlier) | (rows["why"].fillna("") != "").to_numpy(bool)
    gone = was_read & ~on_label & ~np.isin(keys, list(_known_classes(parcels)))
    return np.select([on_label & ~same & (label != ""), gone], [OTHER_LABEL, NO_CLASS], "")


def gather_decisions(paths: Sequence[Path], parcels: gpd.GeoDataFrame) -> Review:
    """Match the decisions in ``paths`` to the parcels. Where two differ, the earlier file wins.

    The last file is the one that a run replaces, so its notes are set aside too where they find no parcel.
    """
    cells, by_shape = pd.Series(pd.NA, parcels.index, "string"), 0
    set_aside = []
    for at, path in enumerate(paths, 1):
        rows = read_review(path, parcels, notes=at == len(paths))
        if rows.empty:
            continue
        keys = rows["decision"].map(label_key).to_numpy(object)
        pairs = match_rows(rows, parcels)
        pairs = pairs[(rows["why"] != REPLACED).to_numpy(bool, na_value=True)[pairs["at"]]]
        decided = pairs[keys[pairs["at"]] != ""]
        obstacles = _obstacles(path, rows, decided, parcels)
        stopped, decided = pd.Series(obstacles, decided["at"])[obstacles != ""], decided[obstacles == ""]
        winners = decided[cells.isna().to_numpy()[decided["row"]]].drop_duplicates("row")
        cells.iloc[winners["row"]] = rows["decision"].iloc[winners["at"]].to_numpy()
        by_shape += int((winners["how"] == BY_SHAPE).sum())

        agreeing = decided["at"][cells.iloc[decided["row"]].map(label_key).to_numpy(object) == keys[decided["at"]]]
        lost_decision = (keys != "") & ~rows.index.isin(agreeing)
        lost_note = note_columns(rows).notna().any(axis=1) & ~rows.index.isin(placed_notes(rows, pairs)["at"])
        rows["why"] = np.where(rows.index.isin(pairs["at"]) | rows["why"].isin([REPLACED]), REPLACED, NO_PARCEL)
        rows.loc[stopped.index, "why"] = stopped.to_numpy()
        rows["decision"] = rows["decision"].where(lost_decision, "")
        set_aside.append(rows[lost_decision | lost_note])
    if not set_aside:
        return Review(cells, described_rows(pd.DataFrame(), parcels.crs))
    rows = pd.concat(set_aside, ignore_index=True)
    return Review(cells, rows[~rows.to_wkb().duplicated()], by_shape)


def with_decided_labels(parcels: gpd.GeoDataFrame, decisions: pd.Series) -> gpd.GeoDataFrame:
    """The parcels with the classes that the analyst gave them, and their declared ones in ``original_label``."""
    known = _known_classes(parcels)
    relabelled = decisions[~decisions.isin(["", KEEP, REMOVE])]
    if len(unknown := relabelled[~relabelled.isin(known)]):
        raise InputError(
            f"Parcel {parcels['parcel_id'][unknown.index[0]]} has the decision '{unknown.iloc[0]}'. "
            f"In the review file, write {KEEP}, {REMOVE} or one of the classes: "
            f"{listed(sorted_classes(pd.Series(list(known.values()))), 30)}. For any other class, write {REMOVE}."
        )
    if relabelled.empty:
        return parcels
    labels = relabelled.map(known).astype(parcels["label"].dtype).reindex(parcels.index)
    colors = parcels.groupby("label")["color"].first()
    parcels = with_labels(parcels, labels).assign(color=lambda rows: rows["label"].map(colors).astype("string"))
    parcels.loc[labels.notna() & parcels["reason"].isin([NO_LABEL, LEFT_OUT]), "reason"] = ""
    return parcels
