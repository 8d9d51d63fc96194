"""From the cleaned samples to a verdict on each parcel."""

import geopandas as gpd
import numpy as np
import pandas as pd

from sits_clean.review.causes import stray_cause
from sits_clean.samples.cleaning import DETAIL_COLUMNS, ROW_COLUMNS, with_labels
from sits_clean.samples.table import table_info

VERDICTS = ("kept", "unsure", "removed", "unused")


def _stray_reasons(parcels: gpd.GeoDataFrame, samples: pd.DataFrame, pixel: float) -> dict[str, str]:
    """For each parcel that stays but lost samples, how many and why."""
    keep = samples["keep"].groupby(samples["parcel_id"])
    partial = samples[keep.transform("any") & ~keep.transform("all")]
    shapes = dict(zip(parcels["parcel_id"], parcels.geometry, strict=True))
    xy, removed = partial[["x", "y"]].to_numpy(), ~partial["keep"].to_numpy()
    reasons = {}
    for name, rows in partial.groupby("parcel_id").indices.items():
        cause = stray_cause(shapes[name], xy[rows], removed[rows], pixel) if shapes[name].area else "stray points"
        reasons[name] = f"{cause}: {removed[rows].sum()} of {len(rows)} samples removed"
    return reasons


def parcel_verdicts(
    parcels: gpd.GeoDataFrame,
    samples: pd.DataFrame,
    decisions: pd.Series,
    pixel: float,
) -> gpd.GeoDataFrame:
    """Every parcel with ``verdict``, ``reason``, ``score``, ``suggested`` and its counts of samples.

    ``samples`` come from ``clean_samples`` with its details.
    """
    ids, of_sample = parcels["parcel_id"], samples["parcel_id"]
    # A parcel's suggestion is that of the samples which share its fate: the kept ones, if it has any.
    typical = samples[["parcel_id", "label", *ROW_COLUMNS, *DETAIL_COLUMNS]][
        samples["keep"] == samples["keep"].groupby(of_sample).transform("any")
    ]
    votes = typical.groupby(["parcel_id", "suggested"])["keep"].transform("size")
    judged = typical.iloc[np.argsort(-votes.to_numpy(), kind="stable")].drop_duplicates("parcel_id")
    judged = judged.set_index("parcel_id").reindex(ids).set_axis(parcels.index)
    sampled = judged["keep"].notna()
    unused = ids.map(table_info(samples).unsampled).where(parcels["reason"] == "", parcels["reason"])

    relabelled = judged["verdict"] == "relabelled"
    if "original_label" in samples:
        parcels = with_labels(parcels, judged["label"].where(relabelled))
    reason = judged["reason"].fillna("").astype("string")
    reason = reason.mask(relabelled, "relabelled: " + reason)
    reason = reason.mask(decisions != "", "the analyst's decision")
    strays = ids.map(_stray_reasons(parcels, samples, pixel)).astype("string").fillna("")
    reason = (reason + "; " + strays).str.strip("; ")
    verdict = judged["verdict"].mask(relabelled, "kept").fillna("removed").where(sampled, "unused")
    counts = samples["keep"].groupby(of_sample).agg(["size", "sum"]).reindex(ids, fill_value=0)
    return parcels.drop(columns="reason").assign(
        verdict=verdict.astype("string"),
        reason=reason.where(sampled, unused),
        score=judged["parcel_score"].round(4),
        suggested=judged["suggested"],
        samples=counts["size"].to_numpy(np.int32),
        samples_removed=(counts["size"] - counts["sum"]).to_numpy(np.int32),
    )
